#pragma once

#include "interpose/nvidia/driver/hooked_functions.h"

// The functions that truepeak hooks, and in the same form those without which their calls could not
// be replayed: they make streams, graphs and reservations, or set capture modes and attributes.
// clang-format off
#define GPU_LOGGED_FUNCTIONS(X)                                                                    \
  TRUEPEAK_CUDA_HOOKS(X)                                                                           \
  X(cuStreamCreate, "cuStreamCreate", 2000, , , (CUstream* s, unsigned o), (s, o))                 \
  X(cuStreamCreateWithPriority, "cuStreamCreateWithPriority", 5050, , ,                            \
    (CUstream* s, unsigned o, int p), (s, o, p))                                                   \
  X(cuGraphCreate, "cuGraphCreate", 10000, , , (CUgraph* g, unsigned o), (g, o))                   \
  X(cuThreadExchangeStreamCaptureMode, "cuThreadExchangeStreamCaptureMode", 10010, , ,             \
    (CUstreamCaptureMode* m), (m))                                                                 \
  X(cuMemAddressReserve, "cuMemAddressReserve", 10020, , ,                                         \
    (CUdeviceptr* p, size_t n, size_t a, uint64_t hint, unsigned long long o), (p, n, a, hint, o)) \
  X(cuMemPoolGetAttribute, "cuMemPoolGetAttribute", 11020, , ,                                     \
    (CUmemoryPool m, CUmemPool_attribute a, void* v), (m, a, v))                                   \
  X(cuDeviceGetGraphMemAttribute, "cuDeviceGetGraphMemAttribute", 11040, , ,                       \
    (CUdevice d, CUgraphMem_attribute a, void* v), (d, a, v))                                      \
  X(cuDeviceSetGraphMemAttribute, "cuDeviceSetGraphMemAttribute", 11040, , ,                       \
    (CUdevice d, CUgraphMem_attribute a, void* v), (d, a, v))
// clang-format on
