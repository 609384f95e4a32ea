#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "analysis/model/report.h"

// What a report must say differently when a trace is a summary trace.
namespace truepeak {

// Fills `facts` from SummaryBegin and HostPeak events, and ignores other events.
void NoteSummaryFact(uint64_t time_ns, const trace::Event& event,
                     std::optional<SummaryFacts>& facts);

// "requested", "size_limit", "little_disk_space" or "reduced".
std::string_view CauseName(trace::SummaryCause cause);

// Marks the heap as an estimate, and warns if the user did not ask for a summary trace.
void QualifyBySummary(ProcessReport& process, std::vector<Warning>& warnings);

// Summary traces do not tell what all processes held at one moment. So this gives `host` the totals
// that `truepeak reduce` stored, or else marks as approximate each total of several processes.
void QualifyBySummaries(std::span<const ProcessReport> processes, HostReport& host);

}  // namespace truepeak
