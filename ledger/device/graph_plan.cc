#include "ledger/device/graph_plan.h"

#include <algorithm>
#include <deque>
#include <utility>

namespace truepeak {
namespace {

void Insert(std::vector<uint64_t>& set, size_t index) {
  set.resize(std::max(set.size(), index / 64 + 1));
  set[index / 64] |= uint64_t{1} << index % 64;
}

void InsertAll(std::vector<uint64_t>& set, const std::vector<uint64_t>& more) {
  set.resize(std::max(set.size(), more.size()));
  for (size_t i = 0; i < more.size(); ++i) set[i] |= more[i];
}

bool Includes(const std::vector<uint64_t>& set, const std::vector<uint64_t>& part) {
  for (size_t i = 0; i < part.size(); ++i) {
    if ((part[i] & ~(i < set.size() ? set[i] : 0)) != 0) return false;
  }
  return true;
}

}  // namespace

void GraphPlan::Add(const trace::GraphNode& node) {
  const size_t index = IndexOf(node.node());
  nodes_[index].memory = node;
}

void GraphPlan::Add(const trace::GraphEdge& edge) {
  const size_t from = IndexOf(edge.from_node());
  const size_t to = IndexOf(edge.to_node());
  nodes_[from].dependents.push_back(to);
  ++nodes_[to].unmet_dependencies;
}

const std::vector<trace::GraphNode>& GraphPlan::Steps() {
  if (nodes_.empty()) return steps_;
  std::vector<Node> nodes = std::exchange(nodes_, {});
  indices_.clear();
  std::deque<Node*> ready;
  const auto make_ready = [&](Node& node) {
    node.memory&& node.memory->frees() ? ready.push_back(&node) : ready.push_front(&node);
  };
  for (Node& node : nodes) {
    if (node.unmet_dependencies == 0) make_ready(node);
  }
  while (!ready.empty()) {
    Node node = std::move(*ready.front());
    ready.pop_front();
    if (node.memory) Append(*node.memory, node.ancestors);
    for (const size_t index : node.dependents) {
      if (!order_is_open_) InsertAll(nodes[index].ancestors, node.ancestors);
      if (--nodes[index].unmet_dependencies == 0) make_ready(nodes[index]);
    }
  }
  return steps_;
}

size_t GraphPlan::IndexOf(uint64_t handle) {
  const auto [entry, is_new] = indices_.try_emplace(handle, nodes_.size());
  if (is_new) nodes_.emplace_back();
  return entry->second;
}

void GraphPlan::Append(const trace::GraphNode& step, StepSet& ancestors) {
  order_is_open_ |= !Includes(ancestors, step.frees() ? allocations_ : frees_);
  Insert(step.frees() ? frees_ : allocations_, steps_.size());
  Insert(ancestors, steps_.size());
  steps_.push_back(step);
}

}  // namespace truepeak
