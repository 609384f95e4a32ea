#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "analysis/model/rank_spread.h"
#include "ledger/model/series.h"
#include "ledger/model/warning.h"

// What the JSON of `report` and of `explain` have in common.
namespace truepeak {

using Json = nlohmann::ordered_json;

inline constexpr int kSchemaVersion = 1;

inline std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

template <typename Value>
Json OrNull(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

template <typename Value, typename Convert>
Json BySeries(const std::map<Series, Value>& values, Convert convert) {
  Json object = Json::object();
  for (const auto& [series, value] : values) object[SeriesName(series)] = convert(series, value);
  return object;
}

inline const char* OutcomeName(FailedAllocation::Outcome outcome) {
  constexpr const char* kNames[] = {"failed", "retried", "passed_on"};
  return kNames[outcome];
}

inline Json SpreadJson(const std::optional<Spread>& spread) {
  if (!spread) return nullptr;
  return {{"ranks", spread->ranks},
          {"min", spread->min},
          {"median", spread->median},
          {"max", spread->max},
          {"worst_rank", spread->worst_rank}};
}

inline Json WarningsJson(const std::vector<Warning>& all) {
  Json warnings = Json::array();
  for (const Warning& warning : all) {
    warnings.push_back(
        {{"code", warning.code}, {"pid", OrNull(warning.pid)}, {"message", warning.message}});
  }
  return warnings;
}

}  // namespace truepeak
