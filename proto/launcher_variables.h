#pragma once

#include <string_view>

namespace truepeak {

// How a launcher tells a process which of how many it is.
struct LauncherVariables {
  std::string_view rank;
  std::string_view world_size;
};

// With the two below, the only environment variables that a trace holds. Launchers nest, as in
// `srun torchrun`, so the innermost kind comes first.
inline constexpr LauncherVariables kLaunchers[] = {
    {"RANK", "WORLD_SIZE"},                            // torchrun
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},  // Open MPI
    {"PMI_RANK", "PMI_SIZE"},                          // MPICH and Intel MPI
    // Not SLURM_NTASKS, which a batch script has too, though it runs only once.
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},  // srun
};

// Lightning's `ddp` sets these and WORLD_SIZE, but no RANK.
inline constexpr std::string_view kLocalRankVariable = "LOCAL_RANK";
inline constexpr std::string_view kNodeRankVariable = "NODE_RANK";

}  // namespace truepeak
