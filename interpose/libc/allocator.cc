#include "interpose/libc/allocator.h"

#include <dlfcn.h>

#include <cstdlib>
#include <utility>

#include "interpose/runtime/internal_heap.h"

namespace truepeak {
namespace {

constinit Allocator replacement = {};

template <auto kFunction, typename Result, typename... Args>
Result CallReplacement(Args... arguments) {
  struct Mark {
    bool before = std::exchange(thread_state.in_allocator, true);
    ~Mark() { thread_state.in_allocator = before; }
  } const mark;
  return (replacement.*kFunction)(arguments...);
}

// Makes each call of the replacement allocator set `in_allocator`. The caller's address is not
// enough to recognise its mmap calls: tcmalloc, for one, also maps memory through libunwind.
template <auto... kFunctions>
void MarkCallsTo() {
  replacement = real_allocator;
  ((real_allocator.*kFunctions = &CallReplacement<kFunctions>), ...);
}

size_t UnknownSize(void*) { return accounting::heap::kAlwaysListedBytes; }

size_t SizeByReplacement(void* block) {
  // A page-aligned block may be glibc's, if the replacement leaves valloc and pvalloc to glibc.
  if (reinterpret_cast<uintptr_t>(block) % arch::kPageBytes == 0) return UnknownSize(block);
  return CallReplacement<&Allocator::usable_size, size_t>(block);
}

// Whether all functions are of one library. Only a block's own allocator can be asked for its size.
bool IsOneAllocator(const Allocator& real, AddressRange code) {
  const auto in_code = [&](auto... functions) {
    return (code.Contains(reinterpret_cast<void*>(functions)) && ...);
  };
  return in_code(real.calloc, real.realloc, real.free, real.memalign, real.aligned_alloc,
                 real.posix_memalign, real.usable_size);
}

}  // namespace

void ResolveAllocator() {
  Allocator& real = real_allocator;
  Resolve(real.malloc, RTLD_NEXT, "malloc");
  Resolve(real.calloc, RTLD_NEXT, "calloc");
  Resolve(real.realloc, RTLD_NEXT, "realloc");
  Resolve(real.free, RTLD_NEXT, "free");
  Resolve(real.memalign, RTLD_NEXT, "memalign");
  Resolve(real.aligned_alloc, RTLD_NEXT, "aligned_alloc");
  Resolve(real.posix_memalign, RTLD_NEXT, "posix_memalign");
  Resolve(real.valloc, RTLD_NEXT, "valloc");
  Resolve(real.pvalloc, RTLD_NEXT, "pvalloc");
  Resolve(real.usable_size, RTLD_NEXT, "malloc_usable_size");
  const AddressRange code = SegmentOf(reinterpret_cast<void*>(real.malloc));
  const bool knows_sizes = IsOneAllocator(real, code);
  const bool is_glibc = code.Contains(FindNext("gnu_get_libc_version"));
  if (!is_glibc) {
    real.replacement_code = code;
    MarkCallsTo<&Allocator::malloc, &Allocator::calloc, &Allocator::realloc, &Allocator::free,
                &Allocator::memalign, &Allocator::aligned_alloc, &Allocator::posix_memalign,
                &Allocator::valloc, &Allocator::pvalloc>();
  }
  real.usable_size = !knows_sizes ? &UnknownSize : is_glibc ? nullptr : &SizeByReplacement;
  real.resolved = true;
}

void CountIfUnrecorded(void* block) {
  if (!thread_state.unrecorded) return;
  if (const EventWriter writer; writer.slot() != nullptr) {
    CountListedBlock(writer.heap_caller(), Measure(block), 0, kNoStack);
  }
}

void CountListedBlock(accounting::heap::Caller caller, accounting::heap::Block block,
                      size_t size_bytes, StackId stack) {
  accounting::heap::Swap(caller, {}, accounting::heap::Begin(caller, block, size_bytes, stack));
}

void RecordBlockWithStack(void* block, size_t size_bytes) {
  const StackId stack = stacks::CaptureForHostBlock(size_bytes);
  EventWriter writer(EventWriter::kNewHostBlock);
  AddHeapBlock(writer, block, size_bytes, stack);
}

void RecordHeapFailure(size_t size_bytes) {
  if (size_bytes == 0 || thread_state.unrecorded) return;
  const StackId stack = stacks::Capture();
  AddHeapFailure(EventWriter().AddStack(stack), size_bytes);
}

void AddHeapFailure(EventWriter& writer, size_t size_bytes) {
  writer.Add(
      EventMessage(field::Event::kHeapFailure).Uint(field::HeapFailure::kSizeBytes, size_bytes));
}

bool ProgramUsesOurMalloc() {
  // Comparing function addresses would fail: in a non-PIE executable, &malloc is a PLT stub.
  const InternalScope internal;
  void* (*volatile program_malloc)(size_t) = &malloc;
  void* block = program_malloc(1);
  const bool ours = internal_heap::Owns(block);
  free(block);
  return ours;
}

}  // namespace truepeak
