#include "tools/metrics/metrics.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace truepeak {
namespace {

// A metric's samples, which must stand together.
class Metric {
 public:
  Metric(const char* name, const char* help)
      : name_(absl::StrCat("truepeak_", name)), help_(help) {}

  // Each label ends with a comma.
  void Add(std::string labels, const absl::AlphaNum& value) {
    if (!labels.empty()) labels.back() = '}';
    absl::StrAppend(&samples_, name_, labels.empty() ? "" : "{", labels, " ", value, "\n");
  }

  void AppendTo(std::string& page) const {
    if (samples_.empty()) return;
    absl::StrAppend(&page, "# HELP ", name_, " ", help_, "\n# TYPE ", name_,
                    name_.ends_with("_total") ? " counter\n" : " gauge\n", samples_);
  }

 private:
  std::string name_;
  const char* help_;
  std::string samples_;
};

// To Prometheus, an empty label is the same as none.
std::string Label(const char* name, std::string_view value) {
  if (value.empty()) return "";
  const std::string escaped =
      absl::StrReplaceAll(std::string(value), {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}});
  return absl::StrCat(name, "=\"", escaped, "\",");
}

std::string ProcessLabels(const ProcessView& process) {
  return Label("host", process.host) + Label("process", process.name) +
         Label("rank", process.rank ? absl::StrCat(*process.rank) : "");
}

std::string DeviceLabels(const ProcessView& process, uint32_t ordinal) {
  const auto device = process.devices.find(ordinal);
  return Label("device", absl::StrCat("cuda", ordinal)) +
         Label("uuid", device != process.devices.end() ? device->second.uuid : "");
}

class MetricsPage {
 public:
  std::string Format(const JobView& job, uint64_t now_ns) {
    for (const ProcessView& process : job.processes) {
      const std::string labels = ProcessLabels(process);
      AddReadings(process, labels);
      AddDevices(process, labels);
      AddState(process, labels, now_ns);
      AddWarnings(process.warnings, labels);
    }
    AddWarnings(job.warnings, "");
    processes_.Add("", job.process_count);
    window_.Add("", static_cast<double>(job.window_ns) / 1e9);
    std::string page;
    for (const Metric* metric :
         {&current_, &nested_, &peak_, &recent_peak_, &pool_free_, &capacity_, &steps_, &failures_,
          &running_, &complete_, &lag_, &pid_, &warnings_, &processes_, &window_}) {
      metric->AppendTo(page);
    }
    return page;
  }

 private:
  void AddReadings(const ProcessView& process, const std::string& process_labels) {
    std::set<Series> divided;
    for (const Reading& reading : process.readings) {
      if (!reading.scope.empty() && reading.current) divided.insert(reading.series);
    }
    for (const Reading& reading : process.readings) {
      const std::string labels = absl::StrCat(
          Label("series", SeriesName(reading.series)), process_labels,
          IsOnDevice(reading.series) ? DeviceLabels(process, OrdinalOf(reading.series)) : "",
          Label("scope", reading.scope), Label("accuracy", AccuracyName(reading.accuracy)));
      // A total beside its parts would make every sum count the bytes twice.
      if (reading.current && !(reading.scope.empty() && divided.contains(reading.series))) {
        (reading.nested ? nested_ : current_).Add(labels, *reading.current);
      }
      if (reading.peak) peak_.Add(labels, *reading.peak);
      if (reading.recent_peak) recent_peak_.Add(labels, *reading.recent_peak);
    }
  }

  void AddDevices(const ProcessView& process, const std::string& process_labels) {
    for (const Reading& reading : process.readings) {
      if (!IsOnDevice(reading.series, kReserved)) continue;
      const uint32_t ordinal = OrdinalOf(reading.series);
      const std::string labels = process_labels + DeviceLabels(process, ordinal);
      if (const std::optional<Reading> free = process.PoolFree(ordinal)) {
        pool_free_.Add(labels + Label("accuracy", AccuracyName(free->accuracy)), *free->current);
      }
      const auto device = process.devices.find(ordinal);
      if (device != process.devices.end() && device->second.total_bytes) {
        capacity_.Add(labels, *device->second.total_bytes);
      }
    }
  }

  void AddState(const ProcessView& process, const std::string& labels, uint64_t now_ns) {
    if (process.state >= ProcessView::kRunning) {
      steps_.Add(labels, process.step_count);
      failures_.Add(labels, process.refusal_count);
      running_.Add(labels, process.state == ProcessView::kRunning ? 1 : 0);
    }
    const bool is_measured =
        std::ranges::any_of(process.readings, [](auto& it) { return it.peak.has_value(); });
    complete_.Add(labels, is_measured && process.complete() ? 1 : 0);
    if (process.as_of_ns != 0) {
      lag_.Add(labels, static_cast<double>(now_ns - std::min(now_ns, process.as_of_ns)) / 1e9);
    }
    pid_.Add(labels, process.pid);
  }

  void AddWarnings(const std::vector<Warning>& warnings, const std::string& labels) {
    std::map<std::string, int> counts;
    for (const Warning& warning : warnings) ++counts[warning.code];
    for (const auto& [code, count] : counts) warnings_.Add(labels + Label("code", code), count);
  }

  Metric current_{"current_bytes",
                  "Live bytes. A series with scopes is given as its parts, which add up to it."};
  Metric nested_{"nested_bytes", "Live bytes of a scope that is inside another, and counts there."};
  Metric peak_{"peak_bytes",
               "The most since the process began; without a scope, of the whole series."};
  Metric recent_peak_{"recent_peak_bytes",
                      "The most in the trailing window; without a scope, of the whole series."};
  Metric pool_free_{"pool_free_bytes", "What the pools on a device hold and have not handed out."};
  Metric capacity_{"device_capacity_bytes", "The size of the device's memory."};
  Metric steps_{"steps_total", "Steps that have ended."};
  Metric failures_{"failed_allocations_total", "Requests that were refused for lack of memory."};
  Metric running_{"process_running", "1 while the process runs, and 0 once it has ended."};
  Metric complete_{"process_complete", "0 if the process's figures are missing or lack events."};
  Metric lag_{"process_lag_seconds", "The age of the figures of a running process."};
  Metric pid_{"process_pid", "The id of the process that has this name now."};
  Metric warnings_{"warnings", "Reasons to doubt the figures, by their code."};
  Metric processes_{"processes_total", "Processes that have been found."};
  Metric window_{"window_seconds", "How long a peak counts as recent."};
};

}  // namespace

std::string FormatMetrics(const JobView& job, uint64_t now_ns) {
  return MetricsPage().Format(job, now_ns);
}

}  // namespace truepeak
