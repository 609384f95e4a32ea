#pragma once

#include <memory>

#include "random/world.h"

namespace cuda_programs {

// Makes random calls of one family. It keeps only what it needs to make valid calls; the expected
// figures are the ledger's.
class Family {
 public:
  explicit Family(World& world) : world_(world), cuda_(world.cuda) {}
  virtual ~Family() = default;

  // Starts with World::Current() current, and leaves no capture open.
  virtual void Call() = 0;
  // Comes just before the context ends, while it is current.
  virtual void LeaveContext(CUcontext /*context*/) {}

 protected:
  World& world_;
  const Driver& cuda_;
};

std::unique_ptr<Family> RandomArrays(World& world);
std::unique_ptr<Family> RandomBlocks(World& world);
std::unique_ptr<Family> RandomGraphs(World& world);
std::unique_ptr<Family> RandomImports(World& world);
std::unique_ptr<Family> RandomMappings(World& world);
std::unique_ptr<Family> RandomPools(World& world);
std::unique_ptr<Family> RandomWaits(World& world);

}  // namespace cuda_programs
