#pragma once

#include <optional>
#include <set>
#include <string>

#include "ledger/model/warning.h"
#include "proto/trace.pb.h"

namespace truepeak {

// Finds out whether the NVTX range that the user chose to mark steps ever occurred. Only a whole
// run can tell, since launchers and workers have no ranges.
class NvtxNames {
 public:
  void Apply(const trace::Event& event);

  void Add(const NvtxNames& other);

  std::optional<Warning> WarningIfUnseen() const;

 private:
  std::string wanted_;
  bool found_ = false;
  std::set<std::string> others_;
};

}  // namespace truepeak
