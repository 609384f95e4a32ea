#include "interpose/recorder/event_writer.h"

#include <pthread.h>

#include "base/sys.h"
#include "interpose/recorder/sampler.h"

namespace truepeak {
namespace {

// A thread borrows a stream for this many events before it keeps one. glibc frees a few blocks
// after a thread's last destructor, and a stream that was kept for those would never be returned.
constexpr uint8_t kBorrowsBeforeKeeping = 64;

// Whether the thread has a stream, of this recording or of an earlier one in this process.
bool KeepsAStream() {
  const uint32_t first_generation = recorder::state.first_generation;
  return first_generation != 0 && thread_state.generation >= first_generation;
}

void Keep(Stream& stream) {
  ThreadState& thread = thread_state;
  thread.stream = &stream;
  thread.slot = stream.slot;
  thread.generation = stream.generation;
  thread.turn.blocks_left = 0;
}

void RenewOwnStream() {
  const sys::SignalBlock no_signals;
  if (recorder::Renew(*thread_state.stream)) Keep(*thread_state.stream);
}

// Goes on in another stream, if `truepeak run` will flush the thread's own.
void HandOverOwnStream() {
  const sys::SignalBlock no_signals;
  Stream& full = *thread_state.stream;
  accounting::heap::Flush(*full.slot);
  if (Stream* spare = recorder::HandOver(full)) Keep(*spare);
}

void OnThreadExit(void*) {
  const sys::SignalBlock no_signals;
  if (KeepsAStream()) {
    if (thread_state.busy) thread_state.slot->DropUncommitted();
    StreamPool::GiveBack(thread_state.stream);
  }
  thread_state = ThreadState{.exiting = true};
}

}  // namespace

void WatchForThreadExit() {
  // The first call is made before other threads can reach a hook.
  static constinit pthread_key_t key = 0;
  static constinit bool has_key = false;
  const InternalScope internal;
  if (!has_key) has_key = pthread_key_create(&key, &OnThreadExit) == 0;
  if (has_key) pthread_setspecific(key, &thread_state);
}

Stream* EventWriter::Borrow(Purpose purpose) {
  const ThreadState& thread = thread_state;
  if (thread.internal || (thread.unrecorded && purpose == kNewHostBlock)) return nullptr;
  if (!thread.busy && recorder::state.generation != 0 && KeepsAStream()) RenewOwnStream();
  return recorder::TakeStream();
}

void EventWriter::GiveBackOrKeep(Stream* stream) {
  ThreadState& thread = thread_state;
  if (!thread.exiting && thread.borrow_count < kBorrowsBeforeKeeping) {
    if (thread.borrow_count++ == 0) WatchForThreadExit();
  } else if (!thread.exiting && !KeepsAStream()) {
    const sys::SignalBlock no_signals;
    if (const uint32_t generation = recorder::state.generation;
        generation != 0 && generation == stream->generation && !KeepsAStream()) {
      return Keep(*stream);
    }
  }
  StreamPool::GiveBack(stream);
}

uint64_t EventWriter::Stamp(const Stream* borrowed, Turns::Precision precision) {
  Turn of_one_writer;
  return recorder::state.turns.Take(
      borrowed != nullptr ? of_one_writer : thread_state.turn, precision,
      [](bool is_fenced) { return is_fenced || !ticks_are_cycles ? Ticks() : UnfencedTicks(); });
}

[[gnu::flatten]] EventWriter::Start EventWriter::MakeRoomAndStamp(Stream* borrowed,
                                                                  Turns::Precision precision) {
  const uint64_t ticks = Stamp(borrowed, precision);
  Slot* slot = StreamOf(borrowed).slot;
  if (slot->HasRoom(kRoomWords) &&
      ticks < recorder::state.next_sample_ticks.load(std::memory_order_relaxed)) [[likely]] {
    return {slot, ticks};
  }
  if (MakeRoomAndSample(borrowed)) return {StreamOf(borrowed).slot, Stamp(borrowed, Turns::kExact)};
  Release(borrowed);
  return {};
}

[[gnu::noinline]] bool EventWriter::MakeRoomAndSample(Stream* borrowed) {
  if (borrowed == nullptr && !thread_state.slot->HasRoom(kRoomWords)) HandOverOwnStream();
  Stream& stream = StreamOf(borrowed);
  const Slot& slot = *stream.slot;
  if (!slot.HasRoom(kRoomWords) && !recorder::Flush(stream)) return false;
  // In summary mode a slot hardly fills, yet the stacks' definitions in it must reach the trace.
  constexpr size_t kFlushBesideSummary = 512;
  const bool is_stale =
      SampleIfDue(stream) && recorder::HasSummary() && slot.records().count > kFlushBesideSummary;
  return !is_stale || recorder::Flush(stream);
}

void RecordSample() {
  recorder::state.next_sample_ticks = 0;
  const EventWriter takes_the_sample;
}

void RecordNoticeOfAnyCode(std::string_view code, std::string_view message, uint64_t size_bytes) {
  EventMessage notice(field::Event::kNotice);
  if (size_bytes != 0) notice.Uint(field::Notice::kSizeBytes, size_bytes);
  notice.Text(field::Notice::kCode, code).Text(field::Notice::kMessage, message);
  RecordEvent(notice);
}

}  // namespace truepeak
