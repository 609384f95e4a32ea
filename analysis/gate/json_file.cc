#include "analysis/gate/json_file.h"

#include <array>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "analysis/model/status_macros.h"
#include "base/utf8.h"

namespace truepeak::gate {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxBaselineBytes = size_t{64} << 20;
constexpr size_t kMaxValues = 2'000'000;
// The deepest values of a baseline, the fields of a holder, are at depth 5.
constexpr int kMaxDepth = 16;

// A NUL byte is valid UTF-8, but in a text file it is a sign of UTF-16.
bool IsUtf8Text(std::string_view bytes) {
  while (!bytes.empty() && bytes.front() != '\0' && Utf8CharacterLength(bytes) != 0) {
    bytes.remove_prefix(Utf8CharacterLength(bytes));
  }
  return bytes.empty();
}

// `path` may be a pipe, as in `--baseline <(git show main:memory.json)`.
absl::StatusOr<std::string> ReadText(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  std::array<char, 1 << 16> piece{};
  while (file && bytes.size() <= kMaxBaselineBytes) {
    bytes.append(piece.data(), file.read(piece.data(), piece.size()).gcount());
  }
  if (bytes.size() > kMaxBaselineBytes) {
    return absl::InvalidArgumentError("it is too large to be a baseline; the limit is 64 MiB");
  }
  if (!file.eof()) {
    return absl::NotFoundError(absl::StrCat(
        std::strerror(errno), "; `truepeak baseline RUN... -o FILE` writes a baseline"));
  }
  if (bytes.empty()) return absl::InvalidArgumentError("it is empty");
  if (IsUtf8Text(bytes)) return bytes;
  return absl::InvalidArgumentError(
      "it is not UTF-8 text; save it as UTF-8, in PowerShell with `Out-File -Encoding utf8`");
}

// Refuses repeated keys, and JSON that is too deep or too large. This pass keeps no value: with a
// callback, nlohmann's parser takes quadratic time over the values that it keeps.
absl::Status CheckShape(const std::string& text) {
  struct Refusal {
    std::string reason;
  };
  std::vector<std::set<std::string>> keys;
  size_t value_count = 0;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > kMaxDepth)
      throw Refusal{absl::StrCat("it is nested deeper than the limit of ", kMaxDepth)};
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    // The parser would silently keep the last value of a repeated key.
    if (event == Json::parse_event_t::key && !keys.back().insert(value.get<std::string>()).second) {
      throw Refusal{"an object has " + value.dump() + " twice"};
    }
    const bool is_whole = event == Json::parse_event_t::value ||
                          event == Json::parse_event_t::object_end ||
                          event == Json::parse_event_t::array_end;
    if (is_whole && ++value_count > kMaxValues) {
      throw Refusal{absl::StrCat("it has more than the limit of ", kMaxValues, " values")};
    }
    return !is_whole;
  };
  try {
    std::ignore = Json::parse(text, watch, /*allow_exceptions=*/true, /*ignore_comments=*/true);
    return absl::OkStatus();
  } catch (const Refusal& refusal) {
    return absl::InvalidArgumentError(refusal.reason);
  }
}

absl::StatusOr<Json> ParseJson(const std::string& text) {
  try {
    RETURN_IF_ERROR(CheckShape(text));
    return Json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    // The message is shown without its prefix, "[json.exception.parse_error.101] ".
    const std::string message = error.what();
    // A trailing comma is what remains when a user removes the last figure of a list.
    const bool after_a_comma = absl::StrContains(message, "unexpected ']'; expected '['") ||
                               absl::StrContains(message, "unexpected '}'; expected string");
    return absl::InvalidArgumentError(message.substr(message.find(' ') + 1) +
                                      (after_a_comma ? "; remove the comma before it" : ""));
  }
}

}  // namespace

absl::StatusOr<Json> ReadJsonFile(const std::filesystem::path& path) {
  const absl::StatusOr<std::string> text = ReadText(path);
  return text.ok() ? ParseJson(*text) : text.status();
}

}  // namespace truepeak::gate
