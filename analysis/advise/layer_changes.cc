// The changes of changes.h that work on a model's repeated layers.

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "analysis/advise/changes.h"

namespace truepeak::advice {
namespace {

constexpr int kLeastFlatLayers = 6;

// Splits a forward pass into the calls of the groups.
std::vector<std::span<Block>> CallsIn(std::span<Block> forward, const RepeatedLayers& layers) {
  std::vector<std::span<Block>> calls;
  for (size_t first = 0, end = 0; first < forward.size(); first = end) {
    const std::optional<int64_t> group = layers.GroupOf(forward[first]);
    while (end < forward.size() && layers.GroupOf(forward[end]) == group) ++end;
    if (group) calls.push_back(forward.subspan(first, end - first));
  }
  return calls;
}

// The last block to outlive a call, passing over small by-products such as a norm's statistics.
Block* OutputOf(std::span<Block> call) {
  constexpr size_t kCandidates = 4;
  std::vector<Block*> last;
  for (size_t i = call.size(); i-- > 0 && last.size() < kCandidates;) {
    if (call[i].follows_batch && call[i].death > call.back().birth) last.push_back(&call[i]);
  }
  if (last.empty()) return nullptr;
  const int64_t largest_bytes = std::ranges::max(last, {}, &Block::bytes)->bytes;
  return *std::ranges::find_if(last, [&](Block* one) { return one->bytes >= largest_bytes / 16; });
}

// A checkpointed call keeps only its output. It runs again as its own backward pass begins:
//
//                   forward    backward               forward    backward
//                   A    B     B    A                 A    B     B    A
//   saved in A      ====================              ====            ====
//   A's output         ============          becomes     ==============
//   saved in B           ==========                        ====  ====
void CheckpointCall(std::span<Block> call, const Round& round, std::span<const Block> backward,
                    const RepeatedLayers& layers, std::vector<Block>& recomputed) {
  const Time start = call.front().birth, end = call.back().birth + 0.5;
  Block* output = OutputOf(call);
  const auto is_dropped = [&](const Block& block) {
    return block.role == Role::kActivations && &block != output &&
           block.death >= round.backward_start;
  };
  Time again = kNever;
  for (const Block& block : call) {
    if (is_dropped(block)) again = std::min(again, block.death);
  }
  // That is when a saved block is first freed. The call's backward pass began somewhat earlier.
  auto earlier = std::ranges::lower_bound(backward, again, {}, &Block::birth);
  while (again != kNever && earlier != backward.begin() &&
         layers.GroupOf(*--earlier) == layers.GroupOf(call.front())) {
    again = earlier->birth;
  }
  const auto squeezed = [&](Time time) {
    return again - 0.4 + 0.3 * (std::min(time, end) - start) / (end - start);
  };
  for (Block& block : call) {
    const bool drops = is_dropped(block);
    if (again != kNever && (block.role == Role::kActivations || block.role == Role::kTemporaries)) {
      recomputed.push_back(block);
      recomputed.back().birth = squeezed(block.birth);
      const bool is_needed =
          drops || (&block == output && block.role == Role::kActivations && block.death > again);
      if (!is_needed) recomputed.back().death = squeezed(block.death);
    }
    // Autocast keeps its copies of the weights until the forward pass is over.
    if (drops) block.death = block.follows_batch ? end : round.backward_start;
  }
  EndAtNextUse(call, [&](const Block& block) {
    return block.role == Role::kActivations && block.death == end;
  });
  // The next call keeps the output, as its own input, until its backward pass is over.
  if (output == nullptr || again == kNever) return;
  if (output->role == Role::kActivations || output->death < again) output->death = again - 0.5;
}

// For each group, the time from its first block in a pass to just after its last.
using GroupTimes = std::map<int64_t, std::pair<Time, Time>>;
GroupTimes TimesOfGroups(std::span<const Block> pass, const RepeatedLayers& layers) {
  GroupTimes times;
  for (const Block& block : pass) {
    if (const std::optional<int64_t> group = layers.GroupOf(block)) {
      times.try_emplace(*group, block.birth, 0).first->second.second = block.birth + 0.5;
    }
  }
  return times;
}

std::pair<Time, Time> SpanOf(const GroupTimes& times) {
  std::pair<Time, Time> all(kNever, 0);
  for (const auto& [group, time] : times) {
    all = {std::min(all.first, time.first), std::max(all.second, time.second)};
  }
  return all;
}

}  // namespace

std::optional<int64_t> RepeatedLayers::GroupOf(const Block& block) const {
  const Origin& origin = *block.origin;
  const auto list = std::ranges::lower_bound(lists, origin.list);
  if (origin.position < 0 || list == lists.end() || *list != origin.list) return std::nullopt;
  const int group = origin.position / group_size;
  if (group_size > 1 && group >= group_count - 1) return std::nullopt;
  return ((list - lists.begin()) << 32) + group;
}

std::optional<RepeatedLayers> FindRepeatedLayers(const Lifetimes& step) {
  struct List {
    std::set<int> nested;
    int64_t length = 0;
    double bytes = 0;
  };
  std::map<std::string, List> lists;
  RepeatedLayers layers;
  for (const Block& block : step.BornIn(step.start, kNever)) {
    const Origin& origin = *block.origin;
    if (origin.position < 0) continue;
    layers.is_checkpointed |= origin.is_checkpointed;
    List& list = lists[origin.list];
    if (origin.is_nested) list.nested.insert(origin.position);
    list.length = std::max(list.length, int64_t{origin.position} + 1);
    if (block.role == Role::kActivations) list.bytes += static_cast<double>(block.bytes);
  }
  for (const auto& [path, list] : lists) {
    if (list.nested.empty()) continue;
    layers.lists.push_back(path);
    layers.group_count += static_cast<int>(list.nested.size());
  }
  if (!layers.lists.empty()) return layers;
  if (lists.empty()) return std::nullopt;
  const auto& [path, flat] =
      *std::ranges::max_element(lists, {}, [](const auto& one) { return one.second.bytes; });
  if (flat.length < kLeastFlatLayers) return std::nullopt;
  layers.lists = {path};
  layers.group_count = static_cast<int>(std::lround(std::sqrt(flat.length)));
  layers.group_size = static_cast<int>(flat.length / layers.group_count);
  return layers;
}

void Checkpoint(Lifetimes& step, const RepeatedLayers& layers) {
  if (step.work != Lifetimes::kTraining) return;
  step.SortByBirth();
  std::vector<Block> recomputed;
  for (const Round& round : step.rounds) {
    for (const std::span<Block> call :
         CallsIn(step.BornIn(round.forward_start, round.backward_start), layers)) {
      CheckpointCall(call, round, step.BornIn(round.backward_start, round.backward_end), layers,
                     recomputed);
    }
  }
  step.Add(recomputed);
}

std::optional<ShardSizes> FindShardSizes(const Lifetimes& step, const RepeatedLayers& layers) {
  if (step.rounds.empty() || layers.group_size > 1) return std::nullopt;
  int64_t weight_bytes = 0, gradient_bytes = 0;
  for (const Block& block : step.blocks) {
    if (block.role == Role::kParameters) weight_bytes += block.bytes;
  }
  std::map<int64_t, int64_t> groups;
  const Round& round = step.rounds.front();
  for (const Block& block : step.BornIn(round.backward_start, round.backward_end)) {
    if (block.role != Role::kGradients) continue;
    gradient_bytes += block.bytes;
    if (const std::optional<int64_t> group = layers.GroupOf(block)) groups[*group] += block.bytes;
  }
  if (groups.empty() || gradient_bytes < weight_bytes - weight_bytes / 10) return std::nullopt;
  ShardSizes sizes{.root_bytes = gradient_bytes};
  for (const auto& [group, bytes] : groups) {
    sizes.largest_group_bytes = std::max(sizes.largest_group_bytes, bytes);
    sizes.root_bytes -= bytes;
  }
  return sizes;
}

// FSDP2 keeps the root's weights whole for a round. A group's weights pass through a buffer, and
// the next group's are fetched meanwhile. In the backward pass a group also has its whole
// gradients, and the previous group's are in a buffer on their way to the other ranks.
void Shard(Lifetimes& step, const RepeatedLayers& layers, const ShardSizes& sizes, int64_t ranks) {
  static const Origin kOfFsdp;
  step.SortByBirth();
  std::vector<Block> whole;
  const auto gather = [&](Time from, Time to, int64_t bytes) {
    whole.push_back({from, to, bytes, Role::kCommunication, &kOfFsdp});
  };
  const auto [group_bytes, root_bytes] = sizes;
  for (const Round& round : step.rounds) {
    const std::span<const Block> backward = step.BornIn(round.backward_start, round.backward_end);
    const auto [first_call, last_call] =
        SpanOf(TimesOfGroups(step.BornIn(round.forward_start, round.backward_start), layers));
    gather(round.forward_start, round.backward_end, root_bytes + group_bytes);
    gather(round.forward_start, std::min(first_call, round.backward_start), root_bytes);
    gather(first_call, last_call, group_bytes);
    const GroupTimes returns = TimesOfGroups(backward, layers);
    const auto [first_return, last_return] = SpanOf(returns);
    for (const auto& [group, time] : returns) {
      if (time.second != last_return) gather(time.first, time.second, group_bytes);
      if (time.first != first_return) gather(time.first, time.second, group_bytes);
    }
    for (const Block& block : backward) {
      if (block.role != Role::kGradients) continue;
      const std::optional<int64_t> group = layers.GroupOf(block);
      gather(block.birth, group ? returns.at(*group).second : round.backward_end,
             block.bytes - block.bytes / ranks);
    }
  }
  // DDP's buckets go.
  std::erase_if(step.blocks, [](const Block& block) { return block.role == Role::kCommunication; });
  for (Block& block : step.blocks) {
    if (block.role == Role::kParameters || block.role == Role::kGradients ||
        block.role == Role::kOptimizerState || block.IsOf(Origin::kOptimizer)) {
      block.Scale(1.0 / static_cast<double>(ranks));
    }
  }
  step.Add(whole);
}

}  // namespace truepeak::advice
