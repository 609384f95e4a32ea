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
  // `window` is the value of --window, as it was typed.
  Screen(std::string run, std::string window, Unit unit)
      : run_(std::move(run)), window_(std::move(window)), unit_(unit) {}

  // The lines of one frame, cut to fit the canvas. `hint` is appended to the first line.
  std::vector<std::string> Frame(const JobSnapshot& job, const Canvas& canvas,
                                 const std::string& hint) const;

  // Moves the selection by `places` rows. At first, the process with the highest peak is selected.
  void MoveChoice(const JobSnapshot& job, int places);

 private:
  size_t ChosenOf(const std::vector<FollowedProcess>& listed) const;

  std::string run_;
  std::string window_;
  Unit unit_;
  std::string chosen_;  // The id of the selected process.
};

}  // namespace truepeak
