#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

// How values are written into the page. page/data.js reads them back.
namespace truepeak::html {

using Json = nlohmann::json;
using Column = std::vector<int64_t>;

// Base64 of varints. Each is a difference from the value before: its magnitude times 4, plus 1 if
// it is negative, plus 2 if a second varint follows that says how many more times it repeats.
std::string Pack(const Column& column);

// The text made printable, and cut with "..." if it is too long.
std::string PageText(std::string_view text, size_t max_bytes = 400);

// JSON that cannot end the script element that holds it.
std::string Serialize(const Json& json);

inline size_t PageBytes(const Json& json) { return Serialize(json).size(); }

inline size_t Remainder(size_t budget, size_t spent) { return budget - std::min(budget, spent); }

}  // namespace truepeak::html
