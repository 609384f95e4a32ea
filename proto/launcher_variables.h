#pragma once

#include <string_view>

namespace truepeak {

// The variables in which a launcher tells a process its rank and the number of ranks.
struct LauncherVariables {
  std::string_view rank;
  std::string_view world_size;
};

// A trace holds no environment variables but those of this file. Launchers nest, as in `srun
// torchrun`, so the innermost kind comes first.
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
