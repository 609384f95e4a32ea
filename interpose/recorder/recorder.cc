#include "interpose/recorder/recorder.h"

#include <fcntl.h>

#include <optional>

#include "base/sys.h"
#include "interpose/accounting/queue.h"
#include "interpose/loader/symbols.h"
#include "interpose/ram/census.h"
#include "interpose/recorder/disk_room.h"
#include "interpose/recorder/offers.h"
#include "interpose/recorder/process_message.h"
#include "interpose/recorder/run_folder.h"
#include "interpose/recorder/sampler.h"
#include "interpose/runtime/fork_safety.h"
#include "interpose/runtime/pid_namespace.h"
#include "interpose/runtime/settings.h"
#include "interpose/runtime/standard_error.h"
#include "interpose/runtime/thread_state.h"
#include "interpose/runtime/use_count.h"
#include "proto/memory_limits.h"
#include "proto/summary_record.h"

// The truepeak command defines this, so that it never records itself into a run that it reads.
extern "C" __attribute__((weak, visibility("default"))) const int truepeak_never_record;

namespace truepeak::recorder {
namespace {

constinit KeptFile trace;
constinit BuffersFile buffers;
constinit StreamPool streams;
constinit SummaryTail tail(buffers, streams);
constinit uint32_t own_sequence = 0;
// False for a recording that has live figures only.
constinit bool has_files = false;
constinit bool began_by_fork = false;
// The threads that may be using `trace` or `buffers`.
constinit UseCount file_users;
// A forked child inherits these four. The flags make a family of processes print each message once.
constinit std::atomic<bool> summary_said = false;
constinit std::atomic<bool> failure_said = false;
constinit pid_t last_started_pid = 0;
// 0 means "not recording", and 1 is a thread's "no stream yet".
constinit uint32_t next_generation = 2;

// While a FileUse lives, Stop() leaves the files open. `generation` is 0 if nothing is recorded.
struct FileUse {
  const UseCount::Ticket ticket = file_users.Enter();
  const uint32_t generation = state.generation;

  ~FileUse() { file_users.Leave(ticket); }
};

bool EndRecording() {
  state.generation = 0;
  return state.phase.exchange(Phase::kOver) != Phase::kOver;
}

bool Append(std::string_view frame) {
  const int fd = disk::Claim(frame.size()) == disk::Room::kNone ? -ENOSPC : trace.Get();
  const int error = fd < 0 ? fd : AppendFrame(fd, frame);
  if (error < 0) Fail("write its trace", error);
  // The trace was deleted, so nobody would ever find and remove a buffers file kept elsewhere.
  if (error == -ENOENT) buffers.Remove();
  return error == 0;
}

// Returns where the written records end, or nothing on failure.
std::optional<uint64_t> WriteSlot(const Stream& stream, ScratchStack& scratch) {
  const Slot* slot = stream.slot;
  if (slot == nullptr) return 0;
  const uint64_t first = slot->first_record;
  const uint64_t end = slot->end_record;
  if (has_files && first != end &&
      !Append(scratch.encoder.ChunkFrame(streams.IndexOf(&stream), first,
                                         {slot->words, end - first}))) {
    return std::nullopt;
  }
  return end;
}

// A file of this name tells a reader that a process went unrecorded. Each host has at most one.
void NameUnrecordedMarker(Path& path) {
  path.Clear() << GetSettings().output.view() << "/" << run_folder::HostName() << "-unrecorded"
               << kTraceSuffix;
}

void LeaveUnrecordedMarker(ScratchStack& scratch) {
  Path& path = scratch.trace_path;
  NameUnrecordedMarker(path);
  if (path.overflowed()) return;
  const sys::Descriptor file(sys::Open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0666));
}

// Creates the trace and the buffers file. The Process frame is written last, so a trace without one
// is of a process that was killed in here, before any event: see DiscardIfUnstarted.
void CreateFiles(ProcessIdentity identity, ScratchStack& scratch) {
  // Retry on EEXIST: a container with the same host name and pids may take the name meanwhile.
  int error = -EEXIST;
  for (uint32_t n = run_folder::CountTraces(identity.pid, scratch); error == -EEXIST; ++n) {
    own_sequence = identity.sequence = n;
    run_folder::NameFiles(identity.pid, n, scratch);
    error = scratch.trace_path.overflowed()
                ? -ENAMETOOLONG
                : trace.Open(scratch.trace_path.c_str(), O_RDWR | O_APPEND, O_CREAT | O_EXCL, 0666);
  }
  if (error < 0) return Fail("create its trace", error);
  run_folder::MoveBuffersIfNeeded(trace.Get(), identity.pid, identity.sequence, scratch);
  buffers.Create(scratch.buffers_path.c_str(), run_folder::BuffersAreElsewhere() ? 0600 : 0666,
                 identity.trace_id);
  if (Append(scratch.encoder.ProcessFrame(DescribeProcess(identity, scratch)))) return;
  // The trace becomes the marker of an unrecorded process, since a rename needs no disk space.
  buffers.Remove();
  NameUnrecordedMarker(scratch.trace_path);
  sys::Call(SYS_rename, trace.path(), scratch.trace_path.c_str());
}

uint32_t SummaryCauseFor(disk::Room room) {
  namespace cause = field::SummaryCause;
  if (GetSettings().summary) return cause::kRequested;
  return room == disk::Room::kOverTheLimit ? cause::kSizeLimit : cause::kLittleDiskSpace;
}

void AnnounceSummary(disk::Room room) {
  const bool is_over_the_limit = room == disk::Room::kOverTheLimit;
  if ((is_over_the_limit && !disk::PassedTheLimit()) || summary_said.exchange(true)) return;
  const sys::SignalBlock no_signals;
  standard_error::Say(
      is_over_the_limit
          ? "truepeak: the recording has reached --max-size, and carries on as a summary.\n"
          : "truepeak: little disk space is left, so the recording carries on as a summary.\n");
}

bool IsWanted() {
  if (&truepeak_never_record != nullptr) return false;
  if (last_started_pid == 0 && !opened_late &&
      FindVariable(environ, "TRUEPEAK_OUTPUT") == nullptr && GetSettings().output.empty()) {
    standard_error::Say(
        "truepeak: nothing is recorded, because TRUEPEAK_OUTPUT does not name a folder.\n");
  }
  return !GetSettings().output.empty();
}

void ForgetParent() {
  trace.Close();
  buffers.Forget();
  streams.Reset();
  tail.Forget();
  file_users.Forget();
  ResetScratchStacks();
  accounting::RestartInChild();
  ram::ForgetParent();
}

void OpenTrace(pid_t forked_from, ClockPair start) {
  if (forked_from == 0) {
    if (const int error = run_folder::Prepare(); error < 0) return Fail("create its folder", error);
  }
  pid_namespace::Update(/*forked=*/forked_from != 0);
  const disk::Room room = disk::Start();
  if (room == disk::Room::kNone) {
    OnScratchStack(LeaveUnrecordedMarker);
    return Fail("create its trace", -ENOSPC);
  }
  if (GetSettings().summary || room != disk::Room::kEnough) {
    accounting::StartAsSummary(SummaryCauseFor(room), start.ticks);
  }
  const ProcessIdentity identity{
      .pid = state.pid,
      .forked_from = forked_from,
      .sequence = 0,
      .trace_id = ClockNs(CLOCK_REALTIME) ^ static_cast<uint64_t>(state.pid) << 40,
      .start = start};
  if (!OnScratchStack([&](ScratchStack& scratch) { CreateFiles(identity, scratch); })) {
    Fail("get memory", -ENOMEM);
  }
}

void BeginRecording(pid_t forked_from) {
  const ClockPair start = ReadClocks();
  state.summary_from = UINT64_MAX;
  state.turns.Suspend();
  began_by_fork = forked_from != 0;
  has_files = !GetSettings().output.empty();
  if (has_files) OpenTrace(forked_from, start);
  if (state.phase == Phase::kOver) return;
  StartSampler(start);
  state.generation = next_generation++;
  state.phase = Phase::kRecording;
}

// Runs once in each process.
void Start() {
  const InternalScope internal;
  if (last_started_pid == 0) standard_error::Remember();
  const bool wanted = IsWanted();
  const pid_t forked_from = last_started_pid;
  last_started_pid = state.pid = sys::Pid();
  state.first_generation = next_generation;
  // After a late opening, this process or a child of it may start to record at any time.
  if (wanted || opened_late) {
    if (forked_from == 0) {
      ZeroInChildren(&state, sizeof state);
      ChooseClock();
    } else {
      ForgetParent();
    }
  }
  if (wanted) {
    BeginRecording(forked_from);
  } else {
    EndRecording();
  }
}

// Moves a stream that the caller holds to the recording of `use`.
bool Join(Stream& stream, const FileUse& use) {
  const uint32_t earlier = stream.generation;
  if (earlier == use.generation) return true;
  if (earlier != 0 && !streams.Renew(stream, buffers)) return false;
  stream.generation = use.generation;
  return true;
}

}  // namespace

void Fail(std::string_view action, int error) {
  FixedString<128> reason;
  reason << "the recorder stopped: cannot " << action << ": " << sys::ErrorText(-error);
  buffers.NoteLoss(reason.view());
  EndRecording();
  if ((error == -ENOENT && GetSettings().is_temporary) || failure_said.exchange(true)) return;
  static constinit FixedString<4500> line;
  line.Clear() << "truepeak: " << reason.view() << " (pid " << state.pid << ", folder "
               << GetSettings().output.view() << "). The program carries on.\n";
  standard_error::Say(line.view());
}

bool EnsureStarted() {
  if (state.phase == Phase::kUnstarted) {
    const sys::SignalBlock no_signals;
    Phase expected = Phase::kUnstarted;
    if (state.phase.compare_exchange_strong(expected, Phase::kStarting)) Start();
  }
  while (state.phase == Phase::kStarting) sys::Pause();
  return state.phase == Phase::kRecording;
}

bool StartLate(bool without_driver) {
  const sys::SignalBlock no_signals;
  const InternalScope internal;
  if (EnsureStarted() || !file_users.WaitForNone()) return false;
  state.phase = Phase::kStartingLate;
  state.started_late = true;
  state.without_driver = without_driver;
  failure_said = summary_said = false;
  standard_error::Remember();
  accounting::Restart();
  BeginRecording(/*forked_from=*/0);
  return state.phase == Phase::kRecording;
}

void Stop(const Ending& ending) {
  const sys::SignalBlock no_signals;
  if (EnsureStarted()) Finish(ending);
  state.summary_from = UINT64_MAX;
  accounting::Restart();
  // Each use is a few system calls, but a network file system can take long over one.
  constexpr uint64_t kPatienceNs = 30'000'000'000;
  if (!file_users.WaitForNone(kPatienceNs)) return;
  trace.Close();
  buffers.Close();
  tail.Forget();
}

void SealPreviousProgram() {
  if (own_sequence == 0) return;
  OnScratchStack(
      [](ScratchStack& scratch) { run_folder::Seal(state.pid, own_sequence - 1, {}, scratch); });
}

void RestartInChild() {
  if (!children_start_afresh) {
    state.generation = 0;
    state.next_sample_ticks = 0;
    state.started_late = state.without_driver = false;
    state.phase = Phase::kUnstarted;
  }
  EnsureStarted();
}

bool IsRecordingThisProcess() {
  return state.phase == Phase::kRecording && state.pid == sys::Pid();
}

Stream* TakeStream() {
  if (!EnsureStarted()) return nullptr;
  const FileUse use;
  if (use.generation == 0) return nullptr;
  Stream* stream = streams.Take(buffers);
  if (stream != nullptr && Join(*stream, use)) return stream;
  Fail("make a buffer for a thread", -ENOMEM);
  return nullptr;
}

bool Renew(Stream& stream) {
  const FileUse use;
  return use.generation != 0 && Join(stream, use);
}

std::span<const Stream> Streams() { return streams.all(); }

bool Flush(Stream& stream) {
  const FileUse use;
  if (stream.generation != use.generation) return false;
  bool flushed = false;
  const bool ran = OnScratchStack([&](ScratchStack& scratch) {
    if (state.phase != Phase::kRecording || stream.flushing.exchange(true)) return;
    flushed = WriteSlot(stream, scratch).has_value();
    if (flushed) stream.slot.load()->Clear();
    stream.flushing = false;
  });
  if (!ran) Fail("get memory", -ENOMEM);
  if (flushed && has_files && disk::Latest() != disk::Room::kEnough && !HasSummary()) {
    const disk::Room room = disk::Latest();
    accounting::BeginSummary(SummaryCauseFor(room));
    AnnounceSummary(room);
  }
  return flushed;
}

Stream* HandOver(Stream& full) {
  // What the wrapper writes is claimed a few chunks late, which would overshoot a small limit.
  constexpr uint64_t kLeastLimitBytes = 64 << 20;
  if (GetSettings().max_size_bytes < kLeastLimitBytes) return nullptr;
  const FileUse use;
  // Flush() deals with a lack of room.
  if (full.generation != use.generation || disk::Latest() != disk::Room::kEnough) return nullptr;
  return offers::Exchange(full, streams, buffers);
}

void WriteSummary(uint64_t first_record, std::span<const Record> records, ScratchStack& scratch) {
  while (!records.empty() && state.phase == Phase::kRecording) {
    const std::span<const Record> part = WholeRecords(records, Slot::kCapacity);
    Append(scratch.encoder.ChunkFrame(kSummaryStream, first_record, RecordList(part)));
    first_record += part.size();
    records = records.subspan(part.size());
  }
}

SummaryTail& Tail() { return tail; }

void Finish(const Ending& ending) {
  const uint64_t summary_records = HasSummary() ? accounting::CloseSummary() : 0;
  // If anything here fails, the buffers file stays and readers lose nothing.
  OnScratchStack([&](ScratchStack& scratch) {
    const uint32_t generation = state.generation;
    if (!EndRecording() || !has_files) return;
    offers::Withdraw(streams, buffers);
    const std::span<Stream> all = streams.all();
    for (size_t i = 0; i < all.size(); ++i) {
      scratch.record_counts[i] = 0;
      if (all[i].generation != generation) continue;
      while (all[i].flushing.exchange(true)) sys::Pause();
      const std::optional<uint64_t> count = WriteSlot(all[i], scratch);
      if (!count) return;
      scratch.record_counts[i] = *count;
    }
    Ending end = ending;
    std::optional<LimitsReading> limits;
    if (!began_by_fork) end.limits = limits.emplace().message();
    if (Append(scratch.encoder.EndFrame(end, {scratch.record_counts, all.size()}, "",
                                        summary_records))) {
      buffers.Remove();
    }
  });
  // Later processes start in summary mode silently, so the one that passed the limit must say so.
  if (disk::PassedTheLimit()) AnnounceSummary(disk::Room::kOverTheLimit);
}

}  // namespace truepeak::recorder
