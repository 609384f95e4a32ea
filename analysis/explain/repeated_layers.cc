#include "analysis/explain/repeated_layers.h"

#include <algorithm>
#include <map>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace truepeak {
namespace {

constexpr size_t kLeastRepeats = 4;

// Turns blocks.11.attn into blocks.*.attn, and dense_3 into dense_*. fc1 has no index, and stays.
std::string WithoutIndexes(std::string_view path) {
  std::string pattern;
  for (size_t at = 0; at < path.size();) {
    const size_t end = std::min(path.find_first_of("./_", at), path.size());
    const std::string_view word = path.substr(at, end - at);
    pattern += !word.empty() && std::ranges::all_of(word, absl::ascii_isdigit) ? "*" : word;
    pattern += path.substr(end, 1);
    at = end + 1;
  }
  return pattern;
}

Holder PatternOf(const Holder& holder) {
  Holder pattern;
  pattern.cause = holder.cause;
  pattern.cause.layer = WithoutIndexes(holder.cause.layer);
  pattern.cause.operation = WithoutIndexes(holder.cause.operation);
  pattern.label = holder.cause.layer.empty() && holder.cause.operation.empty()
                      ? holder.label
                      : pattern.cause.Label();
  return pattern;
}

void Join(std::vector<Holder> family, std::vector<Holder>& result) {
  std::ranges::stable_sort(family, {}, &Holder::bytes);
  const int64_t median = family[family.size() / 2].bytes;
  const auto is_typical = [&](const Holder& one) {
    return std::abs(one.bytes - median) <= median / 4;
  };
  const auto repeats = static_cast<size_t>(std::ranges::count_if(family, is_typical));
  Holder joined = PatternOf(family.front());
  for (Holder& holder : family) {
    if (repeats >= kLeastRepeats && is_typical(holder)) {
      joined.bytes += holder.bytes;
      joined.count += holder.count;
    } else {
      result.push_back(std::move(holder));
    }
  }
  if (repeats < kLeastRepeats) return;
  absl::StrAppend(&joined.label, "  (", repeats, " alike)");
  result.push_back(std::move(joined));
}

}  // namespace

std::vector<Holder> JoinRepeatedLayers(std::vector<Holder> holders) {
  std::map<std::string, std::vector<Holder>> families;
  for (Holder& holder : holders) families[KeyOf(PatternOf(holder))].push_back(std::move(holder));
  std::vector<Holder> result;
  for (auto& [key, family] : families) Join(std::move(family), result);
  return result;
}

}  // namespace truepeak
