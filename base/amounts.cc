#include "base/amounts.h"

#include <algorithm>
#include <utility>

#include "base/ascii.h"

namespace truepeak {
namespace {

std::string_view Trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\n\v\f\r";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  text.remove_suffix(text.size() - (text.find_last_not_of(kSpace) + 1));
  return text;
}

bool Is(std::string_view text, std::string_view lower_case) {
  return std::ranges::equal(text, lower_case, {}, ascii::ToLower);
}

}  // namespace

std::optional<Amount> SplitAmount(std::string_view text) {
  Amount amount;
  double divisor = 1;
  bool has_digit = false;
  for (text = Trimmed(text); !text.empty(); text.remove_prefix(1)) {
    if (text.front() == '.') {
      if (std::exchange(amount.has_point, true)) return std::nullopt;
      continue;
    }
    if (!ascii::IsDigit(text.front())) break;
    has_digit = true;
    // Further decimals are beyond a double's precision, and would in the end overflow `divisor`.
    if (divisor > 1e20) continue;
    amount.number = amount.number * 10 + (text.front() - '0');
    if (amount.has_point) divisor *= 10;
  }
  if (!has_digit) return std::nullopt;
  amount.number /= divisor;
  amount.unit = Trimmed(text);
  return amount;
}

std::optional<double> BytesIn(std::string_view unit) {
  if (unit.empty() || Is(unit, "b")) return 1;
  const size_t prefix = std::string_view("kmgt").find(ascii::ToLower(unit.front()));
  unit.remove_prefix(1);
  const bool is_binary = unit.empty() || Is(unit, "i") || Is(unit, "ib");
  if (prefix == std::string_view::npos || (!is_binary && !Is(unit, "b"))) return std::nullopt;
  double bytes = 1;
  for (size_t i = 0; i <= prefix; ++i) bytes *= is_binary ? 1024 : 1000;
  return bytes;
}

std::optional<uint64_t> ParseSizeLimit(std::string_view text) {
  if (Is(Trimmed(text), "none")) return UINT64_MAX;
  const std::optional<Amount> amount = SplitAmount(text);
  const double bytes = amount ? amount->number * BytesIn(amount->unit).value_or(0) : 0;
  if (bytes < kLeastSizeLimitBytes || bytes > 1e18) return std::nullopt;
  return static_cast<uint64_t>(bytes);
}

std::optional<uint64_t> ParseStepInterval(std::string_view text) {
  constexpr std::pair<std::string_view, double> kUnits[] = {
      {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}};
  if (!text.starts_with(kClockStepsPrefix)) return std::nullopt;
  text.remove_prefix(kClockStepsPrefix.size());
  const std::optional<Amount> amount = SplitAmount(text);
  for (const auto& [name, unit_ns] : kUnits) {
    if (!amount || !Is(amount->unit, name)) continue;
    const double ns = amount->number * unit_ns;
    if (ns >= 10e6 && ns <= 365 * 86400e9) return static_cast<uint64_t>(ns / 1e3 + 0.25) * 1000;
  }
  return std::nullopt;
}

}  // namespace truepeak
