#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "analysis/job/job_totals.h"
#include "analysis/model/report.h"

// What several processes do on one GPU. A card is known by its UUID, since CUDA_VISIBLE_DEVICES
// gives each process ordinals of its own.
namespace truepeak {

// A process, and the ordinal by which it knows a card.
struct CardUser {
  const ProcessReport* process = nullptr;
  uint32_t ordinal = 0;

  Series SeriesOf(DeviceKind which) const { return DeviceSeries(ordinal, which); }
  int64_t PeakOf(DeviceKind which) const { return process->PeakOf(SeriesOf(which)); }
  const Device& device() const { return process->devices.at(ordinal); }
};

std::vector<CardUser> UsersOf(const std::string& uuid, std::span<const ProcessReport> processes);

// The totals of each card of a host. `processes` are all of that host's, as summed in `totals`.
std::vector<CardReport> SumCards(std::span<const ProcessReport> processes, const JobTotals& totals);

// Memory that a rank, or one of its workers, took on the card that another rank trains on: as when
// every rank loads a checkpoint that was saved from cuda:0. It may be no more than a context.
struct MisplacedMemory {
  CardUser taker;
  CardUser owner;
};

// Sorted largest first. A main process's own card is the fullest of the cards on which its steps
// allocate. Ranks with the same own card share it on purpose, so they are not listed.
std::vector<MisplacedMemory> FindMisplacedMemory(const Report& report);

}  // namespace truepeak
