#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/model/report.h"
#include "ledger/model/memory_listener.h"

namespace truepeak {

// Whether it stands for memory that is in none of the program's scopes, or may be in any.
bool IsReservedScopeName(std::string_view name);

// The names of a process's scopes.
class ScopeNames {
 public:
  void Define(const trace::Scope& scope);

  // "outer/inner", or in brackets, what a scope that the program did not open stands for. No two
  // are the same.
  std::string Of(ScopeId scope) const;
  bool IsNested(ScopeId scope) const;

 private:
  struct Entry {
    std::string name;
    bool nested;
  };

  std::map<ScopeId, Entry> scopes_;
};

// The current and peak bytes of each scope, in each series.
class ScopePeaks : public MemoryListener {
 public:
  void Define(const trace::Scope& scope);

  void OnLevel(Series /*series*/, int64_t /*bytes*/) override {}
  void OnScopeLevel(ScopeId scope, Series series, int64_t bytes) override;

  // With only the series that are `measured`.
  std::vector<ScopeReport> Finish(const std::map<Series, SeriesPeak>& measured) const;

 private:
  ScopeNames names_;
  // By scope, and then by series.
  std::map<ScopeId, std::vector<ScopeReport::Share>> shares_;
};

// If a telling part of a series could not be attributed.
std::optional<Warning> UnknownScopeWarning(const ProcessReport& process);

}  // namespace truepeak
