#include "tools/html/page_data.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "analysis/model/statistics.h"
#include "analysis/replay/details.h"
#include "tools/html/curve_data.h"
#include "tools/html/failure_data.h"
#include "tools/html/holder_data.h"
#include "tools/html/process_list.h"
#include "tools/html/stack_table.h"
#include "tools/html/step_data.h"
#include "tools/writers/scope_table.h"

namespace truepeak::html {
namespace {

// The page's room for steps, curves and holders. With all else, the file stays under 10 MB.
constexpr size_t kBudgetBytes = 8'000'000;
// The budget of each "minor" process, which is neither a main process nor has the run's peak.
constexpr size_t kMinorBudgetBytes = 60'000;

// The series that get figures for each step, the headline series first.
std::vector<Series> StepSeries(const ProcessReport& process, bool every_series) {
  std::vector<Series> shown = HeadlineSeries(process);
  const auto show = [&](Series series) {
    if (std::ranges::count(shown, series) == 0) shown.push_back(series);
  };
  for (const auto& [name, phase] : process.growth)
    std::ranges::for_each(phase.GrowingSeries(), show);
  if (!every_series) return shown;
  for (const auto& [series, peak] : process.peaks) show(series);
  return shown;
}

std::vector<Series> CurveSeries(const ProcessReport& process, const std::vector<Series>& stepped) {
  std::vector<Series> shown;
  for (const auto& [series, peak] : process.peaks) {
    const bool telling = peak.bytes != 0 && !IsOnDevice(series, kFree);
    if (telling || std::ranges::count(stepped, series) != 0) shown.push_back(series);
  }
  return shown;
}

Json Describe(const ProcessReport& process, Series series) {
  const SeriesPeak& peak = process.peaks.at(series);
  return {{"name", SeriesName(series)},
          {"label", SeriesLabel(series, peak.accuracy)},
          {"sampled", IsSampled(series)},
          {"peak", peak.bytes}};
}

Json RowOf(const ProcessReport& process) {
  const std::vector<Series> headline = HeadlineSeries(process);
  return {{"label", PageText(ProcessLabel(process))},
          {"host", PageText(process.info.host(), 64)},
          {"rank",
           process.rank && process.role != ProcessRole::kLauncher ? Json(*process.rank) : Json()},
          {"role", RoleName(process.role)},
          {"stepCount", process.step_count()},
          {"end", EndLabel(process.end)},
          {"headline", headline.empty() ? Json() : Describe(process, headline.front())}};
}

Json LatestFailures(const ProcessReport& process) {
  constexpr size_t kMaxFailures = 50;
  std::deque<FailedAllocation> failed = process.failures;
  std::erase_if(failed, [](const auto& one) { return one.outcome != FailedAllocation::kFailed; });
  Json failures = Json::array();
  for (size_t i = Remainder(failed.size(), kMaxFailures); i < failed.size(); ++i) {
    const FailedAllocation& failure = failed[i];
    failures.push_back({{"series", SeriesName(failure.series)},
                        {"bytes", failure.size_bytes},
                        {"timeNs", failure.time_ns - process.info.start_ns()}});
  }
  return failures;
}

Json ScopesFor(const ProcessReport& process, const std::vector<Series>& shown,
               size_t budget_bytes) {
  constexpr size_t kRowBytes = 400;
  Json rows = Json::array();
  const size_t max_scopes = budget_bytes / kRowBytes / std::max<size_t>(shown.size(), 1);
  for (const ScopeRow& row : ScopeRows(process, shown, max_scopes)) {
    Json& cells = rows.emplace_back(Json{{"scope", PageText(row.scope)}, {"series", row.series}});
    if (row.current) cells["current"] = *row.current;
    if (!row.series.empty()) cells["peak"] = row.peak;
  }
  return rows;
}

Json CardSizes(const ProcessReport& process) {
  Json sizes = Json::object();
  for (const auto& [ordinal, device] : process.devices) {
    if (device.total_bytes) sizes["cuda" + std::to_string(ordinal)] = *device.total_bytes;
  }
  return sizes;
}

// The first series gets half of the budget, if there are others.
void AskForCompositions(const std::vector<Series>& series, Attribution& attribution,
                        size_t budget_bytes, CurveRequest& request) {
  for (const Series one : series) {
    if (IsSampled(one)) continue;
    const size_t sharers = one == series.front() ? 1 : series.size() - 1;
    request.with_composition[one] =
        TimelineSizeWithin(budget_bytes / std::min<size_t>(series.size(), 2) / sharers);
  }
  request.role_of_unlabelled = [&attribution](StackId stack, Series one) {
    return attribution.RoleOf({.stack = stack}, one, /*has_roles=*/true);
  };
}

// Writes a process's details. Steps get their share of the budget first, then a failure, curves,
// the holders at peaks, and the holders at other moments.
class DetailWriter {
 public:
  DetailWriter(Symbols& symbols, OutOfMemory* failure, bool every_series)
      : symbols_(symbols), failure_(failure), every_series_(every_series) {}

  Json Of(const ProcessReport& process, size_t budget_bytes) {
    std::vector<Series> stepped = StepSeries(process, every_series_);
    if (HasFailed(process) && std::ranges::count(stepped, failure_->moment.series) == 0) {
      stepped.push_back(failure_->moment.series);
    }
    const std::vector<Series> curved = CurveSeries(process, stepped);
    Json detail = {{"command", PageText(absl::StrJoin(process.info.argv(), " "), 1000)},
                   {"phases", PhasesFor(process, stepped, budget_bytes / 20)},
                   {"scopes", ScopesFor(process, stepped, budget_bytes / 20)},
                   {"trace", PageText(process.file->path.string())},
                   {"failures", LatestFailures(process)},
                   {"cards", CardSizes(process)},
                   {"hasStacks", process.info.stacks() != trace::NO_STACKS}};
    if (process.summary) {
      const uint64_t start_ns = process.info.start_ns();
      const bool is_all =
          process.summary->cause == trace::REQUESTED || process.summary->cause == trace::REDUCED;
      detail["summarySinceNs"] = is_all ? 0 : Remainder(process.summary->since_ns, start_ns);
    }
    for (const Series series : curved) detail["series"].push_back(Describe(process, series));
    for (const Series series : stepped) detail["stepped"].push_back(SeriesName(series));

    StepData steps = StepsFor(process, stepped, Remainder(budget_bytes, PageBytes(detail)) * 3 / 5);
    detail["steps"] = std::move(steps.json);
    AddReplayed(process, steps.kept, stepped, curved, Remainder(budget_bytes, PageBytes(detail)),
                detail);
    detail_bytes_ += PageBytes(detail);
    return detail;
  }

  size_t spent_bytes() const { return detail_bytes_ + table_.size_bytes(); }
  const StackTable& table() const { return table_; }

 private:
  bool HasFailed(const ProcessReport& process) const {
    return failure_ != nullptr && failure_->process->file == process.file;
  }

  // Adds all that needs a further replay of the process, from a single one.
  void AddReplayed(const ProcessReport& process, const std::vector<const Step*>& steps,
                   const std::vector<Series>& stepped, const std::vector<Series>& curved,
                   size_t budget_bytes, Json& detail) {
    const bool has_stacks = process.info.stacks() != trace::NO_STACKS;
    Attribution attribution(*process.file, symbols_);
    const std::vector<WantedPeak> peaks =
        RankPeaks(process, steps, stepped, has_stacks ? MostPeaksWithin(budget_bytes / 4) : 0);
    DetailRequest request{.curves = FinestCurves(process)};
    if (has_stacks) AskForCompositions(stepped, attribution, budget_bytes / 4, *request.curves);
    for (const WantedPeak& peak : peaks) {
      request.moments.push_back(Moment::PeakOf(*peak.interval, peak.series));
    }
    if (HasFailed(process)) request.moments.push_back(failure_->moment);
    Details replayed = ReplayDetails(process, request);

    HolderTable holders(attribution, table_);
    size_t limit_bytes = holders.size_bytes() + budget_bytes;
    const auto left_bytes = [&] { return Remainder(limit_bytes, holders.size_bytes()); };
    const auto spend = [&](Json json) {
      limit_bytes = Remainder(limit_bytes, PageBytes(json));
      return json;
    };
    if (HasFailed(process)) {
      failure_->snapshot = std::move(replayed.snapshots.back());
      detail["failure"] = spend(FailureFor(*failure_, holders, left_bytes() / 3));
    }
    detail["timeline"] = spend(CurvesFor(process, std::move(replayed.curves), replayed.compositions,
                                         curved, left_bytes() * 2 / 5));
    Json& section = detail["holders"];
    section["peaks"] = spend(PeaksFor(peaks, replayed.snapshots, holders, left_bytes() * 2 / 5));
    section["timelines"] = TimelinesFor(replayed.compositions, process.info.start_ns(),
                                        request.curves->range.end_ns, holders, left_bytes());
    section["table"] = holders.ToJson();
  }

  Symbols& symbols_;
  OutOfMemory* failure_;
  bool every_series_;
  StackTable table_;
  size_t detail_bytes_ = 0;
};

// Shares out the budget. Minor processes get a fixed part. The featured process gets half of
// the rest, or all if there is no other main process. The other main processes share what is left.
void AddDetails(const ProcessList& list, const ProcessReport* featured, DetailWriter& details,
                Json& rows) {
  std::vector<size_t> mains;
  std::vector<size_t> minors;
  std::optional<size_t> first;
  for (size_t i = 0; i < list.listed.size(); ++i) {
    const auto& [process, detailed] = list.listed[i];
    if (!detailed) continue;
    if (process == featured) {
      first = i;
    } else {
      (process->role == ProcessRole::kMain ? mains : minors).push_back(i);
    }
  }
  const auto add = [&](size_t i, size_t budget_bytes) {
    rows[i]["detail"] = details.Of(*WithAllSteps(*list.listed[i].process), budget_bytes);
  };
  const auto left_bytes = [&] {
    return Remainder(kBudgetBytes - minors.size() * kMinorBudgetBytes, details.spent_bytes());
  };
  if (first) add(*first, left_bytes() / (mains.empty() ? 1 : 2));
  for (size_t n = 0; n < mains.size(); ++n) add(mains[n], left_bytes() / (mains.size() - n));
  for (const size_t i : minors) add(i, kMinorBudgetBytes);
}

Json FeaturedOf(const ProcessReport* process, Series series, const ProcessList& list) {
  const auto row = std::ranges::find(list.listed, process, &ListedProcess::process);
  return {{"process", row - list.listed.begin()}, {"series", SeriesName(series)}};
}

}  // namespace

Json PageData(const Report& report, OutOfMemory* failure, Symbols& symbols,
              const HtmlOptions& options) {
  const ProcessReport* featured = nullptr;
  Series series = 0;
  if (failure != nullptr) {
    featured = failure->process;
    series = failure->moment.series;
  } else if (const std::optional<PeakLocation> peak = LocateHeadline(report)) {
    featured = peak->process;
    series = peak->series;
  }
  const ProcessList list = ListProcesses(report, featured);
  Json rows = Json::array();
  for (const ListedProcess& listed : list.listed) rows.push_back(RowOf(*listed.process));
  DetailWriter details(symbols, failure, /*every_series=*/!options.selection.series.empty());
  AddDetails(list, featured, details, rows);

  const bool run_names_the_process =
      options.runs.size() == 1 && report.processes.size() == 1 && options.selection.ranks.empty();
  return {{"unit", {{"name", options.unit.name}, {"bytes", options.unit.bytes}}},
          {"run", run_names_the_process ? Json(PageText(options.runs[0].string())) : Json()},
          {"narrowedByPhase", report.narrowed_by_phase},
          {"featured", featured ? FeaturedOf(featured, series, list) : Json()},
          {"roles", kRoleNames},
          {"processes", std::move(rows)},
          {"helpers", list.helpers},
          {"smallerOnes", list.smaller_ones},
          {"stackTable", details.table().ToJson()}};
}

}  // namespace truepeak::html
