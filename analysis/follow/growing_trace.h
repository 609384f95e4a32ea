#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "analysis/read/frame_reader.h"
#include "analysis/read/limits.h"
#include "analysis/read/trace_file.h"
#include "proto/chunk_encoder.h"

namespace truepeak {

// Whether a process ran, or runs, on this machine since its last boot, and so has our clock.
bool SharesOurClock(const trace::Process& process);

// Whether its pid is in use here.
bool MayBeAlive(const trace::Process& process);

// Finds the records that a process has added to its trace and its open buffers. It keeps no
// descriptor, and nothing about the records that it has handed out.
class GrowingTrace {
 public:
  enum class State {
    // It has no end, and its buffers cannot be read: events of any age may be missing.
    kOutOfReach,
    kRunning,
    // It has no more events. Whoever seals the trace may yet say how it ended.
    kOver,
  };

  // Records of one stream. A slot's records are seen bit by bit, and then again as one chunk.
  struct Piece {
    uint32_t stream = 0;
    // The first record of the chunk that they are, or will be, part of.
    uint64_t chunk_start = 0;
    ChunkLocation location;
  };

  // The end of a running process's summary. It follows the pieces, and is never one of them.
  struct Tail {
    std::vector<ChunkLocation> pages;
    // It has only been added to for as long as this stays the same.
    uint64_t rewrite_count = 0;
  };

  GrowingTrace(std::filesystem::path path, trace::Process process);

  // Appends the new pieces, each stream's in order. False if time ran out before it had them all.
  bool Poll(uint64_t deadline_ns, std::vector<Piece>& pieces);

  State state() const { return state_; }
  // While it runs: all that it had written by this time has been handed out.
  uint64_t complete_at_ns() const { return complete_at_ns_; }
  const Tail& tail() const { return tail_; }
  // It lists no chunks.
  const TraceFile& file() const { return file_; }

  // Keeps the first warning of each code.
  void Warn(Warning warning);

 private:
  struct Stream {
    uint64_t chunk_start = 0;
    uint64_t end_record = 0;
  };

  bool Scan(uint64_t deadline_ns, std::vector<Piece>& pieces);
  void PollBuffers(std::vector<Piece>& pieces);
  // False, and the trace is over, unless `limits_` gave OK.
  bool MayGoOn(const absl::Status& admission);
  bool TakeFrame(const Frame& frame, std::vector<Piece>& pieces);
  // Nothing if the file cannot be read; else whether the process is running.
  std::optional<bool> CopyBuffers(std::vector<Piece>& copies);
  void Accept(Piece piece, std::vector<Piece>& pieces);
  void CopyTail(int fd, const BuffersHeader& header, Slot& slot, ChunkEncoder& encoder);
  void HoldBack(ChunkLocation chunk);
  void ReleaseSummary(std::vector<Piece>& pieces);
  void NoteEnd();
  void NoteLackOfBuffers();
  Stream& StreamAt(uint32_t stream);
  void Lose(WarningCode code, const std::string& cause);

  TraceFile file_;
  State state_ = State::kOutOfReach;
  uint64_t complete_at_ns_ = 0;
  uint64_t offset_ = 0;
  ScanLimits limits_;
  // Nobody is left to finish a frame that is cut short.
  bool writer_is_gone_ = false;
  std::vector<Stream> streams_;
  Stream summary_;
  // Chunks of the summary that a later one may yet replace.
  std::deque<ChunkLocation> held_back_;
  Tail tail_;
  std::optional<uint64_t> tail_version_;
};

}  // namespace truepeak
