#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/explain/cause.h"
#include "analysis/replay/snapshots.h"
#include "analysis/symbols/definitions.h"
#include "analysis/symbols/symbols.h"

namespace truepeak {

enum class Grouping { kLine, kLayer, kStack, kScope };

// Live blocks that have the same cause.
struct Holder {
  // One line for people. No two holders of a snapshot have the same cause, but two files of the
  // same name can give the same label.
  std::string label;
  int64_t bytes = 0;
  int64_t count = 0;
  // The blocks that have no stack.
  bool stackless = false;
  // Only what the grouping tells apart.
  Cause cause;
  // Only by stack: outermost first.
  std::vector<const StackFrame*> frames;
};

// Puts one process's memory down to its causes. Frames live as long as it does.
class Attribution {
 public:
  // `file` and `symbols` must outlive it. Without `library_frames`, they fold away.
  Attribution(const TraceFile& file, Symbols& symbols, bool library_frames = false);
  Attribution(const Attribution&) = delete;
  Attribution& operator=(const Attribution&) = delete;

  // Largest first. They add up to the snapshot's bytes.
  std::vector<Holder> Group(const Snapshot& snapshot, Grouping grouping);

  // The same in no order, and with no repeated layers joined, so that snapshots can be compared.
  std::vector<Holder> GroupEachLayer(const Snapshot& snapshot, Grouping grouping);

  // For one stack, with no bytes.
  Holder Describe(StackId stack, Grouping grouping);

  // Outermost first, and never empty: blocks without a stack get one frame that says what they are.
  std::vector<const StackFrame*> AllFrames(StackId stack);

  // The same, less the library frames that fold away.
  std::vector<const StackFrame*> ShownFrames(StackId stack);

 private:
  Holder DescribeAnew(StackId stack, Grouping grouping);
  const std::vector<StackFrame>& FramesOfCall(uint32_t id);

  const TraceFile& file_;
  // Read when the first stack is asked for.
  std::optional<Definitions> definitions_;
  Symbols& symbols_;
  bool library_frames_;
  bool has_stacks_;
  bool runs_own_command_;
  StackFrame stackless_;
  StackFrame cuda_pools_;
  StackFrame not_kept_;
  // By call. One has several where functions were inlined.
  std::map<uint32_t, std::vector<StackFrame>> frames_;
  // By line, which is asked again for each snapshot.
  std::map<StackId, Holder> lines_;
};

// What tells holders apart, in any snapshot of their process.
std::string KeyOf(const Holder& holder);

}  // namespace truepeak
