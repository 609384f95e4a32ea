#include "analysis/gate/lines.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
#include <tuple>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "base/fixed_string.h"

namespace truepeak::gate {
namespace {

bool SameFunction(const Line& a, const Line& b) {
  return a.file == b.file && a.function == b.function;
}
bool SameText(const Line& a, const Line& b) {
  return !a.text_hash.empty() && a.text_hash == b.text_hash;
}
bool SameSize(const Line& a, const Line& b) {
  const auto near = [](int64_t one, int64_t other) {
    return one > 0 && std::abs(one - other) <= std::max(one, other) / 100;
  };
  return near(a.highest_bytes, b.highest_bytes) || near(a.bytes, b.bytes);
}

// Pairs lines of two runs. Each call of Pair takes its matches out of both lists, as changes.
class Matcher {
 public:
  Matcher(std::vector<Line> before, std::vector<Line> after)
      : before_(std::move(before)), after_(std::move(after)) {
    // Where several lines would match, the largest are paired first.
    std::ranges::stable_sort(before_, std::greater(), &Line::highest_bytes);
    std::ranges::stable_sort(after_, std::greater(), &Line::highest_bytes);
  }

  void Pair(absl::FunctionRef<bool(const Line& old, const Line& now)> same) {
    std::erase_if(after_, [&](const Line& now) {
      const auto old = std::ranges::find_if(before_, [&](auto& one) { return same(one, now); });
      if (old == before_.end()) return false;
      changes_.push_back({now, old->bytes, old->highest_bytes});
      shifts_.emplace(now.file, now.function, int64_t{now.number} - old->number);
      before_.erase(old);
      return true;
    });
  }

  // Whether the line kept its number, or moved as far as an already paired line of its function.
  bool InItsPlace(const Line& old, const Line& now) const {
    const int64_t shift = int64_t{now.number} - old.number;
    return shift == 0 || shifts_.contains({now.file, now.function, shift});
  }

  // The lines that found no pair are new, or gone.
  std::vector<LineChange> Finish() {
    for (const Line& line : after_) changes_.push_back({line, 0, 0});
    for (const Line& line : before_) {
      changes_.push_back({line, line.bytes, line.highest_bytes});
      changes_.back().line.bytes = 0;
    }
    std::ranges::stable_sort(changes_, std::greater(), &LineChange::gain_bytes);
    return std::move(changes_);
  }

 private:
  std::vector<Line> before_;
  std::vector<Line> after_;
  std::vector<LineChange> changes_;
  // For each paired line: its file, its function, and by how many lines it moved.
  std::set<std::tuple<std::string, std::string, int64_t>> shifts_;
};

}  // namespace

std::string Line::Place() const {
  if (file.empty()) return function;
  return number == 0 ? file : absl::StrCat(file, ":", number);
}

bool Line::IsBroad() const {
  constexpr size_t kLayersOfAModel = 3;
  std::set<std::string_view> layers;
  for (const auto& [part, part_bytes] : parts) layers.insert(part.layer);
  layers.erase("");
  return hands_over || layers.size() >= kLayersOfAModel;
}

Line LineOf(const Holder& holder) {
  const StackFrame* place = holder.cause.place;
  if (place == nullptr) return {"", 0, holder.label, ""};
  return {.file = std::string(Basename(place->file.empty() ? place->binary : place->file)),
          .number = place->line,
          .function = place->name,
          .text_hash = place->source_hash,
          .source = place->source};
}

std::vector<Line> LinesOf(std::span<const Holder> holders, std::span<const Line> highs) {
  std::map<Line::Key, Line> joined;
  for (const Line& line : highs) joined.emplace(line.key(), line);
  for (const Holder& holder : holders) {
    const Line line = LineOf(holder);
    Line& sum = joined.try_emplace(line.key(), line).first->second;
    sum.bytes += holder.bytes;
    sum.parts[{holder.cause.role, holder.cause.PartPattern()}] += holder.bytes;
    sum.hands_over |= holder.cause.hands_over;
    sum.highest_bytes = std::max(sum.highest_bytes, sum.bytes);
  }
  std::vector<Line> lines;
  lines.reserve(joined.size());
  for (auto& [key, line] : joined) lines.push_back(std::move(line));
  return lines;
}

Composition CompositionOf(std::span<const Line> lines) {
  Parts sums;
  for (const Line& line : lines) {
    for (const auto& [part, bytes] : line.parts) sums[part] += bytes;
  }
  return CompositionOf(sums);
}

std::vector<LineChange> CompareLines(std::vector<Line> before, std::vector<Line> after) {
  Matcher lines(std::move(before), std::move(after));
  // From the surest match to the least sure. Sizes tell apart identical lines in one function.
  lines.Pair(
      [](auto& a, auto& b) { return SameFunction(a, b) && SameText(a, b) && SameSize(a, b); });
  lines.Pair([](auto& a, auto& b) { return SameFunction(a, b) && SameText(a, b); });
  // The line's function or file was renamed.
  lines.Pair(SameText);
  // The line was reworded, or its text is unknown.
  lines.Pair([](auto& a, auto& b) { return SameFunction(a, b) && SameSize(a, b); });
  lines.Pair([&](auto& a, auto& b) { return SameFunction(a, b) && lines.InItsPlace(a, b); });
  // A function without a symbol is named by its address, which each build changes.
  lines.Pair(
      [](auto& a, auto& b) { return !a.file.empty() && a.file == b.file && SameSize(a, b); });
  return lines.Finish();
}

}  // namespace truepeak::gate
