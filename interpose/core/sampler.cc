#include "interpose/core/sampler.h"

#include <fcntl.h>

#include <charconv>

#include "base/sys.h"
#include "interpose/core/clock.h"
#include "interpose/core/kept_file.h"
#include "proto/message_writer.h"

namespace truepeak {
namespace {

constinit KeptFile statm;

uint64_t ResidentBytes() {
  char buffer[64];
  const int64_t count = sys::Call(SYS_pread64, statm.Get(), buffer, sizeof buffer, 0);
  if (count <= 0) return 0;
  std::string_view fields(buffer, count);
  TakeUntil(fields, " ");
  uint64_t pages = 0;
  std::from_chars(fields.begin(), fields.end(), pages);
  return pages * getpagesize();
}

}  // namespace

void StartSampler() {
  statm.Close();
  statm.Open("/proc/self/statm", O_RDONLY);
}

void AppendSample(Slot& slot) {
  const uint64_t resident_bytes = ResidentBytes();
  const ClockPair now = ReadClocks();
  char buffer[48];
  MessageWriter sample(buffer);
  sample.Uint(field::Sample::kTicks, now.ticks)
      .Uint(field::Sample::kTimeNs, now.ns)
      .Uint(field::Sample::kResidentBytes, resident_bytes);
  slot.AppendEvent(Ticks(), field::Event::kSample, sample.view());
}

}  // namespace truepeak
