// Each scenario starts just after cuInit, and needs two devices of 1 GiB.

#pragma once

#include <string>

#include "calls.h"
#include "driver.h"
#include "require.h"

namespace cuda_programs {

// The tests know these scenarios' sizes by heart.

// scenarios/planted.cc
void EveryKind(const Driver& cuda, const std::string& unused);
void FailingCalls(const Driver& cuda, const std::string& unused);
void Teardown(const Driver& cuda, const std::string& export_name);
void ReusedContextHandle(const Driver& cuda, const std::string& unused);
void BesideAHostMapping(const Driver& cuda, const std::string& unused);
void Legacy(const Driver& cuda, const std::string& unused);
void FreedInStreamOrder(const Driver& cuda, const std::string& unused);

// scenarios/pools.cc
void PoolLifecycle(const Driver& cuda, const std::string& unused);
void PoolPlaces(const Driver& cuda, const std::string& unused);
void ManagedPool(const Driver& cuda, const std::string& unused);
void OwnHighWaterMarks(const Driver& cuda, const std::string& unused);

// scenarios/mappings.cc
void Mappings(const Driver& cuda, const std::string& unused);
void TilePool(const Driver& cuda, const std::string& unused);

// scenarios/graphs.cc
void CapturedGraphs(const Driver& cuda, const std::string& unused);
void BuiltGraphs(const Driver& cuda, const std::string& unused);
void CallsBesideACapture(const Driver& cuda, const std::string& unused);
void InstantiatedAgain(const Driver& cuda, const std::string& unused);
void ChildGraphs(const Driver& cuda, const std::string& unused);
void ParallelBranches(const Driver& cuda, const std::string& unused);

// scenarios/arrays.cc
void Arrays(const Driver& cuda, const std::string& unused);

// scenarios/imports.cc
void Imports(const Driver& cuda, const std::string& unused);

// scenarios/cross_family.cc
void Survivors(const Driver& cuda, const std::string& ending);
void OutOfMemory(const Driver& cuda, const std::string& unused);

// These two are checked against the ledger.

// random/scenario.cc: the argument is "SEED" for every family, or "SEED:pools,graphs" for some.
void Random(const Driver& cuda, const std::string& argument);
// scenarios/concurrent.cc
void Concurrent(const Driver& cuda, const std::string& seed);

}  // namespace cuda_programs
