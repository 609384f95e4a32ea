#pragma once

#include <optional>
#include <set>
#include <string>

#include "ledger/model/warning.h"
#include "proto/trace.pb.h"

namespace truepeak {

// Whether the NVTX range that was to be a step ever came. It is asked of a whole run, since
// launchers and workers have no ranges.
class NvtxNames {
 public:
  void Apply(const trace::Event& event);

  // Takes in another process's.
  void Add(const NvtxNames& other);

  std::optional<Warning> WarningIfUnseen() const;

 private:
  std::string wanted_;
  bool found_ = false;
  std::set<std::string> others_;
};

}  // namespace truepeak
