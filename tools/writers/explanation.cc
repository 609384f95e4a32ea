#include "tools/writers/explanation.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tools/writers/answer.h"
#include "tools/writers/spread.h"

namespace truepeak {
namespace {

std::string SourceOf(const StackFrame* frame) {
  constexpr size_t kMaxSourceBytes = 72;
  return frame != nullptr ? Shorten(frame->source, kMaxSourceBytes) : "";
}

// A line about the memory that pools had cached but could not use for the request, or "".
std::string Cached(const OutOfMemory& failure, Unit unit) {
  const Snapshot& snapshot = failure.snapshot;
  const std::optional<int64_t> cached = snapshot.CachedBytes();
  if (!cached) return "";
  std::string line =
      absl::StrCat("pools had reserved ", FormatSize(*snapshot.OnDevice(kReserved), unit),
                   ", of which ", FormatSize(*cached, unit), " was cached");
  if (*cached != 0 && snapshot.largest_gap_bytes) {
    absl::StrAppend(&line, ", in pieces of up to ", FormatSize(*snapshot.largest_gap_bytes, unit));
  }
  if (snapshot.graph_bytes != 0) {
    absl::StrAppend(&line, ", and ", FormatSize(snapshot.graph_bytes, unit),
                    " was set aside for replaying CUDA graphs");
  }
  return line;
}

std::string Card(const OutOfMemory& failure, Unit unit) {
  const Snapshot& snapshot = failure.snapshot;
  const std::optional<int64_t> owned = snapshot.OnDevice(kDriver);
  if (!owned) return "";
  std::string line = absl::StrCat("the process had ", FormatSize(*owned, unit), " from the driver");
  const auto device = failure.process->devices.find(OrdinalOf(snapshot.series));
  if (device != failure.process->devices.end() && device->second.total_bytes) {
    absl::StrAppend(&line, ", on a card of ",
                    FormatSize(static_cast<int64_t>(*device->second.total_bytes), unit));
  }
  return line;
}

std::string OtherSeries(const OutOfMemory& failure, Unit unit) {
  std::vector<std::string> parts;
  for (const auto& [series, bytes] : failure.snapshot.levels) {
    const bool is_beside = series != failure.snapshot.series && series != kHostTensors && bytes > 0;
    if (is_beside && (!IsOnDevice(series) || IsOnDevice(series, kUsed))) {
      parts.push_back(SizeOfSeries(*failure.process, series, bytes, unit));
    }
  }
  return parts.empty() ? "" : "it also had " + absl::StrJoin(parts, ", ");
}

std::string WhatHappened(const Report& report, const OutOfMemory& failure, Unit unit) {
  const std::string where = Where(report, *failure.process, failure.step);
  if (failure.request != nullptr) {
    const std::string request = RequestText(*failure.request, unit);
    if (failure.request->outcome == FailedAllocation::kRetried) {
      return absl::StrCat("memory was tight: ", request, " succeeded only on a retry", where);
    }
    return absl::StrCat("out of memory: ", request, " failed", where,
                        failure.carried_on ? ", and the program carried on" : "");
  }
  return failure.process->end.kind == ProcessEnd::kSignal
             ? absl::StrCat("killed by SIGKILL", where, ", which is what the OOM killer sends")
             : absl::StrCat("the process vanished", where,
                            ", as it does when the OOM killer ends a whole job");
}

Document WithHolders(Lines answer, const std::vector<Holder>& holders, const HolderStyle& style) {
  if (holders.empty()) return {std::move(answer)};
  double total_bytes = 0;
  for (const Holder& holder : holders) total_bytes += static_cast<double>(holder.bytes);
  Table table{"rrrll", {{"live", "share", "blocks", "held by", ""}}};
  for (const Holder& holder : TopHolders(holders, style.max_rows)) {
    const double share = 100 * static_cast<double>(holder.bytes) / total_bytes;
    AddHolderRows({FormatSize(holder.bytes, style.unit), absl::StrFormat("%.1f%%", share),
                   BlockCount(holder)},
                  holder, table);
  }
  return {std::move(answer), std::move(table)};
}

}  // namespace

void AddHolderRows(std::vector<std::string> cells, const Holder& holder, Table& table) {
  const auto add = [&](const std::string& label, const StackFrame* frame) {
    std::vector<std::string>& row = table.rows.emplace_back(cells);
    row.push_back(label);
    row.push_back(SourceOf(frame));
    std::ranges::fill(cells, "");
  };
  if (holder.frames.empty()) add(holder.label, holder.cause.place);
  std::for_each(holder.frames.rbegin(), holder.frames.rend(), [&](const StackFrame* frame) {
    add(absl::StrCat(frame == holder.frames.back() ? "" : "  ", frame->Title()), frame);
  });
}

std::string BlockCount(const Holder& holder) {
  return holder.count > 0 ? absl::StrCat(holder.count) : "-";
}

std::vector<Holder> TopHolders(const std::vector<Holder>& holders, size_t max_rows) {
  if (holders.empty() || holders.size() - 1 <= max_rows) return holders;
  std::vector<Holder> top(holders.begin(), holders.begin() + max_rows);
  Holder& rest = top.emplace_back();
  rest.label = Count(holders.size() - max_rows, "more holder");
  for (const Holder& holder : std::span(holders).subspan(max_rows)) {
    rest.bytes += holder.bytes;
    rest.count += holder.count;
  }
  return top;
}

Document ExplainPeak(const Report& report, const PeakLocation& peak,
                     const std::optional<Spread>& spread, const std::vector<Holder>& holders,
                     const HolderStyle& style) {
  const std::string size = SizeOfSeries(*peak.process, peak.series, peak.figures.peak, style.unit);
  return WithHolders(Remarked(report, size + " was live at the peak" + Where(report, peak),
                              {spread ? SpreadLine(report, *spread, style.unit) : ""}),
                     holders, style);
}

std::vector<std::string> FactsOf(const Report& report, const OutOfMemory& failure,
                                 const Holder& asker, Unit unit) {
  const Snapshot& snapshot = failure.snapshot;
  const std::string source = SourceOf(asker.cause.place);
  std::vector<std::string> facts = {
      WhatHappened(report, failure, unit),
      asker.label.empty()
          ? ""
          : absl::StrCat("asked for by ", asker.label, source.empty() ? "" : ":  ", source),
      SizeOfSeries(*failure.process, snapshot.series, snapshot.bytes, unit) + " was live",
      Cached(failure, unit),
      failure.IsFragmentation()
          ? "fragmentation: enough was cached for the request, but not in one piece"
          : "",
      Card(failure, unit),
      failure.request == nullptr ? OtherSeries(failure, unit) : "",
  };
  std::erase(facts, "");
  return facts;
}

Lines AccountOf(const Report& report, const OutOfMemory& failure, const Holder& asker, Unit unit) {
  const std::vector<std::string> facts = FactsOf(report, failure, asker, unit);
  return Remarked(report, facts.front(), {facts.begin() + 1, facts.end()});
}

Document ExplainOutOfMemory(const Report& report, const OutOfMemory& failure, const Holder& asker,
                            const std::vector<Holder>& holders, const HolderStyle& style) {
  return WithHolders(AccountOf(report, failure, asker, style.unit), holders, style);
}

}  // namespace truepeak
