#include "analysis/scope_peaks.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace truepeak {

void ScopeNames::Define(const trace::Scope& scope) {
  if (scope.id() <= kLastScope && scope.parent() < scope.id()) scopes_[scope.id()] = scope;
}

std::string ScopeNames::Of(ScopeId scope) const {
  if (scope == kNoScope) return "(none)";
  if (scope == kSmallBlocksScope) return "(small blocks)";
  const auto found = scopes_.find(scope);
  if (found == scopes_.end()) return absl::StrCat("(scope ", scope, ")");
  const std::string name = found->second.name().empty() ? "(unnamed)" : found->second.name();
  return IsNested(scope) ? absl::StrCat(Of(found->second.parent()), "/", name) : name;
}

bool ScopeNames::IsNested(ScopeId scope) const {
  const auto found = scopes_.find(scope);
  return found != scopes_.end() && found->second.parent() != kNoScope;
}

void ScopePeaks::Define(const trace::Scope& scope) {
  names_.Define(scope);
  if (scope.id() <= kLastScope) shares_.try_emplace(scope.id());
}

void ScopePeaks::OnScopeLevel(ScopeId scope, Series series, int64_t bytes) {
  std::vector<ScopeReport::Share>& shares = shares_[scope];
  if (series >= shares.size()) shares.resize(series + 1);
  shares[series] = {bytes, std::max(shares[series].peak, bytes)};
}

std::vector<ScopeReport> ScopePeaks::Finish(const std::map<Series, SeriesPeak>& measured) const {
  std::vector<ScopeReport> named;
  std::vector<ScopeReport> rest;
  for (const auto& [scope, shares] : shares_) {
    const bool is_named = scope != kNoScope && scope != kSmallBlocksScope;
    ScopeReport& report = (is_named ? named : rest).emplace_back();
    report.name = names_.Of(scope);
    report.nested = names_.IsNested(scope);
    for (const auto& [series, peak] : measured) {
      if (series < shares.size() && shares[series].peak > 0) report.shares[series] = shares[series];
    }
  }
  std::ranges::stable_sort(named, {}, &ScopeReport::name);
  named.insert(named.end(), rest.begin(), rest.end());
  return named;
}

}  // namespace truepeak
