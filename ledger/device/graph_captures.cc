#include "ledger/device/graph_captures.h"

#include <algorithm>
#include <utility>

namespace truepeak {

void CaptureLog::Allocate(const CapturedChange& allocation) {
  if (allocation.size_bytes == 0) return;
  if (live_.contains(allocation.address)) Free(allocation.address, /*pending=*/false);
  live_[allocation.address] = entries_.size();
  entries_.push_back({allocation});
  entries_.back().change.is_output = true;
}

void CaptureLog::Free(uint64_t address, bool pending) {
  const auto own = live_.find(address);
  if (own == live_.end()) {
    if (!pending && freed_others_.insert(address).second)
      entries_.push_back({{.address = address}});
    return;
  }
  Entry& allocation = entries_[own->second];
  allocation.is_pending = pending;
  if (pending) return;
  allocation.change.is_output = false;
  allocation.partner = entries_.size();
  entries_.push_back({{.address = address}, own->second});
  live_.erase(own);
}

void CaptureLog::SetRole(uint64_t address, Role role) {
  if (const auto own = live_.find(address); own != live_.end())
    entries_[own->second].change.role = role;
}

CapturedChanges CaptureLog::Finish() && {
  for (size_t i = 0; i < entries_.size(); ++i) {
    if (entries_[i].is_pending) Free(entries_[i].change.address, /*pending=*/false);
  }
  // Outputs that the program keeps are live all through a replay, and so cannot move its peak.
  MarkPossiblePeaks(/*counting_outputs=*/false);
  MarkPossiblePeaks(/*counting_outputs=*/true);
  size_t next_peak = SIZE_MAX;
  for (size_t i = entries_.size(); i-- > 0;) {
    Entry& entry = entries_[i];
    if (entry.may_be_the_peak) next_peak = i;
    if (entry.change.size_bytes != 0 && entry.partner < next_peak) {
      entry.is_kept = entries_[entry.partner].is_kept = false;
    }
  }
  CapturedChanges changes;
  for (const Entry& entry : entries_) {
    if (entry.is_kept) changes.push_back(entry.change);
  }
  return changes;
}

// A free of an older block only lowers all later levels, by an amount that is not known here. So
// the peak is at the capture's highest point before one of those frees, or else at its highest of
// all.
void CaptureLog::MarkPossiblePeaks(bool counting_outputs) {
  int64_t bytes = 0, highest_bytes = 0;
  Entry* highest = nullptr;
  for (Entry& entry : entries_) {
    if (entry.change.size_bytes != 0) {
      if (counting_outputs || !entry.change.is_output) bytes += entry.change.size_bytes;
      if (bytes > highest_bytes) highest = &entry;
      highest_bytes = std::max(highest_bytes, bytes);
    } else if (entry.partner != SIZE_MAX) {
      bytes -= entries_[entry.partner].change.size_bytes;
    } else if (highest != nullptr) {
      highest->may_be_the_peak = true;
    }
  }
  if (highest != nullptr) highest->may_be_the_peak = true;
}

void GraphCaptures::Begin(const trace::CaptureBegin& begin, std::vector<uint64_t> live_before) {
  open_.erase(begin.stream());
  const auto outer = std::ranges::find_if(open_, [&](const auto& other) {
    return begin.graph() != 0 && other.second.thread == begin.thread();
  });
  auto log = outer != open_.end() ? outer->second.log : std::make_shared<CaptureLog>();
  open_[begin.stream()] = {begin.capture(), begin.thread(), begin.graph(), std::move(log),
                           std::move(live_before)};
}

void GraphCaptures::End(const trace::CaptureEnd& end) {
  auto ended = open_.extract(end.stream());
  if (!ended || ended.mapped().log.use_count() > 1) return;
  const uint64_t graph = end.graph() != 0 ? end.graph() : ended.mapped().graph;
  CapturedChanges changes = std::move(*ended.mapped().log).Finish();
  if (graph == 0 || changes.empty()) return;
  const auto capture =
      std::make_shared<Capture>(Capture{std::move(changes), std::move(ended.mapped().live_before)});
  for (size_t i = 0; i < capture->changes.size(); ++i) {
    if (capture->changes[i].is_output) outputs_[capture->changes[i].address] = {capture, i};
  }
  graphs_[graph][ended_count_++] = capture;
}

void GraphCaptures::Allocate(uint64_t capture, const CapturedChange& allocation) {
  for (auto& [stream, open] : open_) {
    if (open.id == capture) return open.log->Allocate(allocation);
  }
}

void GraphCaptures::Free(uint64_t address, bool pending) {
  for (auto& [stream, open] : open_) open.log->Free(address, pending);
  const auto output = open_.empty() ? outputs_.end() : outputs_.find(address);
  if (output == outputs_.end()) return;
  const std::shared_ptr<Capture> capture = output->second.capture.lock();
  const bool was_live_before = std::ranges::any_of(open_, [&](const auto& open) {
    return std::ranges::binary_search(open.second.live_before, address);
  });
  if (capture != nullptr && was_live_before)
    capture->changes[output->second.index].is_consumed = true;
}

void GraphCaptures::SetRole(uint64_t address, Role role) {
  for (auto& [stream, open] : open_) open.log->SetRole(address, role);
}

void GraphCaptures::Copy(uint64_t graph, uint64_t source) {
  const OfGraph* captures = Of(source);
  if (captures != nullptr && graph != source) {
    graphs_[graph].insert(captures->begin(), captures->end());
  }
}

const GraphCaptures::OfGraph* GraphCaptures::Of(uint64_t graph) const {
  const auto found = graphs_.find(graph);
  return found != graphs_.end() ? &found->second : nullptr;
}

}  // namespace truepeak
