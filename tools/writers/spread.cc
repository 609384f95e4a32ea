#include "tools/writers/spread.h"

#include <algorithm>
#include <span>

#include "absl/strings/str_cat.h"
#include "analysis/job/ranks.h"

namespace truepeak {

std::string SpreadLine(const Report& report, const Spread& spread, Unit unit) {
  const size_t all = WorldSize(report).value_or(0);
  return absl::StrCat("over ", spread.ranks, all > spread.ranks ? absl::StrCat(" of ", all) : "",
                      " ranks: min ", FormatSize(spread.min, unit), ", median ",
                      FormatSize(spread.median, unit), ", max ", FormatSize(spread.max, unit),
                      " (rank ", spread.worst_rank, ")");
}

Table SpreadsTable(const Report& report, const std::vector<Series>& shown, Unit unit) {
  std::vector<std::string> names;
  std::ranges::transform(shown, std::back_inserter(names), NameOnAnyDevice);
  const auto place = [&](const SeriesSpread& one) { return std::ranges::find(names, one.series); };
  std::vector<SeriesSpread> spreads = SpreadsOf(report);
  std::erase_if(spreads, [&](const SeriesSpread& one) {
    const bool outside = one.phase && std::ranges::count(kOutsideNames, *one.phase) != 0;
    return place(one) == names.end() || (outside && !report.narrowed_by_phase);
  });

  Table table{"lrlrrrr", {{"peak of", "ranks", "series", "min", "median", "max", "worst rank"}}};
  for (auto first = spreads.begin(); first != spreads.end();) {
    const auto last = std::find_if(first, spreads.end(),
                                   [&](const auto& one) { return one.phase != first->phase; });
    std::ranges::sort(first, last, {}, place);
    for (const SeriesSpread& one : std::span(first, last)) {
      table.rows.push_back({&one == &*first ? one.phase.value_or("whole run") : "",
                            absl::StrCat(one.ranks), SeriesLabel(one.series, one.accuracy),
                            FormatSize(one.min, unit), FormatSize(one.median, unit),
                            FormatSize(one.max, unit), absl::StrCat(one.worst_rank)});
    }
    first = last;
  }
  return table;
}

}  // namespace truepeak
