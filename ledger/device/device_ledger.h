#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "ledger/device/driver_blocks.h"
#include "ledger/device/framework_pools.h"
#include "ledger/device/graph_plan.h"
#include "ledger/device/virtual_memory.h"

namespace truepeak {

// The part of a replay that is about the CUDA driver and the pools on top of it.
class DeviceLedger {
 public:
  // The pools of a `forked` process may hold blocks from before its first event.
  DeviceLedger(Levels& levels, SlabClassifier slabs, bool forked);
  DeviceLedger(const DeviceLedger&) = delete;
  DeviceLedger& operator=(const DeviceLedger&) = delete;

  // Events must come in time order. Those of other kinds are ignored.
  void Apply(const trace::Event& event, StackId stack);

  // The largest interval of the frameworks' slabs on a device that has no block in it. Nothing if
  // there is no slab.
  std::optional<int64_t> LargestGap(uint32_t ordinal) const;

  // They have no pid.
  std::vector<Warning> Warnings() const;

 private:
  void Dispatch(const trace::Event& event, StackId stack);
  // Whether the ordinal can be believed. A process that uses a device has all of its exact series,
  // though some may stay at 0.
  bool UseDevice(uint32_t ordinal);
  bool Use(Place place);
  void AllocateInPool(const trace::PoolAllocate& allocation, StackId stack);
  void Launch(const trace::GraphLaunch& launch, StackId stack);
  void Sample(const trace::DeviceSample& sample);
  void FollowDriver();

  Levels& levels_;
  SlabClassifier slabs_;
  DriverBlocks blocks_;
  VirtualMemory virtual_memory_;
  FrameworkPools pools_;
  std::map<uint64_t, GraphPlan> graphs_;
  std::vector<bool> device_is_used_;
  // Those on which NVML has had a figure for the process.
  std::set<uint32_t> listed_devices_;
  bool has_arrays_ = false;
  bool has_open_graph_order_ = false;
  // Kept for its capacity.
  std::vector<DeviceBlock*> around_;
};

}  // namespace truepeak
