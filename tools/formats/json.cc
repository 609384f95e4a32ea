// Written piece by piece, a step to a line: a tree of a long run would take gigabytes.

#include "tools/formats/formats.h"
#include "tools/formats/json_values.h"

namespace truepeak {
namespace {

Json PeaksJson(const std::map<Series, SeriesPeak>& peaks) {
  return BySeries(peaks, [](Series, const SeriesPeak& peak) { return peak.bytes; });
}

Json MemoryJson(const ProcessReport& process, const Window& window) {
  Json memory = Json::object();
  for (const auto& [series, peak] : process.peaks) {
    if (!window.Knows(series)) continue;
    const Figures figures = window.Of(series);
    memory[SeriesName(series)] = {
        {"start", figures.start}, {"peak", figures.peak}, {"end", figures.end}};
  }
  return memory;
}

Json FailuresJson(const ProcessReport& process) {
  Json failures = Json::array();
  for (const FailedAllocation& failure : process.failures) {
    const bool in_step = !failure.phase.empty();
    failures.push_back({{"series", SeriesName(failure.series)},
                        {"bytes", failure.size_bytes},
                        {"time_ns", failure.time_ns},
                        {"phase", in_step ? Json(failure.phase) : Json()},
                        {"index", in_step ? Json(failure.index) : Json()}});
  }
  return failures;
}

Json TallyJson(const Tally& tally) { return {{"count", tally.count}, {"bytes", tally.bytes}}; }

Json CuptiJson(const CuptiComparison& comparison) {
  return {{"agreed", TallyJson(comparison.agreed)},
          {"only_cupti", TallyJson(comparison.only_cupti)},
          {"only_hooks", comparison.only_hooks ? TallyJson(*comparison.only_hooks) : Json()}};
}

Json StepJson(const ProcessReport& process, const Step& step) {
  return {{"phase", step.phase},
          {"index", step.index},
          {"epoch", OrNull(step.epoch)},
          {"source", SourceName(step.source)},
          {"start_ns", step.start_ns},
          {"end_ns", step.end_ns},
          {"partial", step.partial},
          {"asynchronous", step.asynchronous},
          {"memory", MemoryJson(process, step)}};
}

// All but its steps.
Json ProcessJson(const ProcessReport& process) {
  Json devices = Json::array();
  for (const auto& [ordinal, device] : process.devices) {
    devices.push_back({{"ordinal", ordinal},
                       {"uuid", device.uuid},
                       {"total_bytes", OrNull(device.total_bytes)},
                       {"static_bytes", OrNull(device.static_bytes)},
                       {"allocation_retries", OrNull(device.allocation_retries)}});
  }
  Json outside = Json::object();
  for (size_t i = 0; i < kOutsideNames.size(); ++i) {
    if (!process.outside[i]) continue;
    outside[std::string(kOutsideNames[i])] = MemoryJson(process, *process.outside[i]);
  }
  const trace::Process& info = process.info;
  return {{"id", process.id},
          {"pid", info.pid()},
          {"parent_pid", info.parent_pid()},
          {"host", info.host()},
          {"rank", OrNull(process.rank)},
          {"role", RoleName(process.role)},
          {"works_for", process.works_for.empty() ? Json() : Json(process.works_for)},
          {"argv", std::vector<std::string>(info.argv().begin(), info.argv().end())},
          {"end", {{"kind", EndKindName(process.end.kind)}, {"code", OrNull(process.end.code)}}},
          {"devices", devices},
          {"cupti", process.cupti ? CuptiJson(*process.cupti) : Json()},
          {"peaks", PeaksJson(process.peaks)},
          {"outside_steps", outside},
          {"failed_allocation_count", process.failure_count},
          {"failed_allocations", FailuresJson(process)}};
}

Json JobJson(const Report& report) {
  Json hosts = Json::array();
  for (const HostReport& host : report.hosts) {
    hosts.push_back({{"host", host.name}, {"peaks", PeaksJson(host.peaks)}});
  }
  const std::map<Series, SeriesPeak> peaks = report.JobPeaks();
  const Json accuracy =
      BySeries(peaks, [](Series, const SeriesPeak& peak) { return AccuracyName(peak.accuracy); });
  return {{"peaks", PeaksJson(peaks)}, {"accuracy", accuracy}, {"hosts", hosts}};
}

// All but its processes.
Json ReportJson(const Report& report) {
  const Json series = BySeries(report.Accuracies(), [](Series, Accuracy accuracy) {
    return Json{{"accuracy", AccuracyName(accuracy)}};
  });
  return {{"schema", kSchemaVersion},
          {"complete", report.complete()},
          {"warnings", WarningsJson(report.warnings)},
          {"series", series},
          {"job", JobJson(report)}};
}

// Writes `head` with one more member: a list that `write_item` fills.
template <typename Items, typename WriteItem>
void WriteWithList(const Json& head, const char* list, const Items& items, WriteItem write_item,
                   const std::string& indent, std::ostream& out) {
  out << "{\n";
  for (const auto& member : head.items()) {
    out << indent << "  \"" << member.key() << "\": " << Dump(member.value()) << ",\n";
  }
  out << indent << "  \"" << list << "\": [";
  for (const auto& item : items) {
    out << (&item == &items.front() ? "\n" : ",\n") << indent << "    ";
    write_item(item);
  }
  out << (items.empty() ? "" : "\n" + indent + "  ") << "]\n" << indent << "}";
}

}  // namespace

void WriteJson(const Report& report, std::ostream& out) {
  const auto write_process = [&](const ProcessReport& process) {
    const auto write_step = [&](const Step& step) { out << Dump(StepJson(process, step)); };
    WriteWithList(ProcessJson(process), "steps", process.steps, write_step, "    ", out);
  };
  WriteWithList(ReportJson(report), "processes", report.processes, write_process, "", out);
  out << "\n";
}

std::string JsonString(const std::string& text) { return Dump(text); }

}  // namespace truepeak
