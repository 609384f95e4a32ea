#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>
#include <utility>

#include "base/fixed_string.h"
#include "interpose/accounting/posted_event.h"
#include "interpose/accounting/queue.h"
#include "interpose/arch/clock.h"
#include "interpose/recorder/recorder.h"
#include "interpose/runtime/thread_state.h"
#include "ledger/model/warning_table.h"
#include "proto/message_writer.h"
#include "proto/summary_record.h"

namespace truepeak {

// Builds an Event message of the trace. `event_field` says which kind, as in field::Event::kMap.
class EventMessage : MessageWriter {
 public:
  explicit EventMessage(uint32_t event_field) : MessageWriter(buffer_), field_(event_field) {}
  EventMessage(const EventMessage&) = delete;
  EventMessage& operator=(const EventMessage&) = delete;

  EventMessage& Uint(uint32_t number, uint64_t value) {
    return static_cast<EventMessage&>(MessageWriter::Uint(number, value));
  }
  using MessageWriter::Bytes, MessageWriter::Text, MessageWriter::view;
  uint32_t field() const { return field_; }

 private:
  uint32_t field_;
  char buffer_[kMaxEventBytes];
};

// Appends up to two events to a stream, stamped with the time at which the writer was made. A hook
// that releases memory makes its writer before the real call, and a hook that acquires memory makes
// it afterwards, so that a reused address replays in order.
//
// A writer keeps errno and is safe in a signal handler: a thread that has no stream, or has
// interrupted its own writer, borrows one. When nothing is being recorded, a writer does nothing.
class EventWriter {
 public:
  // A writer for a new host block does nothing in an UnrecordedScope.
  enum Purpose : uint8_t { kAnyEvent, kNewHostBlock };

  // A writer begins with this much room in its slot: enough for a sample, two events with their
  // stacks, and the small blocks of a turn.
  static constexpr size_t kRoomWords =
      3 * RecordsForEvent(kMaxEventBytes) * kWordsInARecord + Turns::kBlocksInATurn;

  [[gnu::always_inline]] explicit EventWriter(Purpose purpose = kAnyEvent,
                                              Turns::Precision precision = Turns::kExact) {
    if (!TakeOwnStream()) [[unlikely]] {
      borrowed_ = Borrow(purpose);
      if (borrowed_ == nullptr) return;
    }
    const Start start = MakeRoomAndStamp(borrowed_, precision);
    slot_ = start.slot;
    ticks_ = start.ticks;
  }

  EventWriter(const EventWriter&) = delete;
  EventWriter& operator=(const EventWriter&) = delete;

  ~EventWriter() {
    if (slot_ != nullptr) Release(borrowed_);
  }

  // Later events carry the present time.
  void Restamp() {
    if (slot_ != nullptr) ticks_ = Stamp(borrowed_, Turns::kExact);
  }

  // Call it after a new host block or mapping. The thread may now spend long filling a large one,
  // and only an event that reads the clock can sample the RSS.
  static void ExpectFilling(size_t size_bytes) {
    if (size_bytes >= kLargeBlockBytes) Turns::SlowDown(thread_state.turn);
  }

  // Records a heap block that is not listed, if it needs no stamp of its own: see Turns. Nearly all
  // blocks take this way, so it calls nothing. If it returns false, make a writer.
  [[gnu::always_inline]] static bool AddInTurn(ShortRecord record, int32_t change_bytes) {
    if (!TakeOwnStream()) [[unlikely]] {
      return false;
    }
    Turn& turn = thread_state.turn;
    Slot& slot = *thread_state.slot;
    const bool is_in_turn =
        recorder::state.turns.MayReuse(turn) && accounting::heap::AddIfLittle(slot, change_bytes);
    if (is_in_turn) [[likely]] {
      --turn.blocks_left;
      if (!recorder::IsInSummary(turn.recorded_ticks)) [[likely]] {
        PrefetchAhead(slot);
        slot.Append(record);
      }
    }
    Release(nullptr);
    return is_in_turn;
  }

  void Add(uint8_t kind, const void* address, uint64_t size_bytes = 0) {
    if (slot_ == nullptr) return;
    NoteRecord();
    if (recorder::IsInSummary(ticks_)) return;
    PrefetchAhead(*slot_);
    slot_->Append(kind, ticks_, reinterpret_cast<uintptr_t>(address), size_bytes);
  }

  // Gives the record that is added next its stack. 0 is no stack.
  EventWriter& AddStack(StackId stack) {
    stack_ = stack;
    if (stack != 0) Add(field::RecordKind::kStack, nullptr, stack);
    return *this;
  }

  void Add(const EventMessage& event) {
    AddToTrace(event);
    if (accounting::IsForLedger(event.field())) PostToLedger(event);
  }

  void AddToTrace(const EventMessage& event) {
    if (slot_ == nullptr || (recorder::IsInSummary(ticks_) && IsSummarized(event.field()))) return;
    NoteRecord();
    PrefetchAhead(*slot_);
    slot_->AppendEvent(ticks_, event.field(), event.view());
  }

  // Add() is AddToTrace() and then PostToLedger(). munmap's hook calls the two separately.
  void PostToLedger(const EventMessage& event) {
    if (slot_ == nullptr) return;
    accounting::Post(event.field(), event.view(), ticks_, std::exchange(stack_, kNoStack),
                     stream());
  }

  // Only for a writer whose slot() is not null.
  accounting::heap::Caller heap_caller() const { return {&stream(), ticks_}; }

  // Null if the writer does nothing.
  Slot* slot() const { return slot_; }

 private:
  friend class ReleaseWriter;

  struct Start {
    // Null if the recording is over. The stream has then been released.
    Slot* slot;
    uint64_t ticks;
  };

  [[gnu::always_inline]] static bool TakeOwnStream() {
    ThreadState& thread = thread_state;
    if (thread.generation != recorder::state.generation.load(std::memory_order_relaxed) ||
        thread.busy) {
      return false;
    }
    thread.busy = true;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return true;
  }

  static Stream* Borrow(Purpose purpose);
  // These take `borrowed_`, so that a writer can live in registers.
  static Start MakeRoomAndStamp(Stream* borrowed, Turns::Precision precision);
  static uint64_t Stamp(const Stream* borrowed, Turns::Precision precision);
  static bool MakeRoomAndSample(Stream* borrowed);
  static void GiveBackOrKeep(Stream* stream);

  static Stream& StreamOf(Stream* borrowed) {
    return borrowed != nullptr ? *borrowed : *thread_state.stream;
  }
  Stream& stream() const { return StreamOf(borrowed_); }

  void NoteRecord() const {
    if (borrowed_ == nullptr) thread_state.turn.recorded_ticks = ticks_;
  }

  // The slot's lines are in the cache of whoever encoded them last, and a store would wait for
  // each.
  static void PrefetchAhead(const Slot& slot) {
    constexpr size_t kAheadBytes = 512;
    arch::PrefetchForWriting(reinterpret_cast<uintptr_t>(slot.words + slot.used_words) +
                             kAheadBytes);
  }

  static void Release(Stream* borrowed) {
    if (borrowed != nullptr) [[unlikely]] {
      return GiveBackOrKeep(borrowed);
    }
    std::atomic_signal_fence(std::memory_order_seq_cst);
    thread_state.busy = false;
  }

  Slot* slot_ = nullptr;
  Stream* borrowed_ = nullptr;
  uint64_t ticks_ = 0;
  StackId stack_ = kNoStack;
};

// An EventWriter for a call that gives up an address or a handle, and whose event is added once the
// call has succeeded. Meanwhile another thread may be given the same address, so the live ledger
// holds later events back until this writer ends.
class ReleaseWriter : public EventWriter {
 public:
  ReleaseWriter() : stream_(slot_ != nullptr ? &stream() : nullptr) {
    if (stream_ != nullptr) stream_->unposted_since = ticks_;
  }

  ~ReleaseWriter() {
    if (stream_ == nullptr) return;
    stream_->unposted_since.store(0, std::memory_order_release);
    if (recorder::HasSummary()) accounting::CatchUp();
  }

 private:
  Stream* stream_;
};

inline void RecordEvent(const EventMessage& event) { EventWriter().Add(event); }

// Has this thread's stream given back when the thread ends.
void WatchForThreadExit();

// Takes a sample now, whether or not one is due.
void RecordSample();

// For a code that comes from outside the recorder, and may not be in the table of warnings.
void RecordNoticeOfAnyCode(std::string_view code, std::string_view message,
                           uint64_t size_bytes = 0);

// Reports something that the recorder cannot see, as a warning. The parts are texts and numbers.
void RecordNotice(WarningCode code, auto... parts) {
  FixedString<kMaxEventBytes> message;
  RecordNoticeOfAnyCode(code.view(), (message << ... << parts).view());
}

// Warns that a library's private `structure` has failed the recorder's check of its layout.
inline void RecordUnknownLayout(std::string_view structure, std::string_view consequence) {
  RecordNotice("unknown_layout", structure, " has a layout that truepeak does not know, so ",
               consequence, ". Upgrade truepeak");
}

}  // namespace truepeak
