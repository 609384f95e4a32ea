#include "tools/writers/export/names.h"

#include "absl/strings/str_cat.h"
#include "tools/writers/words.h"

namespace truepeak {

std::string ProcessName(const ProcessReport& process) {
  std::string name = process.rank ? absl::StrCat("rank ", *process.rank) : "";
  if (process.role != ProcessRole::kMain) {
    absl::StrAppend(&name, name.empty() ? "" : " ", std::string(RoleName(process.role)));
  }
  return absl::StrCat(name, name.empty() ? "" : ": ", ProcessLabel(process), " on ",
                      process.info.host());
}

std::string StepMarks(bool partial, bool asynchronous) {
  if (partial) return asynchronous ? " (partial, asynchronous)" : " (partial)";
  return asynchronous ? " (asynchronous)" : "";
}

std::string StepName(const Step& step) {
  return absl::StrCat(step.phase, " step ", step.index, StepMarks(step.partial, step.asynchronous));
}

}  // namespace truepeak
