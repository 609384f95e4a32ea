#include "ledger/model/series.h"

#include <cstdlib>

#include "base/fixed_string.h"
#include "proto/summary_record.h"

namespace truepeak {

static_assert(std::ranges::is_partitioned(kSeriesTable,
                                          [](auto& row) { return row.name.starts_with("host."); }),
              "the host's rows come first");
static_assert(std::tuple_size_v<SeriesByStoredNumber> == SummaryRecord::kSeriesLimit);

// It does not compile if two series have one number, or a number does not fit in a record.
constexpr SeriesByStoredNumber kSeriesByStoredNumber = [] {
  SeriesByStoredNumber table{};
  table.fill(kSeriesCount);
  for (Series series = 0; series < kSeriesCount; ++series) {
    if (table[StoredNumberOf(series)] != kSeriesCount) std::abort();
    table[StoredNumberOf(series)] = series;
  }
  return table;
}();

std::string SeriesName(Series series) {
  const std::string_view name = kSeriesTable[RowOf(series)].name;
  if (!IsOnDevice(series)) return std::string(name);
  FixedString<32> numbered;
  numbered << name.substr(0, name.find('.')) << OrdinalOf(series) << name.substr(name.find('.'));
  return std::string(numbered.view());
}

}  // namespace truepeak
