#include "analysis/follow/findings.h"

#include <algorithm>
#include <utility>

#include "analysis/aggregate/blind_spots.h"
#include "analysis/aggregate/process_facts.h"
#include "analysis/aggregate/summary_facts.h"
#include "analysis/job/launches.h"

namespace truepeak {

Findings::Findings(const trace::Process& process) : pid_(process.pid()) {
  if (process.visibility() == trace::RECORDABLE) return;
  Warn(InvisibleProgram(process.visibility(), pid_, process.argv().empty() ? "" : process.argv(0)));
  notices_.back().events_lost = true;
}

void Findings::ApplyDetail(uint64_t time_ns, const trace::Event& event) {
  gauges_.Apply(event);
  cupti_.Apply(event);
  DescribeDevices(event, devices_);
  NoteSummaryFact(time_ns, event, summary_);
  if (event.has_notice()) Warn(Warning::OfNotice(event.notice(), pid_));
  if (event.launch_failed().pid() == pid_) replaces_itself_ = false;
  if (!event.has_launch()) return;
  const trace::Launch& launch = event.launch();
  replaces_itself_ |= launch.pid() == pid_;
  if (IsWorthAWarning(launch)) {
    Warn(InvisibleProgram(launch.visibility(), launch.pid(), launch.path()));
  }
}

void Findings::Warn(Warning warning) {
  constexpr int kKeptOfEachCode = 3;
  if (std::ranges::count(notices_, warning.code, &Warning::code) >= kKeptOfEachCode ||
      std::ranges::count(notices_, warning.message, &Warning::message) != 0) {
    return;
  }
  notices_.push_back(std::move(warning));
}

void Findings::Show(ProcessView& view) const {
  view.devices = devices_;
  view.warnings.insert(view.warnings.end(), notices_.begin(), notices_.end());
  // With no event at all, nothing was measured, which is not the same as 0.
  if (has_events_) gauges_.Show(view);
  Qualify(view);
}

// By a report's own rules, so that the two say the same of each figure.
void Findings::Qualify(ProcessView& view) const {
  ProcessReport report;
  report.info.set_pid(pid_);
  report.end = view.end;
  report.summary = summary_;
  std::map<std::string, ScopeReport> scopes;
  for (const Reading& reading : view.readings) {
    if (reading.scope.empty()) {
      report.peaks[reading.series] = {*reading.peak, reading.accuracy};
    } else if (IsReservedScopeName(reading.scope)) {
      scopes[reading.scope].name = reading.scope;
      scopes[reading.scope].shares[reading.series].peak = *reading.peak;
    }
  }
  for (auto& [name, scope] : scopes) report.scopes.push_back(std::move(scope));
  cupti_.Finish(report, view.warnings);
  ApplyBlindSpots(view.warnings, report);
  QualifyBySummary(report, view.warnings);
  if (auto unknown = UnknownScopeWarning(report)) view.warnings.push_back(*std::move(unknown));

  std::erase_if(view.readings,
                [&](const Reading& it) { return !report.peaks.contains(it.series); });
  for (Reading& reading : view.readings) reading.accuracy = report.peaks[reading.series].accuracy;
}

}  // namespace truepeak
