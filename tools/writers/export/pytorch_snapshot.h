#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "analysis/replay/pool_history.h"
#include "analysis/symbols/symbols.h"
#include "tools/writers/export/run_clock.h"

namespace truepeak {

// A pickle like that of torch.cuda.memory._dump_snapshot(), for PyTorch's memory viewer. `pools`
// is from ReplayPools.
std::string PyTorchSnapshot(const ProcessReport& process,
                            const std::map<uint32_t, PoolHistory>& pools, const RunClock& clock,
                            Symbols& symbols);

}  // namespace truepeak
