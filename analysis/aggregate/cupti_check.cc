#include "analysis/aggregate/cupti_check.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"

namespace truepeak {
namespace {

void Add(Tally& tally, uint64_t size_bytes) {
  ++tally.count;
  tally.bytes += size_bytes;
}

template <typename Blocks>
bool TakeOne(Blocks& blocks, const typename Blocks::key_type& block) {
  const auto found = blocks.lower_bound(block);
  if (found == blocks.upper_bound(block)) return false;
  blocks.erase(found);
  return true;
}

std::string InWords(const Tally& tally) {
  return absl::StrCat(tally.count, tally.count == 1 ? " allocation" : " allocations", " (",
                      tally.bytes, " bytes)");
}

std::string Disagreement(const CuptiComparison& comparison) {
  std::string text =
      absl::StrCat("CUPTI saw ", InWords(comparison.only_cupti), " that the hooks did not");
  if (comparison.only_hooks) {
    absl::StrAppend(&text, ", and the hooks ", InWords(*comparison.only_hooks),
                    " that CUPTI did not");
  }
  return text +
         ", so cudaN.driver and cudaN.used are approximate. `truepeak doctor` looks for "
         "libraries that go round the hooks";
}

}  // namespace

void CuptiCheck::Apply(const trace::Event& event) {
  if (event.has_cupti_progress()) Progress(event.cupti_progress().stage());
  if (!started_) return;
  // NVIDIA does not say whether, or at which address, CUPTI reports graphs and virtual memory.
  switch (event.kind_case()) {
    case trace::Event::kCuptiMemory:
      return FromCupti(event.cupti_memory());
    case trace::Event::kCudaAllocate:
      return FromHooks(event.cuda_allocate());
    case trace::Event::kCudaCreate:
      ++optional_[event.cuda_create().size_bytes()];
      return;
    case trace::Event::kGraphBegin:
      graphs_.erase(event.graph_begin().graph());
      return;
    case trace::Event::kGraphNode:
      if (const trace::GraphNode& node = event.graph_node(); !node.frees()) {
        graphs_[node.graph()].push_back(node.size_bytes());
      }
      return;
    case trace::Event::kGraphLaunch:
      if (const auto graph = graphs_.find(event.graph_launch().graph()); graph != graphs_.end()) {
        for (const uint64_t size_bytes : graph->second) ++optional_[size_bytes];
      }
      return;
    default:
      return;
  }
}

void CuptiCheck::Finish(ProcessReport& process, std::vector<Warning>& warnings) const {
  if (!started_) return;
  const uint32_t pid = process.info.pid();
  CuptiComparison& comparison = process.cupti.emplace();
  comparison.agreed = agreed_;
  comparison.only_cupti = OnlyCupti();

  const auto incomplete = [&](const char* cause) {
    warnings.push_back(
        {"cupti_unavailable", pid,
         absl::StrCat("static memory is not measured, and CUPTI's count is partial: ", cause)});
  };
  if (process.summary && !finished_) {
    incomplete("the recording became a summary, which has no place for its records");
  } else if (dropped_) {
    incomplete("it dropped records. Record again with more free host memory");
  } else if (!finished_) {
    if (process.end.kind != ProcessEnd::kRunning) {
      incomplete("the process ended without its exit handlers, which fetch the last records");
    }
  } else if (FellSilent()) {
    incomplete(
        "its records stopped coming, as they do when another client takes it over. Run "
        "without torch.profiler");
  } else {
    comparison.only_hooks.emplace();
    for (const auto& [block, record_count] : only_hooks_) Add(*comparison.only_hooks, block.second);
    for (auto& [ordinal, device] : process.devices) device.static_bytes = 0;
    for (const auto& [ordinal, memory] : static_memory_) {
      process.devices[ordinal].static_bytes = memory.peak_bytes;
    }
  }
  if (comparison.only_cupti.count > 0 || comparison.only_hooks.value_or(Tally{}).count > 0) {
    warnings.push_back({"cupti_disagrees", pid, Disagreement(comparison)});
  }
}

void CuptiCheck::Progress(trace::CuptiStage stage) {
  started_ |= stage == trace::CUPTI_STARTED;
  finishing_ |= stage == trace::CUPTI_FINISHING;
  finished_ |= stage == trace::CUPTI_FINISHED;
  dropped_ |= stage == trace::CUPTI_DROPPED;
}

void CuptiCheck::FromHooks(const trace::CudaAllocate& allocation) {
  if (allocation.memory() == trace::PINNED || allocation.array()) return;
  const Block block = {allocation.address(), allocation.size_bytes()};
  if (TakeOne(only_cupti_, block)) {
    Add(agreed_, block.second);
  } else if (finishing_) {
    ++optional_[block.second];
  } else {
    only_hooks_.emplace(block, record_count_);
  }
}

void CuptiCheck::FromCupti(const trace::CuptiMemory& record) {
  ++record_count_;
  const Block block = {record.address(), record.size_bytes()};
  if (record.is_static()) {
    StaticMemory& memory = static_memory_[record.ordinal()];
    memory.bytes += record.released() ? -block.second : block.second;
    memory.peak_bytes = std::max(memory.peak_bytes, memory.bytes);
  } else if (TakeOne(only_hooks_, block)) {
    Add(agreed_, block.second);
  } else {
    only_cupti_.insert(block);
  }
}

Tally CuptiCheck::OnlyCupti() const {
  Tally tally;
  std::map<uint64_t, uint64_t> optional = optional_;
  for (const auto& [address, size_bytes] : only_cupti_) {
    if (uint64_t& count = optional[size_bytes]; count > 0) {
      --count;
    } else {
      Add(tally, size_bytes);
    }
  }
  return tally;
}

// Whether CUPTI sent no record at all after some allocation that only the hooks saw.
bool CuptiCheck::FellSilent() const {
  return std::ranges::any_of(only_hooks_,
                             [&](auto& entry) { return entry.second == record_count_; });
}

}  // namespace truepeak
