#include "interpose/libc/allocator.h"

#include <algorithm>
#include <cstdlib>

#include "interpose/ram/census.h"
#include "interpose/runtime/internal_heap.h"

namespace truepeak {
namespace {

constinit Allocator replacement = {};

template <auto kFunction, typename Result, typename... Args>
Result CallReplacement(Args... arguments) {
  const AllocatorScope allocator;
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

void Count(const EventWriter& writer, accounting::heap::Block block, size_t size_bytes,
           StackId stack) {
  const accounting::heap::Caller caller = writer.heap_caller();
  accounting::heap::Swap(caller, {}, accounting::heap::Begin(caller, block, size_bytes, stack));
}

Turns::Precision PrecisionFor(accounting::heap::Block block) {
  return block.usable_bytes < accounting::heap::kAlwaysListedBytes ? Turns::kRough : Turns::kExact;
}

// `is_posted` is false for a block whose stack is only for the trace, as with --stacks all.
void RecordBlock(accounting::heap::Block block, size_t size_bytes, StackId stack, bool is_posted) {
  EventWriter writer(EventWriter::kNewHostBlock, PrecisionFor(block));
  if (writer.slot() == nullptr) return CountIfUnrecorded(block);
  writer.AddStack(stack).Add(field::RecordKind::kAllocate,
                             reinterpret_cast<const void*>(block.address), size_bytes);
  Count(writer, block, size_bytes, is_posted ? stack : kNoStack);
  EventWriter::ExpectFilling(size_bytes);
}

template <typename Function>
void ResolveNext(Function*& function, const char* name) {
  function = reinterpret_cast<Function*>(FindNext(name));
}

}  // namespace

void ResolveAllocator() {
  Allocator& real = real_allocator;
  ResolveNext(real.malloc, "malloc");
  ResolveNext(real.calloc, "calloc");
  ResolveNext(real.realloc, "realloc");
  ResolveNext(real.free, "free");
  ResolveNext(real.memalign, "memalign");
  ResolveNext(real.aligned_alloc, "aligned_alloc");
  ResolveNext(real.posix_memalign, "posix_memalign");
  ResolveNext(real.valloc, "valloc");
  ResolveNext(real.pvalloc, "pvalloc");
  ResolveNext(real.usable_size, "malloc_usable_size");
  const AddressRange code = SegmentOf(reinterpret_cast<void*>(real.malloc));
  const bool knows_sizes = IsOneAllocator(real, code);
  const bool is_glibc = code.Contains(FindNext("gnu_get_libc_version"));
  if (!is_glibc) {
    real.replacement_code = code;
    MarkCallsTo<&Allocator::malloc, &Allocator::calloc, &Allocator::realloc, &Allocator::free,
                &Allocator::memalign, &Allocator::aligned_alloc, &Allocator::posix_memalign,
                &Allocator::valloc, &Allocator::pvalloc>();
  }
  real.is_glibcs = is_glibc && knows_sizes;
  if (!real.is_glibcs) real.usable_size = knows_sizes ? &SizeByReplacement : &UnknownSize;
  real.resolved = true;
}

void CountIfUnrecorded(accounting::heap::Block block) {
  if (!thread_state.unrecorded) return;
  if (const EventWriter writer; writer.slot() != nullptr) Count(writer, block, 0, kNoStack);
}

StackId RecordNewBlock(accounting::heap::Block block, size_t size_bytes) {
  const bool is_sample = accounting::heap::DrawSample(block, size_bytes);
  const StackId stack =
      is_sample ? stacks::CaptureForSample() : stacks::CaptureForHostBlock(size_bytes);
  RecordBlock(block, size_bytes, stack, is_sample || size_bytes >= kLargeBlockBytes);
  return stack;
}

void RecordNewBlockOfMalloc(accounting::heap::Block block, size_t size_bytes) {
  const StackId stack = RecordNewBlock(block, size_bytes);
  if (block.is_listed() && !thread_state.unrecorded) {
    ram::NoteHeapBlock(block.address, size_bytes, stack);
  }
}

void SampleReallocated(void* block, size_t size_bytes) {
  const accounting::heap::Block measured = Measure(block);
  if (!accounting::heap::DrawSample(measured, size_bytes)) return;
  if (const StackId stack = stacks::CaptureForSample(); stack != kNoStack) {
    RecordFree(measured);
    RecordBlock(measured, size_bytes, stack, /*is_posted=*/true);
  }
}

void RecordUnlistedBlock(accounting::heap::Block block, size_t size_bytes) {
  EventWriter writer(EventWriter::kNewHostBlock, Turns::kRough);
  if (writer.slot() == nullptr) return CountIfUnrecorded(block);
  writer.Add(field::RecordKind::kAllocate, reinterpret_cast<const void*>(block.address),
             size_bytes);
  accounting::heap::Add(*writer.slot(), static_cast<int32_t>(block.usable_bytes));
}

bool RecordFree(accounting::heap::Block block) {
  EventWriter writer(EventWriter::kAnyEvent, PrecisionFor(block));
  if (writer.slot() == nullptr) return false;
  writer.Add(field::RecordKind::kFree, reinterpret_cast<const void*>(block.address));
  if (!block.is_listed()) {
    accounting::heap::Add(*writer.slot(), -static_cast<int32_t>(block.usable_bytes));
    return false;
  }
  const accounting::CountedBlock ended = accounting::heap::End(block);
  accounting::heap::Swap(writer.heap_caller(), ended, {});
  return IsEarlier(ended);
}

void RecordAndFree(void* block) {
  const Allocator& real = RealAllocator();
  const accounting::heap::Block measured = Measure(block);
  const bool is_recorded = !real.is_glibcs && RecordFreeInTurn(measured);
  if (!is_recorded && RecordFree(measured)) RecordEarlierFree(measured);
  real.free(block);
}

void RecordEarlierFree(accounting::heap::Block block) {
  size_t freed_bytes = std::max(block.usable_bytes, accounting::heap::kAlwaysListedBytes);
  // Such a block is listed whatever its size, and so stands only for itself. The replacement is
  // about to free the block, and so may be asked its size after all.
  if (real_allocator.usable_size == &SizeByReplacement && block.address % arch::kPageBytes == 0) {
    freed_bytes =
        CallReplacement<&Allocator::usable_size, size_t>(reinterpret_cast<void*>(block.address));
  }
  RecordEvent(
      EventMessage(field::Event::kEarlierHeap).Uint(field::EarlierHeap::kFreedBytes, freed_bytes));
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
