#include "analysis/model/rank_set.h"

#include <algorithm>
#include <charconv>
#include <iterator>

#include "absl/strings/str_cat.h"

namespace truepeak {
namespace {

std::optional<uint32_t> ParseRank(std::string_view text) {
  uint32_t rank = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), rank);
  return error == std::errc() && end == text.end() ? std::optional(rank) : std::nullopt;
}

}  // namespace

std::optional<RankSet> RankSet::Parse(std::string_view text) {
  const size_t dash = text.find('-');
  const std::optional<uint32_t> first = ParseRank(text.substr(0, dash));
  const std::optional<uint32_t> last = dash == text.npos ? first : ParseRank(text.substr(dash + 1));
  if (!first || !last || *last < *first) return std::nullopt;
  RankSet ranks;
  ranks.Add(*first, *last);
  return ranks;
}

void RankSet::Add(uint32_t first, uint32_t last) {
  auto next = ranges_.upper_bound(first);
  if (next != ranges_.begin() && uint64_t{std::prev(next)->second} + 1 >= first) --next;
  while (next != ranges_.end() && next->first <= uint64_t{last} + 1) {
    first = std::min(first, next->first);
    last = std::max(last, next->second);
    next = ranges_.erase(next);
  }
  ranges_.emplace(first, last);
}

void RankSet::Add(const RankSet& other) {
  for (const auto& [first, last] : other.ranges_) Add(first, last);
}

RankSet RankSet::Without(const RankSet& other) const {
  RankSet rest;
  for (const auto& [first, last] : ranges_) {
    uint64_t next = first;
    for (const auto& [cut_first, cut_last] : other.ranges_) {
      if (cut_last < next || cut_first > last) continue;
      if (cut_first > next) rest.Add(next, cut_first - 1);
      next = uint64_t{cut_last} + 1;
    }
    if (next <= last) rest.Add(next, last);
  }
  return rest;
}

uint64_t RankSet::size() const {
  uint64_t count = 0;
  for (const auto& [first, last] : ranges_) count += uint64_t{last} - first + 1;
  return count;
}

bool RankSet::Contains(uint32_t rank) const {
  const auto next = ranges_.upper_bound(rank);
  return next != ranges_.begin() && std::prev(next)->second >= rank;
}

std::string RankSet::Text() const {
  constexpr size_t kMostRanges = 8;
  std::string text;
  size_t shown = 0;
  uint64_t left = size();
  for (const auto& [first, last] : ranges_) {
    if (shown++ == kMostRanges) return absl::StrCat(text, " and ", left, " more");
    absl::StrAppend(&text, text.empty() ? "" : ", ", first);
    if (last != first) absl::StrAppend(&text, last - first == 1 ? ", " : "-", last);
    left -= uint64_t{last} - first + 1;
  }
  return text;
}

std::string RankSet::Phrase() const { return (size() == 1 ? "rank " : "ranks ") + Text(); }

}  // namespace truepeak
