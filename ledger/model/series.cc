#include "ledger/model/series.h"

#include <cstdlib>

#include "base/fixed_string.h"
#include "proto/summary_record.h"

namespace truepeak {
namespace {

// The inverse of StoredNumberOf, with kSeriesCount for unused numbers. It does not compile if two
// series have one number, or a number does not fit in a record.
constexpr auto kSeriesByStoredNumber = [] {
  std::array<uint16_t, SummaryRecord::kSeriesLimit> table{};
  table.fill(kSeriesCount);
  for (Series series = 0; series < kSeriesCount; ++series) {
    if (table[StoredNumberOf(series)] != kSeriesCount) std::abort();
    table[StoredNumberOf(series)] = series;
  }
  return table;
}();

}  // namespace

std::optional<Series> SeriesStoredAs(uint32_t number) {
  if (number >= kSeriesByStoredNumber.size() || kSeriesByStoredNumber[number] == kSeriesCount) {
    return std::nullopt;
  }
  return kSeriesByStoredNumber[number];
}

std::string SeriesName(Series series) {
  const std::string_view name = kSeriesTable[RowOf(series)].name;
  if (!IsOnDevice(series)) return std::string(name);
  FixedString<32> numbered;
  numbered << name.substr(0, name.find('.')) << OrdinalOf(series) << name.substr(name.find('.'));
  return std::string(numbered.view());
}

}  // namespace truepeak
