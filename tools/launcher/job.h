#pragma once

#include <string>

#include "analysis/read/run_files.h"

namespace truepeak {

// The commands that may share an output folder.
struct Job {
  std::string id;
  bool shared = false;
  // Where a launcher gave the id: this command's place in the job. Launchers reuse ids, so a
  // folder in which the place is taken holds an earlier job.
  std::string rank_marker;
};

// An identity for this `truepeak run` alone.
LaunchFilter NewLaunch();

// `run_id` if one is given, else the launcher's job, else a job of this launch alone.
Job FindJob(const std::string& run_id, const LaunchFilter& launch);

}  // namespace truepeak
