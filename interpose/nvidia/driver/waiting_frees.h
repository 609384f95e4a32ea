#pragma once

#include <cuda.h>

#include <cstdint>

#include "interpose/recorder/event_writer.h"

// Records frees that may wait for the device, as cuMemFree does. The block is on the card all
// through the wait, so its free is stamped when the call returns. But the driver may hand its
// addresses to another thread before that. So a thread that has been given memory first asks the
// driver about each waiting free, and itself records those whose block has gone.
//
//   thread A                   thread B                                       used
//   cuMemFree(x) waits                                                        x
//                              cuMemAlloc gives y; x is still there           x + y
//   the driver frees x
//                              cuMemAlloc gives z; x has gone: its free       y, then y + z
//   returns, records nothing
namespace truepeak::cuda {

// A block that is being freed, or with `unmapped_bytes` a range that is being unmapped.
struct Departure {
  uint64_t address;
  uint64_t unmapped_bytes = 0;

  void AddTo(EventWriter& writer) const;
};

// Lives around the driver call of one Departure.
class WaitingFree {
 public:
  explicit WaitingFree(const Departure& departure);
  WaitingFree(const WaitingFree&) = delete;
  WaitingFree& operator=(const WaitingFree&) = delete;

  // False if the call will not wait, or cannot be watched. It must then be stamped at its start.
  bool is_watched() const { return entry_ != nullptr; }
  void Finish(bool succeeded);

  struct Entry;

 private:
  Entry* entry_ = nullptr;
  uint64_t buffer_id_ = 0;
};

CUresult RecordDeparture(const Departure& departure, auto call) {
  if (WaitingFree waiting(departure); waiting.is_watched()) {
    const CUresult result = call();
    waiting.Finish(result == CUDA_SUCCESS);
    return result;
  }
  ReleaseWriter writer;
  const CUresult result = call();
  if (result == CUDA_SUCCESS && departure.address != 0) departure.AddTo(writer);
  return result;
}

// Call it after the driver has given memory, and before recording that.
void RecordFinishedFrees();

}  // namespace truepeak::cuda
