#include "analysis/gate/changes.h"

#include <algorithm>

#include "analysis/gate/baseline.h"

namespace truepeak::gate {
namespace {

// The most that a line can hold and yet be missing from the figure.
int64_t UnlistedBytes(const Figure& figure, const Profile& profile) {
  return profile.runs == 0 ? 0 : LeastListedBytes(figure);
}

void AddLines(const Profile& before, const Profile& after, Change& change) {
  const Figure &old = *change.before, &now = *change.after;
  // A figure that the user added by hand has no lines. That is harmless only if it is tiny.
  const auto has_enough_lines = [](const Figure& figure, const Figure& other) {
    return !figure.lines.empty() || figure.bytes <= other.bytes / 10;
  };
  change.has_lines =
      before.stacks == after.stacks && has_enough_lines(old, now) && has_enough_lines(now, old);
  if (!change.has_lines) return;
  change.lines = CompareLines(old.lines, now.lines);
  const int64_t unlisted_before = UnlistedBytes(old, before);
  const int64_t unlisted_after = UnlistedBytes(now, after);
  std::erase_if(change.lines, [&](const LineChange& line) {
    return line.gain_bytes() == 0 ||
           (line.bytes_before == 0 && line.line.bytes <= unlisted_before) ||
           (line.line.bytes == 0 && line.bytes_before <= unlisted_after);
  });
}

// Whether the profile has next to none of this memory, or a job total only repeats one process.
bool IsUninformative(const Subject& subject, const Profile& profile) {
  constexpr int64_t kLeastBytes = 1 << 20;
  const Figure* figure = profile.Find(subject);
  if (figure == nullptr || figure->bytes < (subject.kind == Kind::kRun ? kLeastBytes : 1))
    return true;
  if (!subject.is_job_total()) return false;
  const Figure* largest = profile.Find({Kind::kRun, "", subject.series.substr(kJobPrefix.size())});
  return largest != nullptr && figure->bytes <= largest->bytes + kLeastBytes;
}

}  // namespace

std::vector<Change> Compare(const Profile& before, const Profile& after) {
  std::vector<Change> changes;
  for (const Figure& figure : before.figures) {
    changes.push_back({figure.subject,
                       &figure,
                       after.Find(figure.subject),
                       false,
                       {},
                       before.runs != 0,
                       after.runs != 0});
    if (changes.back().after != nullptr) AddLines(before, after, changes.back());
  }
  for (const Figure& figure : after.figures) {
    if (before.Find(figure.subject) != nullptr) continue;
    changes.push_back({figure.subject, nullptr, &figure, false, {}});
  }
  std::erase_if(changes, [&](const Change& change) {
    const Subject& subject = change.subject;
    const bool is_side =
        !before.series_were_chosen && !after.series_were_chosen &&
        (before.side_series.contains(subject.series) || after.side_series.contains(subject.series));
    return (is_side || subject.kind == Kind::kWorkers) && IsUninformative(subject, before) &&
           IsUninformative(subject, after);
  });
  std::ranges::sort(changes, InReadingOrder, &Change::subject);
  return changes;
}

std::optional<std::vector<PartChange>> CompareRoles(const Change& change) {
  if (change.before == nullptr || change.after == nullptr) return std::nullopt;
  const Parts &before = change.before->composition.roles, &after = change.after->composition.roles;
  if (before.empty() || after.empty()) return std::nullopt;
  return CompareParts(before, after);
}

std::optional<std::vector<PartChange>> CompareLayers(const Change& change) {
  if (!change.has_lines) return std::nullopt;
  const Figure &old = *change.before, &now = *change.after;
  if (!AreComparable(old.composition, now.composition)) return std::nullopt;
  std::vector<PartChange> layers = CompareParts(old.composition.layers, now.composition.layers);
  const int64_t unlisted_before = change.before_is_stored ? LeastListedLayerBytes(old) : 0;
  const int64_t unlisted_after = change.after_is_stored ? LeastListedLayerBytes(now) : 0;
  std::erase_if(layers, [&](const PartChange& one) {
    return (one.bytes_before == 0 && one.bytes <= unlisted_before) ||
           (one.bytes == 0 && one.bytes_before <= unlisted_after);
  });
  return layers;
}

bool DifferInStepSync(const Profile& one, const Profile& other) {
  return !one.steps.empty() && !other.steps.empty() && one.asynchronous != other.asynchronous;
}

}  // namespace truepeak::gate
