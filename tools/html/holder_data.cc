#include "tools/html/holder_data.h"

#include <algorithm>
#include <map>

#include "analysis/explain/attribution.h"

namespace truepeak::html {
namespace {

// Stacks that count as one holder.
struct Group {
  // Any one of them.
  StackId stack = kNoStack;
  int64_t bytes = 0;
  int64_t count = 0;
};

// Lists holders in one grouping. Unlike Attribution::Group, it describes each stack only once for
// all snapshots.
class HolderLists {
 public:
  HolderLists(Attribution& attribution, Grouping grouping, StackTable& table)
      : attribution_(attribution), grouping_(grouping), table_(table) {}

  // Once the table has grown to `table_limit_bytes`, only the largest holder is sure to be listed.
  Json Of(const Snapshot& snapshot, size_t table_limit_bytes) {
    const size_t max_rows = grouping_ == Grouping::kStack ? 500 : 50;
    const std::vector<Group> groups = LargestFirst(snapshot);
    Column ids, bytes, counts;
    Group other;
    for (const Group& group : groups) {
      const bool affordable = ids_.contains(group.stack) || table_.size_bytes() < table_limit_bytes;
      // Rows stop at the first that is left out, so that none of the others is larger than a row.
      if (other.bytes != 0 || ids.size() == max_rows || (!ids.empty() && !affordable)) {
        other.bytes += group.bytes;
        other.count += group.count;
        continue;
      }
      ids.push_back(IdOf(group.stack));
      bytes.push_back(group.bytes);
      counts.push_back(group.count);
    }
    return {Pack(ids),   Pack(bytes), Pack(counts), groups.size() - ids.size(),
            other.bytes, other.count};
  }

 private:
  std::vector<Group> LargestFirst(const Snapshot& snapshot) {
    std::map<StackId, Group> by_leader;
    for (const Holding& holding : snapshot.holdings) {
      const StackId leader = LeaderOf(holding.stack);
      Group& group = by_leader[leader];
      group = {leader, group.bytes + holding.bytes, group.count + holding.count};
    }
    std::vector<Group> groups;
    groups.reserve(by_leader.size());
    for (const auto& [leader, group] : by_leader) groups.push_back(group);
    std::ranges::stable_sort(groups, std::greater(), &Group::bytes);
    return groups;
  }

  // The first stack that was seen of those that the grouping cannot tell apart.
  StackId LeaderOf(StackId stack) {
    if (grouping_ == Grouping::kStack) return stack;
    const auto [entry, is_new] = leaders_.try_emplace(stack);
    if (is_new) {
      const std::string key = KeyOf(attribution_.Describe(stack, grouping_));
      entry->second = leaders_by_key_.try_emplace(key, stack).first->second;
    }
    return entry->second;
  }

  int64_t IdOf(StackId stack) {
    const auto [entry, is_new] = ids_.try_emplace(stack);
    if (is_new) {
      entry->second =
          grouping_ == Grouping::kStack
              ? table_.AddStack(attribution_.AllFrames(stack), attribution_.ShownFrames(stack))
              : table_.AddLabel(attribution_.Describe(stack, grouping_));
    }
    return entry->second;
  }

  Attribution& attribution_;
  Grouping grouping_;
  StackTable& table_;
  absl::flat_hash_map<StackId, StackId> leaders_;
  absl::flat_hash_map<std::string, StackId> leaders_by_key_;
  // In the table.
  absl::flat_hash_map<StackId, int64_t> ids_;
};

}  // namespace

Json HoldersFor(const ProcessReport& process, std::span<const WantedPeak> peaks,
                std::span<const Snapshot> snapshots, Symbols& symbols, StackTable& table,
                size_t budget_bytes) {
  peaks = peaks.first(std::min(peaks.size(), MostPeaksWithin(budget_bytes)));
  Attribution attribution(*process.file, symbols);
  std::pair<const char*, HolderLists> lists[] = {{"line", {attribution, Grouping::kLine, table}},
                                                 {"layer", {attribution, Grouping::kLayer, table}},
                                                 {"scope", {attribution, Grouping::kScope, table}},
                                                 {"stack", {attribution, Grouping::kStack, table}}};
  Json holders = Json::object();
  size_t table_limit_bytes = table.size_bytes() + budget_bytes;
  for (size_t i = 0; i < peaks.size() && (i == 0 || table.size_bytes() < table_limit_bytes); ++i) {
    const WantedPeak& peak = peaks[i];
    // They differ only if the trace has changed since it was analysed.
    if (snapshots[i].bytes != peak.interval->Of(peak.series).peak) continue;
    Json& entry = holders[SeriesName(peak.series)][peak.place];
    for (auto& [name, list] : lists) entry[name] = list.Of(snapshots[i], table_limit_bytes);
    table_limit_bytes = Remainder(table_limit_bytes, PageBytes(entry) + peak.place.size() + 4);
  }
  return holders;
}

}  // namespace truepeak::html
