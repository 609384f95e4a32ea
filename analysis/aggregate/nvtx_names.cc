#include "analysis/aggregate/nvtx_names.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace truepeak {
namespace {

constexpr size_t kMostNamesShown = 8;

}  // namespace

void NvtxNames::Apply(const trace::Event& event) {
  found_ |= event.step_begin().source() == trace::NVTX;
  if (!event.has_nvtx_name()) return;
  if (event.nvtx_name().wanted()) {
    wanted_ = event.nvtx_name().name();
  } else if (others_.size() < kMostNamesShown) {
    others_.insert(event.nvtx_name().name());
  }
}

void NvtxNames::Add(const NvtxNames& other) {
  found_ |= other.found_;
  if (!other.wanted_.empty()) wanted_ = other.wanted_;
  for (const std::string& name : other.others_) {
    if (others_.size() < kMostNamesShown) others_.insert(name);
  }
}

std::optional<Warning> NvtxNames::WarningIfUnseen() const {
  if (wanted_.empty() || found_) return std::nullopt;
  const std::string remedy =
      others_.empty() ? "Nor any other: check that its ranges are compiled in and turned on"
                      : absl::StrCat("Its names include '", absl::StrJoin(others_, "', '"), "'");
  return Warning{"nvtx_range_unseen", std::nullopt,
                 absl::StrCat("the program has had no NVTX range named '", wanted_,
                              "' to make a step of. ", remedy)};
}

}  // namespace truepeak
