#include "analysis/explain/repeated_layers.h"

#include <algorithm>
#include <map>
#include <string>
#include <tuple>

#include "absl/strings/str_cat.h"

namespace truepeak {
namespace {

constexpr size_t kLeastRepeats = 4;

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

Holder PatternOf(const Holder& holder) {
  Holder pattern;
  pattern.has_role = holder.has_role;
  pattern.cause = holder.cause;
  pattern.cause.layer = WithoutIndexes(holder.cause.layer);
  pattern.cause.operation = WithoutIndexes(holder.cause.operation);
  pattern.label = holder.cause.layer.empty() && holder.cause.operation.empty()
                      ? holder.label
                      : pattern.cause.Label();
  return pattern;
}

std::vector<Holder> JoinRepeatedLayers(std::vector<Holder> holders) {
  std::map<std::tuple<std::string, std::string, Role>, std::vector<Holder>> families;
  for (Holder& holder : holders) {
    auto& family =
        families[{KeyOf(PatternOf(holder)), holder.cause.layer_class, holder.cause.role}];
    family.push_back(std::move(holder));
  }
  std::vector<Holder> result;
  for (auto& [key, family] : families) Join(std::move(family), result);
  return result;
}

}  // namespace truepeak
