#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "ledger/platform.h"

namespace truepeak {

// The allocations and frees that one launch of an executable CUDA graph makes.
class GraphPlan {
 public:
  void Add(const trace::GraphNode& node);
  void Add(const trace::GraphEdge& edge);

  // The memory nodes, in an order that the edges allow. Branches can run side by side, so a free
  // waits until nothing else can run. Call it only once the graph is whole.
  const std::vector<trace::GraphNode>& Steps();

  // After Steps(): whether some allocation and some free may run in either order. If none may,
  // every order has the same peak.
  [[nodiscard]] bool order_is_open() const { return order_is_open_; }

 private:
  // A bit for each index of `steps_`.
  using StepSet = std::vector<uint64_t>;

  struct Node {
    std::optional<trace::GraphNode> memory;
    std::vector<size_t> dependents;
    int unmet_dependencies = 0;
    StepSet ancestors;
  };

  size_t IndexOf(uint64_t handle);
  void Append(const trace::GraphNode& step, StepSet& ancestors);

  // In the trace's order, since the order of the nodes' handles could differ from run to run.
  std::vector<Node> nodes_;
  HashMap<uint64_t, size_t> indices_;
  std::vector<trace::GraphNode> steps_;
  StepSet allocations_;
  StepSet frees_;
  bool order_is_open_ = false;
};

}  // namespace truepeak
