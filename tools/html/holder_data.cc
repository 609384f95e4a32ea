#include "tools/html/holder_data.h"

#include <algorithm>
#include <map>

#include "analysis/explain/attribution.h"

namespace truepeak::html {
namespace {

// Lists holders in one grouping. Unlike Attribution::Group, it describes each stack only once for
// all snapshots.
class HolderLists {
 public:
  HolderLists(Attribution& attribution, Grouping grouping, StackTable& table)
      : attribution_(attribution), grouping_(grouping), table_(table) {}

  // Once the table has reached `table_limit_bytes`, only the largest holder may add to it.
  Json Of(const Snapshot& snapshot, size_t table_limit_bytes) {
    const size_t max_rows = grouping_ == Grouping::kStack ? 500 : 50;
    const std::vector<Holding> groups = LargestFirst(snapshot);
    Column ids, bytes, counts;
    Holding other;
    for (const Holding& group : groups) {
      const bool affordable = ids_.contains(group.stack) || table_.size_bytes() < table_limit_bytes;
      // Omit all groups after the first omitted one, so that none of them is larger than a row.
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
  // The snapshot's holdings summed by group, each under the stack of its LeaderOf.
  std::vector<Holding> LargestFirst(const Snapshot& snapshot) {
    std::map<StackId, Holding> by_leader;
    for (const Holding& holding : snapshot.holdings) {
      const StackId leader = LeaderOf(holding.stack);
      Holding& group = by_leader[leader];
      group = {leader, group.bytes + holding.bytes, group.count + holding.count};
    }
    std::vector<Holding> groups;
    groups.reserve(by_leader.size());
    for (const auto& [leader, group] : by_leader) groups.push_back(group);
    std::ranges::stable_sort(groups, std::greater(), &Holding::bytes);
    return groups;
  }

  // The stack that stands for `stack`'s group: the first one seen with the same description.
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
  // The number in `table_` of each stack that has been listed.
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
    // A snapshot differs from its peak only if the trace has changed since it was analysed.
    if (snapshots[i].bytes != peak.interval->Of(peak.series).peak) continue;
    Json& entry = holders[SeriesName(peak.series)][peak.place];
    for (auto& [name, list] : lists) entry[name] = list.Of(snapshots[i], table_limit_bytes);
    table_limit_bytes = Remainder(table_limit_bytes, PageBytes(entry) + peak.place.size() + 4);
  }
  return holders;
}

}  // namespace truepeak::html
