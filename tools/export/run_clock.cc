#include "tools/export/run_clock.h"

#include <algorithm>
#include <utility>

namespace truepeak {

RunClock::RunClock(const Report& report) {
  std::map<std::pair<std::string, std::string>, uint64_t> by_boot;
  for (const ProcessReport& process : report.processes) {
    const trace::Process& info = process.info;
    const auto boot =
        by_boot.try_emplace({info.host(), info.boot_id()}, info.start_unix_ns() - info.start_ns());
    uint64_t end_ns = process.steps.empty() ? info.start_ns() : process.steps.back().end_ns;
    for (const std::optional<Window>& window : process.outside) {
      if (window) end_ns = std::max(end_ns, window->end_ns);
    }
    processes_[process.id] = {boot.first->second, end_ns};
  }
}

}  // namespace truepeak
