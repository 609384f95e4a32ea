#include "interpose/core/loaded_objects.h"

#include <atomic>

#include "base/clock.h"
#include "base/sys.h"

namespace truepeak::loaded_objects {
namespace {

constinit std::atomic<int> listings = 0;
constinit std::atomic<int> forks = 0;

// Not for ever: the other side may be this very thread, interrupted by a signal.
void WaitForNone(const std::atomic<int>& count) {
  constexpr uint64_t kPatienceNs = 1'000'000'000;
  for (const uint64_t start_ns = ClockNs(); count > 0 && ClockNs() - start_ns < kPatienceNs;) {
    sys::Pause();
  }
}

}  // namespace

void Iterate(int (*visit)(dl_phdr_info*, size_t, void*), void* argument) {
  ++listings;
  // A few times at most, so that a stream of forks cannot starve this thread.
  for (int attempt = 0; forks > 0 && attempt < 3; ++attempt) {
    --listings;
    WaitForNone(forks);
    ++listings;
  }
  dl_iterate_phdr(visit, argument);
  --listings;
}

void BeforeFork() {
  ++forks;
  WaitForNone(listings);
}

void AfterForkInParent() { --forks; }

void AfterForkInChild() { listings = forks = 0; }

}  // namespace truepeak::loaded_objects
