#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "ledger/model/role.h"
#include "ledger/model/stack_id.h"
#include "ledger/platform.h"

namespace truepeak {

// A pool's block was allocated or freed while a stream was being captured.
struct CapturedChange {
  uint64_t address = 0;
  // 0 for a free, which needs no more than its address.
  int64_t size_bytes = 0;
  uint64_t pool = 0;
  uint32_t ordinal = 0;
  StackId stack = kNoStack;
  // The block was still live when the capture ended: it is an output of the graph.
  bool is_output = false;
  Role role = Role::kUnknown;
  // A later capture frees this output, as a backward graph frees a forward graph's activations.
  bool is_consumed = false;
};

using CapturedChanges = std::vector<CapturedChange>;

struct Capture {
  CapturedChanges changes;
  // The addresses, in order, of the blocks in graphs' memory that were live when it began.
  std::vector<uint64_t> live_before;
};

// Notes what the pools do during one capture, and shortens that to what a replay needs: the
// outputs, and the blocks that are live where the replay can peak. A graph of 100 layers then costs
// each replay the temporaries of one layer.
//
//   captured    the capture's own bytes
//   allocate A  5
//   free A      0                         A is left out: its 5 can never be the peak
//   allocate B  8                         a possible peak
//   free X      8                         X is from before the capture, and may be large
//   allocate C  9                         the peak, unless X was large
//   free B      1                         C is an output
class CaptureLog {
 public:
  void Allocate(const CapturedChange& allocation);
  // A `pending` block is in use until it is freed again, or else until the graph has run.
  void Free(uint64_t address, bool pending);
  void SetRole(uint64_t address, Role role);

  CapturedChanges Finish() &&;

 private:
  struct Entry {
    CapturedChange change;
    // The index of an allocation's free, or of a free's allocation. SIZE_MAX if the log has none.
    size_t partner = SIZE_MAX;
    bool is_pending = false;
    bool is_kept = true;
    bool may_be_the_peak = false;
  };

  void MarkPossiblePeaks(bool counting_outputs);

  std::vector<Entry> entries_;
  // The index of each of the capture's own blocks that is live, by address.
  HashMap<uint64_t, size_t> live_;
  // Other blocks' addresses that have been freed. Only the first free of each is logged.
  std::set<uint64_t> freed_others_;
};

// Follows each capture's changes into its graph, and on into that graph's copies and executables.
class GraphCaptures {
 public:
  // In the order in which the captures ended.
  using OfGraph = std::map<uint64_t, std::shared_ptr<const Capture>>;

  void Begin(const trace::CaptureBegin& begin, std::vector<uint64_t> live_before);
  void End(const trace::CaptureEnd& end);
  void Allocate(uint64_t capture, const CapturedChange& allocation);
  // Any thread may free a captured block, so a free goes to every capture that is open.
  void Free(uint64_t address, bool pending);
  void SetRole(uint64_t address, Role role);

  void Copy(uint64_t graph, uint64_t source);
  void Forget(uint64_t graph) { graphs_.erase(graph); }
  // Null if no pool had a block in the graph's work.
  const OfGraph* Of(uint64_t graph) const;

 private:
  struct OpenCapture {
    uint64_t id;
    uint64_t thread;
    uint64_t graph;
    // The capture of a conditional node's body has the log of the capture around it.
    std::shared_ptr<CaptureLog> log;
    std::vector<uint64_t> live_before;
  };
  struct Output {
    std::weak_ptr<Capture> capture;
    size_t index;
  };

  // By stream.
  std::map<uint64_t, OpenCapture> open_;
  std::map<uint64_t, OfGraph> graphs_;
  // The latest output of any capture at each address.
  HashMap<uint64_t, Output> outputs_;
  uint64_t ended_count_ = 0;
};

}  // namespace truepeak
