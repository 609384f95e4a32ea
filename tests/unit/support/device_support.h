#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "tests/unit/support/trace_builder.h"

// Device events for TraceBuilder::Add, and the figures that come of them. `more` is further fields,
// in protobuf's text format.
namespace truepeak::device_test {

inline constexpr Series kUsed0 = DeviceSeries(0, kUsed);
inline constexpr Series kAllocated0 = DeviceSeries(0, kAllocated);
inline constexpr Series kReserved0 = DeviceSeries(0, kReserved);
inline constexpr Series kDriver0 = DeviceSeries(0, kDriver);
inline constexpr Series kManaged0 = DeviceSeries(0, kManaged);

// Far enough apart for any block of these tests.
inline constexpr uint64_t kA = 0x100000;
inline constexpr uint64_t kB = 0x200000;
inline constexpr uint64_t kC = 0x300000;

std::string DriverAlloc(uint64_t address, uint64_t size_bytes, const std::string& more = "");
std::string DriverFree(uint64_t address);
std::string PoolSize(uint64_t pool, uint64_t reserved_bytes, const std::string& more = "");

std::string Create(uint64_t handle, uint64_t size_bytes, const std::string& more = "");
std::string Release(uint64_t handle);
std::string Map(uint64_t address, uint64_t size_bytes, uint64_t handle);
std::string Unmap(uint64_t address, uint64_t size_bytes);

// A block of a framework's pool.
std::string Tensor(uint64_t pool, uint64_t address, uint64_t size_bytes,
                   const std::string& more = "place: ON_DEVICE");
std::string TensorFree(uint64_t pool, uint64_t address);
std::string PendingFree(uint64_t pool, uint64_t address);

// A series in each step.
std::vector<Figures> Steps(const TraceBuilder& trace, Series series);
// Over the whole run; 0 for a series that is absent.
int64_t Peak(const TraceBuilder& trace, Series series);
std::vector<std::string> WarningCodes(const TraceBuilder& trace);
std::set<std::string> ApproximateSeries(const TraceBuilder& trace);
// "SERIES BYTES" for each.
std::vector<std::string> Failures(const TraceBuilder& trace);

}  // namespace truepeak::device_test
