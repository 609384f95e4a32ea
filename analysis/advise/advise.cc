#include "analysis/advise/advise.h"

#include "analysis/explain/out_of_memory.h"

namespace truepeak {

bool IsShortOfMemory(const Report& report) { return RanOutOfMemory(report); }

absl::StatusOr<Advice> Advise(const Report& /*report*/, Symbols& /*symbols*/) {
  return absl::UnimplementedError("no kind of advice is known yet");
}

}  // namespace truepeak
