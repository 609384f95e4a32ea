#pragma once

// Every driver function that is hooked. The exports, the dlsym route and the cuGetProcAddress route
// all come from this table. Each row has:
//   the exported symbol, spelled out because cuda.h renames by macro;
//   the name that cuGetProcAddress knows it by, and the CUDA version that brought this ABI;
//   NVIDIA's type for it, which the hook is checked against;
//   its handler, from one of this folder's headers; its parameter list; and its argument list.
// Rows of one name go from old to new. A version below the first row's is an obsolete ABI, and is
// not hooked. A `_ptsz` row has the same signature as its plain row, so a lookup may find either.
// clang-format off
#define TRUEPEAK_CUDA_HOOKS(X)                                                                     \
  X(cuGetProcAddress, "cuGetProcAddress", 11030, PFN_cuGetProcAddress_v11030, GetProcAddress,      \
    (const char* s, void** f, int v, cuuint64_t o), (s, f, v, o))                                  \
  X(cuGetProcAddress_v2, "cuGetProcAddress", 12000, PFN_cuGetProcAddress_v12000, GetProcAddress,   \
    (const char* s, void** f, int v, cuuint64_t o, CUdriverProcAddressQueryResult* r),             \
    (s, f, v, o, r))                                                                               \
  X(cuInit, "cuInit", 2000, PFN_cuInit_v2000, Initialize, (unsigned o), (o))                       \
  X(cuMemAlloc_v2, "cuMemAlloc", 3020, PFN_cuMemAlloc_v3020, Allocate<kDevice>,                    \
    (CUdeviceptr* p, size_t n), (p, n))                                                            \
  X(cuMemAllocPitch_v2, "cuMemAllocPitch", 3020, PFN_cuMemAllocPitch_v3020, AllocatePitched,       \
    (CUdeviceptr* p, size_t* pitch, size_t w, size_t h, unsigned e), (p, pitch, w, h, e))          \
  X(cuMemAllocManaged, "cuMemAllocManaged", 6000, PFN_cuMemAllocManaged_v6000, Allocate<kManaged>, \
    (CUdeviceptr* p, size_t n, unsigned o), (p, n, o))                                             \
  X(cuMemFree_v2, "cuMemFree", 3020, PFN_cuMemFree_v3020, FreeDevice,                              \
    (CUdeviceptr p), (p))                                                                          \
  X(cuMemFreeAsync, "cuMemFreeAsync", 11020, PFN_cuMemFreeAsync_v11020, Release,                   \
    (CUdeviceptr p, CUstream s), (p, s))                                                           \
  X(cuMemFreeAsync_ptsz, "cuMemFreeAsync", 11020, PFN_cuMemFreeAsync_v11020_ptsz, Release,         \
    (CUdeviceptr p, CUstream s), (p, s))                                                           \
  X(cuMemAllocHost_v2, "cuMemAllocHost", 3020, PFN_cuMemAllocHost_v3020, Allocate<kPinned>,        \
    (void** p, size_t n), (p, n))                                                                  \
  X(cuMemHostAlloc, "cuMemHostAlloc", 2020, PFN_cuMemHostAlloc_v2020, Allocate<kPinned>,           \
    (void** p, size_t n, unsigned o), (p, n, o))                                                   \
  X(cuMemFreeHost, "cuMemFreeHost", 2000, PFN_cuMemFreeHost_v2000, ReleaseAfterWait,               \
    (void* p), (p))                                                                                \
  X(cuMemHostRegister, "cuMemHostRegister", 4000, PFN_cuMemHostRegister_v6050, Register,           \
    (void* p, size_t n, unsigned o), (p, n, o))                                                    \
  X(cuMemHostRegister_v2, "cuMemHostRegister", 6050, PFN_cuMemHostRegister_v6050, Register,        \
    (void* p, size_t n, unsigned o), (p, n, o))                                                    \
  X(cuMemHostUnregister, "cuMemHostUnregister", 4000, PFN_cuMemHostUnregister_v4000,               \
    ReleaseAfterWait, (void* p), (p))                                                              \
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
  X(cuMemAllocAsync, "cuMemAllocAsync", 11020, PFN_cuMemAllocAsync_v11020, AllocateAsync,          \
    (CUdeviceptr* p, size_t n, CUstream s), (p, n, s))                                             \
  X(cuMemAllocAsync_ptsz, "cuMemAllocAsync", 11020, PFN_cuMemAllocAsync_v11020_ptsz,               \
    AllocateAsync, (CUdeviceptr* p, size_t n, CUstream s), (p, n, s))                              \
  X(cuMemAllocFromPoolAsync, "cuMemAllocFromPoolAsync", 11020, PFN_cuMemAllocFromPoolAsync_v11020, \
    AllocateFromPool, (CUdeviceptr* p, size_t n, CUmemoryPool m, CUstream s), (p, n, m, s))        \
  X(cuMemAllocFromPoolAsync_ptsz, "cuMemAllocFromPoolAsync", 11020,                                \
    PFN_cuMemAllocFromPoolAsync_v11020_ptsz, AllocateFromPool,                                     \
    (CUdeviceptr* p, size_t n, CUmemoryPool m, CUstream s), (p, n, m, s))                          \
  X(cuMemPoolCreate, "cuMemPoolCreate", 11020, PFN_cuMemPoolCreate_v11020, CreatePool,             \
    (CUmemoryPool* m, const CUmemPoolProps* d), (m, d))                                            \
  X(cuDeviceGetDefaultMemPool, "cuDeviceGetDefaultMemPool", 11020,                                 \
    PFN_cuDeviceGetDefaultMemPool_v11020, GetDevicePool, (CUmemoryPool* m, CUdevice d), (m, d))    \
  X(cuDeviceGetMemPool, "cuDeviceGetMemPool", 11020, PFN_cuDeviceGetMemPool_v11020, GetDevicePool, \
    (CUmemoryPool* m, CUdevice d), (m, d))                                                         \
  X(cuMemGetDefaultMemPool, "cuMemGetDefaultMemPool", 13000, PFN_cuMemGetDefaultMemPool_v13000,    \
    GetPool, (CUmemoryPool* m, CUmemLocation* l, CUmemAllocationType t), (m, l, t))                \
  X(cuMemGetMemPool, "cuMemGetMemPool", 13000, PFN_cuMemGetMemPool_v13000, GetPool,                \
    (CUmemoryPool* m, CUmemLocation* l, CUmemAllocationType t), (m, l, t))                         \
  X(cuMemPoolDestroy, "cuMemPoolDestroy", 11020, PFN_cuMemPoolDestroy_v11020, DestroyPool,         \
    (CUmemoryPool m), (m))                                                                         \
  X(cuMemPoolSetAttribute, "cuMemPoolSetAttribute", 11020, PFN_cuMemPoolSetAttribute_v11020,       \
    SetPoolAttribute, (CUmemoryPool m, CUmemPool_attribute a, void* v), (m, a, v))                 \
  X(cuMemPoolTrimTo, "cuMemPoolTrimTo", 11020, PFN_cuMemPoolTrimTo_v11020, MayResizePools,         \
    (CUmemoryPool m, size_t n), (m, n))                                                            \
  X(cuStreamSynchronize, "cuStreamSynchronize", 2000, PFN_cuStreamSynchronize_v2000,               \
    Synchronize, (CUstream s), (s))                                                                \
  X(cuStreamSynchronize_ptsz, "cuStreamSynchronize", 2000, PFN_cuStreamSynchronize_v7000_ptsz,     \
    Synchronize, (CUstream s), (s))                                                                \
  X(cuEventSynchronize, "cuEventSynchronize", 2000, PFN_cuEventSynchronize_v2000, Synchronize,     \
    (CUevent e), (e))                                                                              \
  X(cuCtxSynchronize, "cuCtxSynchronize", 2000, PFN_cuCtxSynchronize_v2000, Synchronize,           \
    (), ())                                                                                        \
  X(cuCtxSynchronize_v2, "cuCtxSynchronize", 13000, PFN_cuCtxSynchronize_v13000, Synchronize,      \
    (CUcontext c), (c))                                                                            \
  X(cuStreamBeginCapture_v2, "cuStreamBeginCapture", 10010, PFN_cuStreamBeginCapture_v10010,       \
    BeginCapture, (CUstream s, CUstreamCaptureMode m), (s, m))                                     \
  X(cuStreamBeginCapture_v2_ptsz, "cuStreamBeginCapture", 10010,                                   \
    PFN_cuStreamBeginCapture_v10010_ptsz, BeginCapture, (CUstream s, CUstreamCaptureMode m),       \
    (s, m))                                                                                        \
  X(cuStreamBeginCaptureToGraph, "cuStreamBeginCaptureToGraph", 12030,                             \
    PFN_cuStreamBeginCaptureToGraph_v12030, BeginCaptureToGraph,                                   \
    (CUstream s, CUgraph g, const CUgraphNode* d, const CUgraphEdgeData* e, size_t n,              \
    CUstreamCaptureMode m), (s, g, d, e, n, m))                                                    \
  X(cuStreamBeginCaptureToGraph_ptsz, "cuStreamBeginCaptureToGraph", 12030,                        \
    PFN_cuStreamBeginCaptureToGraph_v12030_ptsz, BeginCaptureToGraph,                              \
    (CUstream s, CUgraph g, const CUgraphNode* d, const CUgraphEdgeData* e, size_t n,              \
    CUstreamCaptureMode m), (s, g, d, e, n, m))                                                    \
  X(cuStreamEndCapture, "cuStreamEndCapture", 10000, PFN_cuStreamEndCapture_v10000, EndCapture,    \
    (CUstream s, CUgraph* g), (s, g))                                                              \
  X(cuStreamEndCapture_ptsz, "cuStreamEndCapture", 10000, PFN_cuStreamEndCapture_v10000_ptsz,      \
    EndCapture, (CUstream s, CUgraph* g), (s, g))                                                  \
  X(cuGraphClone, "cuGraphClone", 10000, PFN_cuGraphClone_v10000, CloneGraph,                      \
    (CUgraph* c, CUgraph g), (c, g))                                                               \
  X(cuGraphAddChildGraphNode, "cuGraphAddChildGraphNode", 10000,                                   \
    PFN_cuGraphAddChildGraphNode_v10000, AddChildGraph,                                            \
    (CUgraphNode* o, CUgraph g, const CUgraphNode* d, size_t n, CUgraph c), (o, g, d, n, c))       \
  X(cuGraphDestroy, "cuGraphDestroy", 10000, PFN_cuGraphDestroy_v10000, DestroyGraph,              \
    (CUgraph g), (g))                                                                              \
  X(cuGraphExecDestroy, "cuGraphExecDestroy", 10000, PFN_cuGraphExecDestroy_v10000, DestroyGraph,  \
    (CUgraphExec x), (x))                                                                          \
  X(cuGraphInstantiate, "cuGraphInstantiate", 10000, InstantiateWithLog, Instantiate,              \
    (CUgraphExec* x, CUgraph g, CUgraphNode* e, char* l, size_t n), (x, g, e, l, n))               \
  X(cuGraphInstantiate_v2, "cuGraphInstantiate", 11000, InstantiateWithLog, Instantiate,           \
    (CUgraphExec* x, CUgraph g, CUgraphNode* e, char* l, size_t n), (x, g, e, l, n))               \
  X(cuGraphInstantiateWithFlags, "cuGraphInstantiateWithFlags", 11040,                             \
    PFN_cuGraphInstantiateWithFlags_v11040, Instantiate,                                           \
    (CUgraphExec* x, CUgraph g, unsigned long long o), (x, g, o))                                  \
  X(cuGraphInstantiateWithParams, "cuGraphInstantiateWithParams", 12000,                           \
    PFN_cuGraphInstantiateWithParams_v12000, Instantiate,                                          \
    (CUgraphExec* x, CUgraph g, CUDA_GRAPH_INSTANTIATE_PARAMS* d), (x, g, d))                      \
  X(cuGraphInstantiateWithParams_ptsz, "cuGraphInstantiateWithParams", 12000,                      \
    PFN_cuGraphInstantiateWithParams_v12000_ptsz, Instantiate,                                     \
    (CUgraphExec* x, CUgraph g, CUDA_GRAPH_INSTANTIATE_PARAMS* d), (x, g, d))                      \
  X(cuGraphExecUpdate, "cuGraphExecUpdate", 10020, PFN_cuGraphExecUpdate_v10020, UpdateGraph,      \
    (CUgraphExec x, CUgraph g, CUgraphNode* e, CUgraphExecUpdateResult* r), (x, g, e, r))          \
  X(cuGraphExecUpdate_v2, "cuGraphExecUpdate", 12000, PFN_cuGraphExecUpdate_v12000, UpdateGraph,   \
    (CUgraphExec x, CUgraph g, CUgraphExecUpdateResultInfo* r), (x, g, r))                         \
  X(cuGraphLaunch, "cuGraphLaunch", 10000, PFN_cuGraphLaunch_v10000, LaunchGraph,                  \
    (CUgraphExec x, CUstream s), (x, s))                                                           \
  X(cuGraphLaunch_ptsz, "cuGraphLaunch", 10000, PFN_cuGraphLaunch_v10000_ptsz, LaunchGraph,        \
    (CUgraphExec x, CUstream s), (x, s))                                                           \
  X(cuGraphUpload, "cuGraphUpload", 11010, PFN_cuGraphUpload_v11010, UploadGraph,                  \
    (CUgraphExec x, CUstream s), (x, s))                                                           \
  X(cuGraphUpload_ptsz, "cuGraphUpload", 11010, PFN_cuGraphUpload_v11010_ptsz, UploadGraph,        \
    (CUgraphExec x, CUstream s), (x, s))                                                           \
  X(cuDeviceGraphMemTrim, "cuDeviceGraphMemTrim", 11040, PFN_cuDeviceGraphMemTrim_v11040,          \
    MayResizePools, (CUdevice d), (d))                                                             \
  X(cuMemCreate, "cuMemCreate", 10020, PFN_cuMemCreate_v10020, CreateHandle,                       \
    (CUmemGenericAllocationHandle* h, size_t n, const CUmemAllocationProp* d,                      \
    unsigned long long o), (h, n, d, o))                                                           \
  X(cuMemRetainAllocationHandle, "cuMemRetainAllocationHandle", 11000,                             \
    PFN_cuMemRetainAllocationHandle_v11000, RetainHandle,                                          \
    (CUmemGenericAllocationHandle* h, void* p), (h, p))                                            \
  X(cuMemImportFromShareableHandle, "cuMemImportFromShareableHandle", 10020,                       \
    PFN_cuMemImportFromShareableHandle_v10020, ImportHandle,                                       \
    (CUmemGenericAllocationHandle* h, void* s, CUmemAllocationHandleType t), (h, s, t))            \
  X(cuMemRelease, "cuMemRelease", 10020, PFN_cuMemRelease_v10020, ReleaseHandle,                   \
    (CUmemGenericAllocationHandle h), (h))                                                         \
  X(cuMemMap, "cuMemMap", 10020, PFN_cuMemMap_v10020, MapHandle, (CUdeviceptr p, size_t n,         \
    size_t at, CUmemGenericAllocationHandle h, unsigned long long o), (p, n, at, h, o))            \
  X(cuMemUnmap, "cuMemUnmap", 10020, PFN_cuMemUnmap_v10020, UnmapRange,                            \
    (CUdeviceptr p, size_t n), (p, n))                                                             \
  X(cuMemAddressFree, "cuMemAddressFree", 10020, PFN_cuMemAddressFree_v10020, FreeAddresses,       \
    (CUdeviceptr p, size_t n), (p, n))                                                             \
  X(cuArrayCreate_v2, "cuArrayCreate", 3020, PFN_cuArrayCreate_v3020, CreateArray,                 \
    (CUarray* a, const CUDA_ARRAY_DESCRIPTOR* d), (a, d))                                          \
  X(cuArray3DCreate_v2, "cuArray3DCreate", 3020, PFN_cuArray3DCreate_v3020, CreateArray,           \
    (CUarray* a, const CUDA_ARRAY3D_DESCRIPTOR* d), (a, d))                                        \
  X(cuMipmappedArrayCreate, "cuMipmappedArrayCreate", 5000, PFN_cuMipmappedArrayCreate_v5000,      \
    CreateArray, (CUmipmappedArray* a, const CUDA_ARRAY3D_DESCRIPTOR* d, unsigned l), (a, d, l))   \
  X(cuArrayDestroy, "cuArrayDestroy", 2000, PFN_cuArrayDestroy_v2000, Release, (CUarray a), (a))   \
  X(cuMipmappedArrayDestroy, "cuMipmappedArrayDestroy", 5000, PFN_cuMipmappedArrayDestroy_v5000,   \
    Release, (CUmipmappedArray a), (a))
// clang-format on
