#include "analysis/gate/sizes.h"

#include <charconv>
#include <cmath>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace truepeak::gate {
namespace {

struct Amount {
  double number = 0;
  bool has_point = false;
  // In lower case.
  std::string unit;
};

std::optional<Amount> SplitAmount(const std::string& typed) {
  // Word processors and web pages put no-break spaces before units.
  std::string text = absl::StrReplaceAll(typed, {{"\u00a0", " "}, {"\u202f", " "}});
  absl::StripAsciiWhitespace(&text);
  const std::string digits = text.substr(0, text.find_first_not_of("0123456789."));
  Amount amount{0, digits.find('.') != std::string::npos, text.substr(digits.size())};
  const char* end = digits.data() + digits.size();
  const std::from_chars_result read = std::from_chars(digits.data(), end, amount.number);
  if (read.ec != std::errc() || read.ptr != end) return std::nullopt;
  absl::StripAsciiWhitespace(&amount.unit);
  absl::AsciiStrToLower(&amount.unit);
  return amount;
}

std::optional<double> BytesIn(const std::string& unit) {
  if (unit.empty() || unit == "b") return 1;
  const size_t prefix = std::string_view("kmgt").find(unit.front());
  const std::string rest = unit.substr(1);
  if (prefix == std::string::npos) return std::nullopt;
  if (rest == "b") return std::pow(1000, prefix + 1);
  if (rest.empty() || rest == "i" || rest == "ib") return std::pow(1024, prefix + 1);
  return std::nullopt;
}

absl::Status NotA(const char* what, const std::string& text, const std::string& remedy) {
  const bool has_comma = text.find(',') != std::string::npos;
  return absl::InvalidArgumentError(absl::StrCat(
      "'", text, "' is not a ", what, "; ",
      has_comma ? "write decimals with a point, and thousands with no separator" : remedy));
}

}  // namespace

absl::StatusOr<int64_t> ParseSize(const std::string& text) {
  const std::optional<Amount> amount = SplitAmount(text);
  const std::optional<double> unit_bytes = amount ? BytesIn(amount->unit) : std::nullopt;
  if (!unit_bytes) return NotA("size", text, "write one such as 4096, 512MiB, 10 GB or 1.5g");
  if (*unit_bytes == 1 && amount->has_point) {
    return NotA("size", text, "a fraction needs a unit, such as MiB or GB");
  }
  const double bytes = amount->number * *unit_bytes;
  if (bytes > static_cast<double>(kMaxSizeBytes)) return NotA("size", text, "it is too large");
  return std::llround(bytes);
}

absl::StatusOr<Tolerance> ParseTolerance(const std::string& text) {
  const std::optional<Amount> amount = SplitAmount(text);
  if (amount && amount->unit == "%") return Tolerance{amount->number, 0, text};
  const absl::StatusOr<int64_t> bytes = ParseSize(text);
  // A bare 2 or 0.02 is more likely meant as a share than as bytes.
  if (!bytes.ok() || (amount->unit.empty() && *bytes != 0)) {
    return NotA("tolerance", text,
                "write a share such as 2%, or a size with its unit such as 8MiB");
  }
  return Tolerance{0, *bytes, text};
}

}  // namespace truepeak::gate
