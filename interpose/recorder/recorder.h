#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <span>

#include "interpose/arch/cpu.h"
#include "interpose/recorder/streams.h"
#include "interpose/recorder/summary_tail.h"
#include "interpose/runtime/thread_state.h"
#include "proto/frame_encoder.h"

namespace truepeak {
struct ScratchStack;
}

// The life of a process's recording. It starts with the first event and ends at exit, or at the
// first failure of its own, which it reports once while the program runs on.
namespace truepeak::recorder {

enum class Phase : uint32_t { kUnstarted, kStarting, kRecording, kOver };

// The kernel zeroes this in a forked child, which therefore starts a recording of its own.
struct alignas(arch::kPageBytes) State {
  // Checked at each event. It is nonzero only while recording, and differs from the parent's.
  std::atomic<uint32_t> generation;
  std::atomic<Phase> phase;
  std::atomic<uint64_t> next_sample_ticks;
  // The ticks from which the trace is a summary trace, and no longer has each memory event.
  std::atomic<uint64_t> summary_from;
  // The only thread to have had events lately, which may stamp them without a fence; or null.
  std::atomic<const ThreadState*> lone_thread;
  pid_t pid;
};
inline constinit State state = {};

inline bool IsInSummary(uint64_t ticks) {
  return ticks >= state.summary_from.load(std::memory_order_relaxed);
}

inline bool HasSummary() { return IsInSummary(UINT64_MAX - 1); }

// Starts the recording if need be. Returns whether events are being recorded.
bool EnsureStarted();

// After an exec, moves the previous program's last events from its buffers to its trace. Call it
// after this program's first event: until then, a kill can only be noted in that earlier trace.
void SealPreviousProgram();

// For pthread_atfork's child handler.
void RestartInChild();

// Whether the caller is the recorded process, and not a vfork child that shares its memory.
bool IsRecordingThisProcess();

// A stream for the caller alone, or null if the recording is over.
Stream* TakeStream();

std::span<const Stream> Streams();

// Moves the records of a stream that the caller holds to the trace. False if the recording is over.
bool Flush(Stream& stream, TickGrain grain = TickGrain::kFine);

// Adds final records of the summary to the trace, unless the recording is over.
void WriteSummary(uint64_t first_record, std::span<const Record> records, ScratchStack& scratch);

SummaryTail& Tail();

// Ends the recording. Tells stderr and readers that it "cannot `action`", for the negative `error`.
void Fail(std::string_view action, int error);

// Writes all streams and the End message. Other threads' events from here on are dropped.
void Finish(const Ending& ending);

}  // namespace truepeak::recorder
