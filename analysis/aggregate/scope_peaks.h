#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/model/report.h"
#include "ledger/model/memory_listener.h"

namespace truepeak {

// Whether the name is not a scope of the program's, but a placeholder such as "(none)".
bool IsReservedScopeName(std::string_view name);

// The current and peak bytes of each scope, in each series.
class ScopePeaks : public MemoryListener {
 public:
  void Define(const trace::Scope& scope);

  void OnLevel(Series /*series*/, int64_t /*bytes*/) override {}
  void OnScopeLevel(ScopeId scope, Series series, int64_t bytes) override;

  // The scopes in display order, each with its shares of the `measured` series only.
  std::vector<ScopeReport> Finish(const std::map<Series, SeriesPeak>& measured) const;

 private:
  struct Definition {
    std::string name;
    bool nested;
  };

  // "outer/inner", or a name in brackets for a scope that the program did not open. No two scopes
  // have the same name.
  std::string NameOf(ScopeId scope) const;

  std::map<ScopeId, Definition> scopes_;
  std::map<ScopeId, std::vector<ScopeReport::Share>> shares_;  // Each vector is indexed by series.
};

// A warning if over 1% of a series could not be attributed to any scope.
std::optional<Warning> UnknownScopeWarning(const ProcessReport& process);

}  // namespace truepeak
