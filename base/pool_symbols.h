#pragma once

// The frameworks' C++ functions by which their pools are recognised. They are macros because the
// recorder's exports need them as literals.

// PyTorch's libc10.so.
#define TRUEPEAK_TORCH_REPORT_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define TRUEPEAK_TORCH_REPORT_FAILURE "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"
#define TRUEPEAK_TORCH_ALLOCATE_CPU "_ZN3c109alloc_cpuEm"
#define TRUEPEAK_TORCH_FREE_CPU "_ZN3c108free_cpuEPv"

// The BFC allocator of TensorFlow and JAX.
#define TRUEPEAK_BFC_VTABLE "_ZTVN3tsl12BFCAllocatorE"
#define TRUEPEAK_BFC_ALLOCATE "_ZN3tsl12BFCAllocator11AllocateRawEmmRKNS_20AllocationAttributesE"
#define TRUEPEAK_BFC_FREE "_ZN3tsl12BFCAllocator13DeallocateRawEPv"
#define TRUEPEAK_BFC_SIZE "_ZNK3tsl12BFCAllocator13AllocatedSizeEPKv"
#define TRUEPEAK_BFC_STATISTICS "_ZN3tsl12BFCAllocator8GetStatsEv"
#define TRUEPEAK_BFC_MEMORY_TYPE "_ZNK3tsl12BFCAllocator13GetMemoryTypeEv"

// The function that chooses TensorFlow's CPU allocator, and oneDNN's allocator, which wraps a BFC.
#define TRUEPEAK_TENSORFLOW_HOST_ALLOCATOR "_ZN3tsl24AllocatorFactoryRegistry12GetAllocatorEv"
#define TRUEPEAK_ONEDNN_VTABLE "_ZTVN10tensorflow15MklCPUAllocatorE"
// TensorFlow's CPU allocator without oneDNN, which is a private class.
#define TRUEPEAK_TENSORFLOW_PLAIN_VTABLE "_ZTVN3tsl12_GLOBAL__N_112CPUAllocatorE"
