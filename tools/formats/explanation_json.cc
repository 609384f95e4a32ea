#include "tools/formats/explanation.h"
#include "tools/formats/json_values.h"

namespace truepeak {
namespace {

Json TextOrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

void AddPlace(const StackFrame* frame, Json& object) {
  const StackFrame nowhere;
  const StackFrame& place = frame != nullptr ? *frame : nowhere;
  object["function"] = TextOrNull(place.is_code() ? place.name : "");
  object["file"] = TextOrNull(place.file);
  object["line"] = place.line != 0 ? Json(place.line) : Json();
  object["source"] = TextOrNull(place.source);
  object["binary"] = TextOrNull(place.binary);
}

void AddCause(const Holder& holder, Json& object) {
  const Cause& cause = holder.cause;
  AddPlace(cause.place, object);
  object["layer"] = TextOrNull(cause.layer);
  object["pass"] = TextOrNull(cause.pass);
  object["operation"] = TextOrNull(cause.operation);
  object["scope"] = TextOrNull(cause.scope);
  for (const StackFrame* frame : holder.frames) {
    Json& entry =
        object["stack"].emplace_back(Json{{"label", frame->Title()}, {"library", frame->library}});
    AddPlace(frame, entry);
  }
}

Json HolderJson(const Holder& holder) {
  Json object = {{"label", holder.label}, {"bytes", holder.bytes}, {"count", holder.count}};
  AddCause(holder, object);
  return object;
}

Json HoldersJson(const std::vector<Holder>& holders) {
  Json list = Json::array();
  for (const Holder& holder : holders) list.push_back(HolderJson(holder));
  return list;
}

Json StepJson(const Step* step) {
  return step != nullptr
             ? Json{{"phase", step->phase}, {"index", step->index}, {"partial", step->partial}}
             : Json();
}

Json Common(const Report& report, const ProcessReport& process, Series series, int64_t bytes) {
  const auto peak = process.peaks.find(series);
  return {{"schema", kSchemaVersion},
          {"complete", report.complete()},
          {"warnings", WarningsJson(report.warnings)},
          {"process",
           {{"id", process.id}, {"pid", process.info.pid()}, {"rank", OrNull(process.rank)}}},
          {"series", SeriesName(series)},
          {"accuracy", AccuracyName(peak != process.peaks.end() ? peak->second.accuracy
                                                                : Accuracy::kApproximate)},
          {"bytes", bytes}};
}

}  // namespace

void WritePeakJson(const Report& report, const PeakLocation& peak,
                   const std::optional<Spread>& spread, const std::vector<Holder>& holders,
                   std::ostream& out) {
  Json object = Common(report, *peak.process, peak.series, peak.figures.peak);
  object["step"] = StepJson(peak.step);
  object["outside_steps"] = peak.step == nullptr ? Json(kOutsideNames[peak.outside]) : Json();
  object["spread"] = SpreadJson(spread);
  object["holders"] = HoldersJson(holders);
  out << Dump(object) << "\n";
}

void WriteGrowthJson(const Report& report, const GrowthWindow& window,
                     const std::vector<Growth>& growths, std::ostream& out) {
  const Growth& shown = growths.front();
  Json object = Common(report, *window.process, shown.series, shown.bytes_per_step);
  object["first_step"] = StepJson(window.steps.front());
  object["last_step"] = StepJson(window.steps.back());
  object["first_bytes"] = shown.first_bytes;
  object["last_bytes"] = shown.last_bytes;
  for (const Growth& growth : growths)
    object["bytes_per_step"][SeriesName(growth.series)] = growth.bytes_per_step;
  Json& holders = object["holders"] = Json::array();
  for (const Grower& grower : shown.growers) {
    Json& holder = holders.emplace_back(HolderJson(grower.holder));
    holder["bytes"] = grower.bytes_per_step;
    holder["final_bytes"] = grower.holder.bytes;
  }
  out << Dump(object) << "\n";
}

void WriteOutOfMemoryJson(const Report& report, const OutOfMemory& failure, const Holder& asker,
                          const std::vector<Holder>& holders, std::ostream& out) {
  const FullSnapshot& snapshot = failure.snapshot;
  Json object = Common(report, *failure.process, snapshot.series, snapshot.bytes);
  object["step"] = StepJson(failure.step);
  Json& request = object["request"];
  if (failure.request != nullptr) {
    request = {{"series", SeriesName(failure.request->series)},
               {"bytes", failure.request->size_bytes},
               {"carried_on", failure.carried_on},
               {"outcome", OutcomeName(failure.request->outcome)},
               {"label", TextOrNull(asker.label)}};
    AddCause(asker, request);
  }
  object["levels"] = BySeries(snapshot.levels, [](Series, int64_t bytes) { return bytes; });
  object["cached_bytes"] = OrNull(snapshot.CachedBytes());
  object["largest_cached_bytes"] = OrNull(snapshot.largest_gap_bytes);
  object["fragmented"] = failure.IsFragmentation();
  object["holders"] = HoldersJson(holders);
  out << Dump(object) << "\n";
}

}  // namespace truepeak
