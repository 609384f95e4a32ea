#include "step.h"

#include <truepeak.h>

#include <iostream>
#include <string>
#include <utility>

#include "live_step.h"

namespace cuda_programs {
namespace {

constexpr std::pair<const char*, cudasim::Kind> kDeviceSeries[] = {
    {"driver", cudasim::Kind::kDevice},       {"reserved", cudasim::Kind::kReserved},
    {"allocated", cudasim::Kind::kAllocated}, {"used", cudasim::Kind::kUsed},
    {"managed", cudasim::Kind::kManaged},
};

void PrintSeries(const std::string& name, const cudasim::Usage& usage) {
  std::cout << '"' << name << R"(": {"start": )" << usage.start_bytes << R"(, "peak": )"
            << usage.peak_bytes << R"(, "end": )" << usage.current_bytes << '}';
}

}  // namespace

Step::Step(const Ledger& ledger, const char* phase) : ledger_(ledger), phase_(phase) {
  ledger_.begin_window();
  truepeak_step_begin(phase);
}

Step::~Step() {
  truepeak_step_end();
  std::cout << R"({"phase": ")" << phase_ << R"(", "waits": )" << ledger_.wait_count()
            << R"(, "live": )" << LastStepAsJson() << R"(, "memory": {)";
  for (int device = 0; device < kDeviceCount; ++device) {
    for (const auto& [name, kind] : kDeviceSeries) {
      PrintSeries("cuda" + std::to_string(device) + "." + name, ledger_.usage(device, kind));
      std::cout << ", ";
    }
  }
  PrintSeries("host.pinned", ledger_.usage(cudasim::kAllDevices, cudasim::Kind::kPinned));
  std::cout << "}}\n";
}

}  // namespace cuda_programs
