#include "analysis/process_facts.h"

namespace truepeak {

void DescribeDevices(const trace::Event& event, std::map<uint32_t, Device>& devices) {
  if (event.has_cuda_device())
    devices[event.cuda_device().ordinal()].uuid = event.cuda_device().uuid();
  if (event.device_sample().has_total_bytes()) {
    devices[event.device_sample().ordinal()].total_bytes = event.device_sample().total_bytes();
  }
  if (event.has_torch_sample()) {
    devices[event.torch_sample().ordinal()].allocation_retries =
        event.torch_sample().allocation_retries();
  }
}

ProcessEnd EndOf(const TraceFile& file) {
  const trace::EndKind kind = file.end ? file.end->kind() : trace::UNKNOWN_END;
  if (kind == trace::EXITED) return {ProcessEnd::kExit, file.end->code()};
  if (kind == trace::SIGNALED) return {ProcessEnd::kSignal, file.end->code()};
  return {};
}

}  // namespace truepeak
