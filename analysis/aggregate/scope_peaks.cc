#include "analysis/aggregate/scope_peaks.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace truepeak {
namespace {

constexpr std::string_view kNoScopeName = "(none)";
constexpr std::string_view kSmallBlocksName = "(small blocks)";
// These must match the names and the id in interpose/scopes/scopes.cc.
constexpr std::string_view kSharedScopeName = "(shared)";
constexpr std::string_view kUnknownScopeName = "(unknown)";
constexpr ScopeId kUnknownScope = 1;
// Must match the name of the row in tools/writers/scope_table.cc.
constexpr std::string_view kContextName = "(context)";

}  // namespace

bool IsReservedScopeName(std::string_view name) {
  return name == kNoScopeName || name == kSmallBlocksName || name == kSharedScopeName ||
         name == kUnknownScopeName;
}

void ScopePeaks::Define(const trace::Scope& scope) {
  if (scope.id() <= kLastScope) shares_.try_emplace(scope.id());
  if (scope.id() > kLastScope || scope.parent() >= scope.id() || scopes_.contains(scope.id())) {
    return;
  }
  const bool nested = scope.parent() != kNoScope;
  std::string name = absl::StrCat(nested ? NameOf(scope.parent()) + "/" : "",
                                  scope.name().empty() ? "(unnamed)" : scope.name());
  // Names can collide, since a scope called "a/b" looks like "b" nested in "a".
  const auto has_this_name = [&](const auto& other) { return other.second.name == name; };
  const bool is_reserved = name == kNoScopeName || name == kSmallBlocksName ||
                           name == kContextName ||
                           (name == kUnknownScopeName && scope.id() != kUnknownScope);
  if (is_reserved || std::ranges::any_of(scopes_, has_this_name)) {
    absl::StrAppend(&name, " #", scope.id());
  }
  scopes_[scope.id()] = {name, nested};
}

std::string ScopePeaks::NameOf(ScopeId scope) const {
  if (scope == kNoScope) return std::string(kNoScopeName);
  if (scope == kSmallBlocksScope) return std::string(kSmallBlocksName);
  const auto found = scopes_.find(scope);
  return found != scopes_.end() ? found->second.name : absl::StrCat("(scope ", scope, ")");
}

void ScopePeaks::OnScopeLevel(ScopeId scope, Series series, int64_t bytes) {
  ScopeReport::Share& share = GrownTo(series, shares_[scope]);
  share = {bytes, std::max(share.peak, bytes)};
}

std::vector<ScopeReport> ScopePeaks::Finish(const std::map<Series, SeriesPeak>& measured) const {
  std::vector<ScopeReport> named;
  std::vector<ScopeReport> rest;
  for (const auto& [scope, shares] : shares_) {
    const std::string name = NameOf(scope);
    ScopeReport& report = (IsReservedScopeName(name) ? rest : named).emplace_back();
    report.id = scope;
    report.name = name;
    report.nested = scopes_.contains(scope) && scopes_.at(scope).nested;
    for (const auto& [series, peak] : measured) {
      if (series < shares.size() && shares[series].peak > 0) report.shares[series] = shares[series];
    }
  }
  std::ranges::stable_sort(named, {}, &ScopeReport::name);
  std::ranges::stable_partition(rest, [](const ScopeReport& one) {
    return one.name == kSharedScopeName || one.name == kUnknownScopeName;
  });
  std::erase_if(rest, [](const ScopeReport& one) { return one.shares.empty(); });
  named.insert(named.end(), rest.begin(), rest.end());
  return named;
}

std::optional<Warning> UnknownScopeWarning(const ProcessReport& process) {
  const auto unknown = std::ranges::find(process.scopes, kUnknownScopeName, &ScopeReport::name);
  if (unknown == process.scopes.end()) return std::nullopt;
  std::vector<std::string> names;
  for (const auto& [series, share] : unknown->shares) {
    // host.mapped is exempt: every thread maps address space, and most of it stays untouched.
    const bool is_telling = series != kHostMapped && share.peak > process.PeakOf(series) / 100;
    if (is_telling) names.push_back(SeriesName(series));
  }
  if (names.empty()) return std::nullopt;
  return Warning{
      "scope_unknown", process.info.pid(),
      absl::StrCat(
          "over 1% of ", absl::StrJoin(names, ", "),
          " came from threads that were not told whose work they did. It is "
          "under (unknown), so any scope may be too low by that much. Open a "
          "scope on those threads, or for JAX on the CPU turn jax_cpu_enable_async_dispatch off")};
}

}  // namespace truepeak
