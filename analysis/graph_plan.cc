#include "analysis/graph_plan.h"

#include <deque>

namespace truepeak {

void GraphPlan::Add(const trace::GraphNode& node) {
  nodes_.try_emplace(node.node());
  memory_nodes_[node.node()] = node;
}

void GraphPlan::Add(const trace::GraphEdge& edge) {
  nodes_[edge.from_node()].dependents.push_back(edge.to_node());
  ++nodes_[edge.to_node()].unmet_dependencies;
}

const std::vector<trace::GraphNode>& GraphPlan::Steps() {
  std::deque<uint64_t> ready;
  const auto make_ready = [&](uint64_t id) {
    const auto memory = memory_nodes_.find(id);
    const bool frees = memory != memory_nodes_.end() && memory->second.frees();
    frees ? ready.push_back(id) : ready.push_front(id);
  };
  for (const auto& [id, node] : nodes_) {
    if (node.unmet_dependencies == 0) make_ready(id);
  }
  while (!ready.empty()) {
    const uint64_t id = ready.front();
    ready.pop_front();
    if (memory_nodes_.contains(id)) steps_.push_back(memory_nodes_[id]);
    for (const uint64_t dependent : nodes_[id].dependents) {
      if (--nodes_[dependent].unmet_dependencies == 0) make_ready(dependent);
    }
  }
  nodes_.clear();
  memory_nodes_.clear();
  return steps_;
}

}  // namespace truepeak
