#pragma once

// Every driver function that is hooked. The exports, the dlsym route and the cuGetProcAddress route
// all come from this table. Each row has:
//   the exported symbol, spelled out because cuda.h renames by macro;
//   the name that cuGetProcAddress knows it by, and the CUDA version that brought this ABI;
//   NVIDIA's type for it, which the hook is checked against;
//   its handler in accounting.h or routes.cc; its parameters; and the same as arguments.
// Rows of one name go from old to new. A version below the first row's is a 32-bit ABI, left alone.
// The `_ptsz` rows have their twins' signatures, so it does not matter which a lookup finds.
// clang-format off
#define TRUEPEAK_CUDA_HOOKS(X)                                                                     \
  X(cuGetProcAddress, "cuGetProcAddress", 11030, PFN_cuGetProcAddress_v11030, GetProcAddress,      \
    (const char* s, void** f, int v, cuuint64_t o), (s, f, v, o))                                  \
  X(cuGetProcAddress_v2, "cuGetProcAddress", 12000, PFN_cuGetProcAddress_v12000, GetProcAddress,   \
    (const char* s, void** f, int v, cuuint64_t o, CUdriverProcAddressQueryResult* r),             \
    (s, f, v, o, r))                                                                               \
  X(cuMemAlloc_v2, "cuMemAlloc", 3020, PFN_cuMemAlloc_v3020, Allocate<kDevice>,                    \
    (CUdeviceptr* p, size_t n), (p, n))                                                            \
  X(cuMemAllocPitch_v2, "cuMemAllocPitch", 3020, PFN_cuMemAllocPitch_v3020, AllocatePitched,       \
    (CUdeviceptr* p, size_t* pitch, size_t w, size_t h, unsigned e), (p, pitch, w, h, e))          \
  X(cuMemAllocManaged, "cuMemAllocManaged", 6000, PFN_cuMemAllocManaged_v6000, Allocate<kManaged>, \
    (CUdeviceptr* p, size_t n, unsigned o), (p, n, o))                                             \
  X(cuMemFree_v2, "cuMemFree", 3020, PFN_cuMemFree_v3020, Release,                                 \
    (CUdeviceptr p), (p))                                                                          \
  X(cuMemFreeAsync, "cuMemFreeAsync", 11020, PFN_cuMemFreeAsync_v11020, Release,                   \
    (CUdeviceptr p, CUstream s), (p, s))                                                           \
  X(cuMemFreeAsync_ptsz, "cuMemFreeAsync", 11020, PFN_cuMemFreeAsync_v11020_ptsz, Release,         \
    (CUdeviceptr p, CUstream s), (p, s))                                                           \
  X(cuMemAllocHost_v2, "cuMemAllocHost", 3020, PFN_cuMemAllocHost_v3020, Allocate<kPinned>,        \
    (void** p, size_t n), (p, n))                                                                  \
  X(cuMemHostAlloc, "cuMemHostAlloc", 2020, PFN_cuMemHostAlloc_v2020, Allocate<kPinned>,           \
    (void** p, size_t n, unsigned o), (p, n, o))                                                   \
  X(cuMemFreeHost, "cuMemFreeHost", 2000, PFN_cuMemFreeHost_v2000, Release,                        \
    (void* p), (p))                                                                                \
  X(cuMemHostRegister, "cuMemHostRegister", 4000, PFN_cuMemHostRegister_v6050, Register,           \
    (void* p, size_t n, unsigned o), (p, n, o))                                                    \
  X(cuMemHostRegister_v2, "cuMemHostRegister", 6050, PFN_cuMemHostRegister_v6050, Register,        \
    (void* p, size_t n, unsigned o), (p, n, o))                                                    \
  X(cuMemHostUnregister, "cuMemHostUnregister", 4000, PFN_cuMemHostUnregister_v4000, Release,      \
    (void* p), (p))                                                                                \
  X(cuCtxDestroy, "cuCtxDestroy", 2000, PFN_cuCtxDestroy_v4000, DestroyContext,                    \
    (CUcontext c), (c))                                                                            \
  X(cuCtxDestroy_v2, "cuCtxDestroy", 4000, PFN_cuCtxDestroy_v4000, DestroyContext,                 \
    (CUcontext c), (c))                                                                            \
  X(cuDevicePrimaryCtxRetain, "cuDevicePrimaryCtxRetain", 7000,                                    \
    PFN_cuDevicePrimaryCtxRetain_v7000, RetainPrimary, (CUcontext* c, CUdevice d), (c, d))         \
  X(cuDevicePrimaryCtxRelease, "cuDevicePrimaryCtxRelease", 7000,                                  \
    PFN_cuDevicePrimaryCtxRelease_v11000, ReleasePrimary, (CUdevice d), (d))                       \
  X(cuDevicePrimaryCtxRelease_v2, "cuDevicePrimaryCtxRelease", 11000,                              \
    PFN_cuDevicePrimaryCtxRelease_v11000, ReleasePrimary, (CUdevice d), (d))                       \
  X(cuDevicePrimaryCtxReset, "cuDevicePrimaryCtxReset", 7000,                                      \
    PFN_cuDevicePrimaryCtxReset_v11000, ResetPrimary, (CUdevice d), (d))                           \
  X(cuDevicePrimaryCtxReset_v2, "cuDevicePrimaryCtxReset", 11000,                                  \
    PFN_cuDevicePrimaryCtxReset_v11000, ResetPrimary, (CUdevice d), (d))                           \
  X(cuMemAllocAsync, "cuMemAllocAsync", 11020, PFN_cuMemAllocAsync_v11020, Uncounted,              \
    (CUdeviceptr* p, size_t n, CUstream s), (p, n, s))                                             \
  X(cuMemAllocAsync_ptsz, "cuMemAllocAsync", 11020, PFN_cuMemAllocAsync_v11020_ptsz, Uncounted,    \
    (CUdeviceptr* p, size_t n, CUstream s), (p, n, s))                                             \
  X(cuMemAllocFromPoolAsync, "cuMemAllocFromPoolAsync", 11020,                                     \
    PFN_cuMemAllocFromPoolAsync_v11020, Uncounted,                                                 \
    (CUdeviceptr* p, size_t n, CUmemoryPool m, CUstream s), (p, n, m, s))                          \
  X(cuMemAllocFromPoolAsync_ptsz, "cuMemAllocFromPoolAsync", 11020,                                \
    PFN_cuMemAllocFromPoolAsync_v11020_ptsz, Uncounted,                                            \
    (CUdeviceptr* p, size_t n, CUmemoryPool m, CUstream s), (p, n, m, s))                          \
  X(cuMemCreate, "cuMemCreate", 10020, PFN_cuMemCreate_v10020, Uncounted,                          \
    (CUmemGenericAllocationHandle* h, size_t n, const CUmemAllocationProp* d,                      \
     unsigned long long o), (h, n, d, o))                                                          \
  X(cuArrayCreate_v2, "cuArrayCreate", 3020, PFN_cuArrayCreate_v3020, Uncounted,                   \
    (CUarray* a, const CUDA_ARRAY_DESCRIPTOR* d), (a, d))                                          \
  X(cuArray3DCreate_v2, "cuArray3DCreate", 3020, PFN_cuArray3DCreate_v3020, Uncounted,             \
    (CUarray* a, const CUDA_ARRAY3D_DESCRIPTOR* d), (a, d))                                        \
  X(cuMipmappedArrayCreate, "cuMipmappedArrayCreate", 5000, PFN_cuMipmappedArrayCreate_v5000,      \
    Uncounted, (CUmipmappedArray* a, const CUDA_ARRAY3D_DESCRIPTOR* d, unsigned l), (a, d, l))     \
  X(cuGraphAddMemAllocNode, "cuGraphAddMemAllocNode", 11040, PFN_cuGraphAddMemAllocNode_v11040,    \
    Uncounted, (CUgraphNode* a, CUgraph g, const CUgraphNode* d, size_t n,                         \
                CUDA_MEM_ALLOC_NODE_PARAMS* m), (a, g, d, n, m))
// clang-format on
