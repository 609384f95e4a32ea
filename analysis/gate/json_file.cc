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

namespace truepeak::gate {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxBaselineBytes = size_t{64} << 20;
constexpr size_t kMaxValues = 2'000'000;
// A holder's fields are at 5.
constexpr int kMaxDepth = 16;

// Windows PowerShell's `>` and Notepad's "Unicode" write UTF-16, with a byte order mark.
absl::StatusOr<std::string> AsUtf8(std::string bytes) {
  if (!bytes.starts_with("\xff\xfe") && !bytes.starts_with("\xfe\xff")) return bytes;
  absl::Status broken = absl::InvalidArgumentError("its UTF-16 cannot be read; save it as UTF-8");
  if (bytes.size() % 2 != 0) return broken;
  const size_t low = bytes[0] == '\xff' ? 0 : 1;
  std::u16string units;
  for (size_t i = 2; i < bytes.size(); i += 2) {
    units += static_cast<char16_t>(uint8_t(bytes[i + low]) | uint8_t(bytes[i + 1 - low]) << 8);
  }
  // iconv would need glibc's conversion modules, which small containers leave out.
  try {
    return std::filesystem::path(units).string();
  } catch (const std::filesystem::filesystem_error&) {
    return broken;
  }
}

// It may be a pipe, as in `--baseline <(git show main:memory.json)`.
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
  return AsUtf8(std::move(bytes));
}

// What the parser would let pass. It keeps no value: with a callback, the parser searches a list
// again after each object in it.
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
    // Of a key that is there twice, the parser would keep the last in silence.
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
    // Less the library's "[json.exception.parse_error.101] ".
    const std::string message = error.what();
    // What is left when the last figure of a list is removed.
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
