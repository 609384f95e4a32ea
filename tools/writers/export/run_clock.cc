#include "tools/writers/export/run_clock.h"

#include <utility>

namespace truepeak {

RunClock::RunClock(const Report& report) {
  std::map<std::pair<std::string, std::string>, uint64_t> by_boot;
  for (const ProcessReport& process : report.processes) {
    const trace::Process& info = process.info;
    const auto boot =
        by_boot.try_emplace({info.host(), info.boot_id()}, info.start_unix_ns() - info.start_ns());
    const std::optional<TimeRange> span = process.Lifetime();
    processes_[process.id] = {boot.first->second, span ? span->end_ns : info.start_ns()};
  }
}

}  // namespace truepeak
