#include "analysis/gate/sizes.h"

#include <cmath>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/amounts.h"

namespace truepeak::gate {
namespace {

// Word processors and web pages put no-break spaces before units.
std::string WithPlainSpaces(const std::string& typed) {
  return absl::StrReplaceAll(typed, {{"\u00a0", " "}, {"\u202f", " "}});
}

absl::Status NotA(const char* what, const std::string& text, const std::string& remedy) {
  const bool has_comma = text.find(',') != std::string::npos;
  return absl::InvalidArgumentError(absl::StrCat(
      "'", text, "' is not a ", what, "; ",
      has_comma ? "write decimals with a point, and thousands with no separator" : remedy));
}

}  // namespace

absl::StatusOr<int64_t> ParseSize(const std::string& text) {
  const std::string plain = WithPlainSpaces(text);
  const std::optional<Amount> amount = SplitAmount(plain);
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
  const std::string plain = WithPlainSpaces(text);
  const std::optional<Amount> amount = SplitAmount(plain);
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
