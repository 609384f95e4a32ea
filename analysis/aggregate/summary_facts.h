#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "analysis/model/report.h"

namespace truepeak {

// Fills `facts` from SummaryBegin and HostPeak events, and ignores other events.
void NoteSummaryFact(uint64_t time_ns, const trace::Event& event,
                     std::optional<SummaryFacts>& facts);

// "requested", "size_limit", "little_disk_space" or "reduced".
std::string_view CauseName(trace::SummaryCause cause);

// Marks the heap as an estimate, and warns if the user did not ask for a summary trace.
void QualifyBySummary(ProcessReport& process, std::vector<Warning>& warnings);

// Summary traces do not tell what all processes held at one moment. So `host` gets the totals that
// `truepeak reduce` stored, if any. Otherwise sums of several processes are marked approximate.
void QualifyBySummaries(std::span<const ProcessReport> processes, HostReport& host);

}  // namespace truepeak
