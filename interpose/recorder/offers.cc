#include "interpose/recorder/offers.h"

#include "interpose/recorder/disk_room.h"
#include "interpose/recorder/recorder.h"

namespace truepeak::offers {
namespace {

// For a ticket whose records are in the trace: counts their `stored_bytes` against the size limit,
// and empties the slot. Null if the trace is being finished.
Stream* Reclaim(Ticket ticket, uint64_t stored_bytes, StreamPool& streams) {
  disk::Claim(stored_bytes);
  if (ticket.stream() >= streams.all().size()) return nullptr;
  Stream& stream = streams.all()[ticket.stream()];
  if (stream.flushing.exchange(true)) return nullptr;
  stream.slot.load()->Clear();
  stream.flushing = false;
  return &stream;
}

}  // namespace

Stream* Exchange(Stream& full, StreamPool& streams, BuffersFile& file) {
  if (file.header() == nullptr || file.header()->offers.has_taker == 0) return nullptr;
  // A slot that is plain memory is not in the file.
  if (!file.header()->loss_text().empty()) return nullptr;
  Offers& offers = file.header()->offers;
  const Ticket ticket(streams.IndexOf(&full), full.slot.load()->end_record);
  for (size_t i = 0; i < Offers::kCount; ++i) {
    Ticket earlier = offers.made[i];
    if (!earlier.is_valid() || earlier != offers.receipts[i].ticket) continue;
    const uint64_t stored_bytes = offers.receipts[i].stored_bytes;
    if (!offers.made[i].compare_exchange_strong(earlier, ticket)) continue;
    return Reclaim(earlier, stored_bytes, streams);
  }
  for (std::atomic<Ticket>& place : offers.made) {
    Ticket none;
    if (place.load() != none) continue;
    Stream* spare = recorder::TakeStream();
    if (spare == nullptr || place.compare_exchange_strong(none, ticket)) return spare;
    StreamPool::GiveBack(spare);
  }
  return nullptr;
}

void Withdraw(StreamPool& streams, BuffersFile& file) {
  if (file.header() == nullptr) return;
  Offers& offers = file.header()->offers;
  for (size_t i = 0; i < Offers::kCount; ++i) {
    const Ticket ticket = offers.made[i].exchange({});
    if (!ticket.is_valid() || ticket != offers.receipts[i].ticket) continue;
    Reclaim(ticket, offers.receipts[i].stored_bytes, streams);
  }
}

}  // namespace truepeak::offers
