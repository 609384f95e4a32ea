#pragma once

#include <cstddef>
#include <vector>

#include "driver.h"

namespace cuda_programs {

// Builds a graph in which each node depends on the one before. It takes turns with the functions
// that can add a memory node.
class GraphBuilder {
 public:
  explicit GraphBuilder(const Driver& cuda);

  CUdeviceptr Allocate(std::size_t size_bytes, CUdevice device = 0);
  void Free(CUdeviceptr pointer);
  void AddEmpty();
  void MoveIn(CUgraph child);

  // The next node will depend on none.
  void StartBranch() { last_.clear(); }
  // Makes the oldest node depend on the newest.
  void PutLastNodeFirst();

  [[nodiscard]] CUgraph Graph() const { return graph_; }

 private:
  void Add(CUgraphNodeParams& parameters);
  void Append(CUgraphNode node);

  const Driver& cuda_;
  CUgraph graph_ = nullptr;
  std::vector<CUgraphNode> nodes_;
  std::vector<CUgraphNode> last_;  // One node, or none.
};

}  // namespace cuda_programs
