#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "analysis/model/report.h"

// What it means for a report that a trace is a summary.
namespace truepeak {

// Notes the events that tell of that, and ignores others.
void NoteSummaryFact(uint64_t time_ns, const trace::Event& event,
                     std::optional<SummaryFacts>& facts);

// "requested", "size_limit", "little_disk_space" or "reduced".
std::string_view CauseName(trace::SummaryCause cause);

// Marks what a recorder could only estimate, and warns of a summary that nobody asked for.
void QualifyBySummary(ProcessReport& process, std::vector<Warning>& warnings);

// Summaries do not tell what all processes held at one moment. So this puts in the totals that
// `truepeak reduce` found, or else marks as approximate those that several processes add to.
void QualifyBySummaries(std::span<const ProcessReport> processes, HostReport& host);

}  // namespace truepeak
