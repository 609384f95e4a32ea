#include "interpose/nvidia/driver/waiting_frees.h"

#include <atomic>

#include "interpose/nvidia/driver/driver.h"

namespace truepeak::cuda {

struct WaitingFree::Entry {
  static constexpr uint64_t kVacant = 0;
  static constexpr uint64_t kBeingFilled = UINT64_MAX;

  // One of the two constants, or else the id of the block.
  std::atomic<uint64_t> buffer_id;
  std::atomic<uint64_t> address;
  std::atomic<uint64_t> unmapped_bytes;
};

namespace {

constinit WaitingFree::Entry waiting_frees[64] = {};
constinit std::atomic<int> waiting_count = 0;

// Ends the wait, unless another thread has done so. The stamp is taken first, so whoever finds the
// entry vacant stamps its own allocation later.
void EndWait(WaitingFree::Entry& entry, uint64_t buffer_id, bool is_freed) {
  const Departure departure{entry.address, entry.unmapped_bytes};
  ReleaseWriter writer;
  if (!entry.buffer_id.compare_exchange_strong(buffer_id, WaitingFree::Entry::kVacant)) return;
  --waiting_count;
  if (is_freed) departure.AddTo(writer);
}

}  // namespace

void Departure::AddTo(EventWriter& writer) const {
  if (unmapped_bytes == 0) {
    writer.Add(EventMessage(field::Event::kCudaFree).Uint(field::CudaFree::kAddress, address));
  } else {
    writer.Add(EventMessage(field::Event::kCudaUnmap)
                   .Uint(field::CudaUnmap::kAddress, address)
                   .Uint(field::CudaUnmap::kSizeBytes, unmapped_bytes));
  }
}

WaitingFree::WaitingFree(const Departure& departure) {
  if (departure.address == 0) return;
  const PointerFacts facts = FactsOfPointer(departure.address);
  // The free of a stream-ordered block is documented not to wait.
  if (facts.buffer_id == 0 || facts.pool != nullptr) return;
  for (Entry& entry : waiting_frees) {
    uint64_t vacant = Entry::kVacant;
    if (!entry.buffer_id.compare_exchange_strong(vacant, Entry::kBeingFilled)) continue;
    entry.address = departure.address;
    entry.unmapped_bytes = departure.unmapped_bytes;
    ++waiting_count;
    entry.buffer_id = buffer_id_ = facts.buffer_id;
    entry_ = &entry;
    return;
  }
}

void WaitingFree::Finish(bool succeeded) { EndWait(*entry_, buffer_id_, succeeded); }

void RecordFinishedFrees() {
  if (waiting_count == 0) return;
  for (WaitingFree::Entry& entry : waiting_frees) {
    const uint64_t id = entry.buffer_id;
    if (id == WaitingFree::Entry::kVacant || id == WaitingFree::Entry::kBeingFilled) continue;
    if (FactsOfPointer(entry.address).buffer_id != id) EndWait(entry, id, /*is_freed=*/true);
  }
}

}  // namespace truepeak::cuda
