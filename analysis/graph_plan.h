#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "proto/trace.pb.h"

namespace truepeak {

// What a launch of an executable graph does to memory.
class GraphPlan {
 public:
  void Add(const trace::GraphNode& node);
  void Add(const trace::GraphEdge& edge);

  // The memory nodes, in an order that the edges allow. Branches can run side by side, so each free
  // comes as late as it can. Call it only once the graph is whole.
  const std::vector<trace::GraphNode>& Steps();

 private:
  struct Node {
    std::vector<uint64_t> dependents;
    int unmet_dependencies = 0;
  };

  std::map<uint64_t, Node> nodes_;
  std::map<uint64_t, trace::GraphNode> memory_nodes_;
  std::vector<trace::GraphNode> steps_;
};

}  // namespace truepeak
