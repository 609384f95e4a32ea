#include "tools/writers/scope_table.h"

#include <algorithm>
#include <utility>

#include "analysis/aggregate/scope_peaks.h"

namespace truepeak {
namespace {

// A key by which to sort scopes: the scope's peak in each of the `shown` series.
std::vector<int64_t> PeaksOfScope(const ScopeReport& scope, const std::vector<Series>& shown) {
  std::vector<int64_t> peaks;
  peaks.reserve(shown.size());
  for (const Series series : shown) {
    peaks.push_back(scope.shares.contains(series) ? scope.shares.at(series).peak : 0);
  }
  return peaks;
}

std::vector<const ScopeReport*> LightestScopes(const ProcessReport& process,
                                               const std::vector<Series>& shown, size_t beyond) {
  std::vector<const ScopeReport*> scopes;
  for (const ScopeReport& scope : process.scopes) {
    if (!IsReservedScopeName(scope.name)) scopes.push_back(&scope);
  }
  std::ranges::stable_sort(scopes, std::greater<>(),
                           [&](const ScopeReport* scope) { return PeaksOfScope(*scope, shown); });
  scopes.erase(scopes.begin(), scopes.begin() + std::min(beyond, scopes.size()));
  return scopes;
}

}  // namespace

std::vector<ScopeRow> ScopeRows(const ProcessReport& process, const std::vector<Series>& shown,
                                size_t max_scopes) {
  if (process.scopes.empty()) return {};
  const std::vector<const ScopeReport*> left_out = LightestScopes(process, shown, max_scopes);
  std::vector<ScopeRow> rows;
  for (const ScopeReport& scope : process.scopes) {
    if (std::ranges::count(left_out, &scope) != 0) continue;
    std::string name = scope.name;
    for (const Series series : shown) {
      const auto share = scope.shares.find(series);
      if (share == scope.shares.end()) continue;
      rows.push_back({std::exchange(name, ""), SeriesLabel(process, series), share->second.current,
                      share->second.peak});
    }
    if (!name.empty() && !IsReservedScopeName(name)) rows.push_back({name, "-", 0, 0});
  }
  std::string context = "(context)";
  for (const auto& [series, peak] : process.peaks) {
    if (!IsOnDevice(series, kUnattributed)) continue;
    rows.push_back(
        {std::exchange(context, ""), SeriesLabel(process, series), std::nullopt, peak.bytes});
  }
  if (!left_out.empty()) rows.push_back({Count(left_out.size(), "smaller scope"), "", {}, 0});
  return rows;
}

Table ScopeTable(const std::vector<ScopeRow>& rows, Unit unit) {
  Table table{"llrr", {{"scope", "series", "current", "peak"}}};
  for (const ScopeRow& row : rows) {
    table.rows.push_back({row.scope, row.series, row.current ? FormatSize(*row.current, unit) : "",
                          row.series.empty() ? "" : FormatSize(row.peak, unit)});
  }
  return table;
}

}  // namespace truepeak
