#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/follow/job_snapshot.h"
#include "tools/terminal/text_lines.h"
#include "tools/writers/words.h"

namespace truepeak {

// Lays out the frames of `truepeak watch`: a row for each process, and one process in full.
class Screen {
 public:
  // `window` is as it was typed.
  Screen(std::string run, std::string window, Unit unit)
      : run_(std::move(run)), window_(std::move(window)), unit_(unit) {}

  // The lines fit the canvas. `hint` goes at the end of the first.
  std::vector<std::string> Frame(const JobSnapshot& job, const Canvas& canvas,
                                 const std::string& hint) const;

  // Shows an earlier or a later process in full. Until then, it is the one with the highest peak.
  void MoveChoice(const JobSnapshot& job, int places);

 private:
  size_t ChosenOf(const std::vector<FollowedProcess>& listed) const;

  std::string run_;
  std::string window_;
  Unit unit_;
  // The id of the process.
  std::string chosen_;
};

}  // namespace truepeak
