#include "analysis/job/cards.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

namespace truepeak {
namespace {

std::vector<CardUser> CardsOf(const ProcessReport& process) {
  std::vector<CardUser> cards;
  for (const auto& [ordinal, device] : process.devices) {
    if (!device.uuid.empty() && ordinal < kMaxDevices) cards.push_back({&process, ordinal});
  }
  return cards;
}

// Whether the process used a GPU whose UUID is unknown. Some card's total then lacks that memory.
bool UsesAnUnknownCard(const ProcessReport& process) {
  return std::ranges::any_of(process.peaks, [&](const auto& entry) {
    if (!IsOnDevice(entry.first, kUsed) || entry.second.bytes == 0) return false;
    const auto device = process.devices.find(OrdinalOf(entry.first));
    return device == process.devices.end() || device->second.uuid.empty();
  });
}

// The worst accuracy among the users' parts, or nothing if a part was not measured. A user that has
// only a CUDA context adds only to kProcess, and need not have the other series.
std::optional<Accuracy> AccuracyOfSum(std::span<const CardUser> users, DeviceKind which) {
  std::optional<Accuracy> worst;
  for (const CardUser& user : users) {
    const auto peak = user.process->peaks.find(user.SeriesOf(which));
    if (peak != user.process->peaks.end()) {
      worst = std::max(worst.value_or(Accuracy::kExact), peak->second.accuracy);
    } else if (which == kProcess || user.PeakOf(kDriver) > 0) {
      return std::nullopt;
    }
  }
  return worst;
}

std::optional<CardUser> OwnCardOf(const ProcessReport& process) {
  const std::vector<CardUser> cards = CardsOf(process);
  if (cards.empty()) return std::nullopt;
  const auto step =
      std::ranges::find(process.steps.rbegin(), process.steps.rend(), false, &Step::partial);
  const CardUser own = std::ranges::max(cards, {}, [&](const CardUser& card) {
    const Figures used = step != process.steps.rend() ? step->Of(card.SeriesOf(kUsed)) : Figures{};
    return std::pair(used.peak > used.start, card.PeakOf(kUsed));
  });
  return own.PeakOf(kUsed) > 0 ? std::optional(own) : std::nullopt;
}

bool RanSideBySide(const ProcessReport& one, const ProcessReport& other) {
  const std::optional<TimeRange> first = one.Lifetime(), second = other.Lifetime();
  return one.info.host() == other.info.host() && first && second && first->Overlaps(*second);
}

}  // namespace

std::vector<CardUser> UsersOf(const std::string& uuid, std::span<const ProcessReport> processes) {
  std::vector<CardUser> users;
  for (const ProcessReport& process : processes) {
    for (const CardUser& user : CardsOf(process)) {
      if (user.device().uuid == uuid) users.push_back(user);
    }
  }
  return users;
}

std::vector<CardReport> SumCards(std::span<const ProcessReport> processes,
                                 const JobTotals& totals) {
  std::map<std::string, std::vector<CardUser>> users_by_card;
  for (const ProcessReport& process : processes) {
    for (const CardUser& user : CardsOf(process)) users_by_card[user.device().uuid].push_back(user);
  }
  const Accuracy at_best =
      std::ranges::any_of(processes, UsesAnUnknownCard) ? Accuracy::kApproximate : Accuracy::kExact;
  std::vector<CardReport> cards;
  for (const auto& [uuid, users] : users_by_card) {
    CardReport& card = cards.emplace_back(CardReport{uuid, users.size(), {}});
    for (const DeviceKind which : JobTotals::kCardSeries) {
      const std::optional<int64_t> bytes = totals.PeakOnCard(uuid, which);
      const std::optional<Accuracy> accuracy = AccuracyOfSum(users, which);
      if (bytes && accuracy) card.peaks[which] = {*bytes, std::max(*accuracy, at_best)};
    }
  }
  return cards;
}

std::vector<MisplacedMemory> FindMisplacedMemory(const Report& report) {
  // A main process's own card, by the process's id and by the card's UUID.
  std::map<std::string_view, CardUser> own_cards;
  std::map<std::string_view, std::vector<CardUser>> owners;
  for (const ProcessReport& process : report.processes) {
    const std::optional<CardUser> own = OwnCardOf(process);
    if (process.role != ProcessRole::kMain || !own) continue;
    own_cards[process.id] = *own;
    owners[own->device().uuid].push_back(*own);
  }
  std::vector<MisplacedMemory> found;
  for (const ProcessReport& process : report.processes) {
    const auto own =
        own_cards.find(process.role == ProcessRole::kWorker ? process.works_for : process.id);
    if (own == own_cards.end()) continue;
    const auto is_another_rank = [&](const CardUser& owner) {
      return (!process.rank || process.rank != owner.process->rank) &&
             RanSideBySide(process, *owner.process);
    };
    for (const CardUser& taker : CardsOf(process)) {
      const std::string& uuid = taker.device().uuid;
      if (uuid == own->second.device().uuid) continue;
      const std::vector<CardUser>& candidates = owners[uuid];
      const auto owner = std::ranges::find_if(candidates, is_another_rank);
      if (owner != candidates.end()) found.push_back({taker, *owner});
    }
  }
  std::ranges::stable_sort(found, std::greater(),
                           [](const MisplacedMemory& one) { return one.taker.PeakOf(kUsed); });
  return found;
}

}  // namespace truepeak
