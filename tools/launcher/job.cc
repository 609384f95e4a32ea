#include "tools/launcher/job.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/clock.h"

namespace truepeak {
namespace {

struct Launcher {
  const char* name;
  // The variables that identify the job. The launcher is in use if the first of them is set.
  std::vector<const char*> job_variables;
  std::vector<const char*> rank_variables;
};

std::string Values(const std::vector<const char*>& names) {
  std::string values;
  for (const char* name : names) {
    if (const char* value = std::getenv(name)) absl::StrAppend(&values, "-", value);
  }
  return values;
}

// Whether this is a torchrun job with its own id and restarts enabled. It may start a rank again
// with the same restart count or another world size, and refusing that rank would end the job.
bool IsNamedAndMayRestart() {
  const std::string name = Values({"TORCHELASTIC_RUN_ID"});
  const std::string restarts = Values({"TORCHELASTIC_MAX_RESTARTS"});
  return !name.empty() && name != "-none" && !restarts.empty() && restarts != "-0";
}

}  // namespace

LaunchFilter NewLaunch() {
  utsname system{};
  uname(&system);
  const std::string host = absl::StrReplaceAll(system.nodename, {{"/", "_"}});
  return {host, absl::StrCat(host, "-", getpid(), "-", ClockNs(CLOCK_REALTIME))};
}

Job FindJob(const std::string& run_id, const LaunchFilter& launch) {
  if (!run_id.empty()) return {run_id, /*shared=*/true, ""};
  if (IsNamedAndMayRestart()) {
    return {"torchrun" + Values({"TORCHELASTIC_RUN_ID", "SLURM_JOB_ID"}), /*shared=*/true, ""};
  }
  // Innermost launcher first. torchrun's id alone cannot tell jobs apart: its default is "none".
  const Launcher launchers[] = {
      {"torchrun",
       {"TORCHELASTIC_RUN_ID", "WORLD_SIZE", "SLURM_JOB_ID"},
       {"RANK", "TORCHELASTIC_RESTART_COUNT"}},
      {"openmpi", {"OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE"}, {"OMPI_COMM_WORLD_RANK"}},
      {"slurm", {"SLURM_JOB_ID", "SLURM_STEP_ID"}, {"SLURM_PROCID", "SLURM_RESTART_COUNT"}},
  };
  for (const Launcher& launcher : launchers) {
    if (std::getenv(launcher.job_variables.front()) == nullptr) continue;
    return {launcher.name + Values(launcher.job_variables), /*shared=*/true,
            absl::StrReplaceAll("rank" + Values(launcher.rank_variables), {{"/", "_"}})};
  }
  return {launch.launch_id, /*shared=*/false, ""};
}

}  // namespace truepeak
