#pragma once

#include <string_view>

namespace truepeak {

// The only environment variables that a trace holds. Launchers nest, as in `srun torchrun`, so the
// innermost kind comes first.
inline constexpr std::string_view kRankVariables[] = {
    "RANK",                  // torchrun
    "OMPI_COMM_WORLD_RANK",  // Open MPI
    "PMI_RANK",              // MPICH and Intel MPI
    "SLURM_PROCID",          // srun
};

}  // namespace truepeak
