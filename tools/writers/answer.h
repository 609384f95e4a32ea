#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "analysis/model/statistics.h"
#include "analysis/symbols/symbols.h"
#include "tools/writers/document.h"
#include "tools/writers/words.h"

namespace truepeak {

// " (rank 1, train step 3)", or "" for a lone process outside steps. `step` may be null.
std::string Where(const Report& report, const ProcessReport& process, const Step* step);
std::string Where(const Report& report, const PeakLocation& peak);

// The highest peak of the wanted series in any process. Nothing if all of those peaks are 0.
std::optional<PeakLocation> HighestWhere(const Report& report,
                                         absl::FunctionRef<bool(Series)> is_wanted);

// "1.0 GiB", or "1.0 GiB (sampled)".
std::string SizeLabel(const SeriesPeak& peak, Unit unit);

std::string RequestSize(const FailedAllocation& request, Unit unit);

// "a request for 50.0 MiB of cuda0.allocated".
std::string RequestText(const FailedAllocation& request, Unit unit);

// ", all from train.py:72  main", or ", 1.0 GiB of it from ...", or "" if no line is known.
std::string LargestHolderText(const PeakLocation& peak, Symbols& symbols, Unit unit);

// "its batch was x 8x256", and then the usual batch if that is another. "" if `step` is null, if
// its batch is not known, or if it is the usual one and `if_usual` is false.
std::string BatchRemark(const ProcessReport& process, const Step* step, Series series,
                        bool if_usual);

// The line "truepeak: ANSWER", then any notice of lost data, then the remarks that are not empty.
Lines Remarked(const Report& report, const std::string& answer,
               const std::vector<std::string>& remarks);

// A report's first lines: the peak, and what a reader must know before believing that figure.
Lines Answer(const Report& report, const std::optional<PeakLocation>& peak, Symbols& symbols,
             Unit unit);

}  // namespace truepeak
