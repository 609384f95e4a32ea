#include "interpose/arch/unwind.h"

namespace truepeak::arch {
namespace {

// libunwind's private dwarf_reg_state: where each register is saved, at one range of addresses.
struct Row {
  enum Column : uint8_t { kRbp = 6, kRsp = 7, kRip = 16, kFrameRegister, kFrameOffset, kColumns };
  enum Where : uint8_t { kUndefined, kSame, kBelowFrame, kRegister, kExpression };

  uint64_t return_column;
  Where where[kColumns];
  uint64_t value[kColumns];
};

// Recognises GCC's rule for a function that realigns its stack. No DWARF expression is evaluated.
UnwindRule InterpretExpression(const Row& row) {
  constexpr uint8_t kRbpPlus = 0x76, kDereference = 0x06;
  const auto* frame = reinterpret_cast<const uint8_t*>(row.value[Row::kFrameRegister]);
  const auto* rbp = reinterpret_cast<const uint8_t*>(row.value[Row::kRbp]);
  const bool is_known = row.where[Row::kRbp] == Row::kExpression && rbp[0] == 2 &&
                        rbp[1] == kRbpPlus && rbp[2] == 0 && frame[0] == 3 &&
                        frame[1] == kRbpPlus && frame[2] >> 6 == 1 && frame[3] == kDereference;
  return is_known ? UnwindRule{UnwindRule::kThroughFramePointer, 0x80U - frame[2]} : UnwindRule{};
}

}  // namespace

UnwindRule RuleFromRow(const void* bytes, size_t size_bytes) {
  const Row& row = *static_cast<const Row*>(bytes);
  if (size_bytes != sizeof row || row.return_column != Row::kRip) return {};
  if (row.where[Row::kRip] == Row::kUndefined) return {UnwindRule::kOutermost};
  if (row.where[Row::kRip] == Row::kExpression) return {UnwindRule::kSignal};
  if (row.where[Row::kRip] != Row::kBelowFrame || -row.value[Row::kRip] != sizeof(void*)) return {};
  if (row.where[Row::kFrameRegister] == Row::kExpression) return InterpretExpression(row);

  const uint64_t base = row.value[Row::kFrameRegister];
  const bool saves_rbp = row.where[Row::kRbp] == Row::kBelowFrame;
  if (row.where[Row::kFrameRegister] != Row::kRegister ||
      (base != Row::kRsp && base != Row::kRbp) ||
      (!saves_rbp && row.where[Row::kRbp] != Row::kSame)) {
    return {};
  }
  return {base == Row::kRsp ? UnwindRule::kFromStackPointer : UnwindRule::kFromFramePointer,
          row.value[Row::kFrameOffset], saves_rbp ? -row.value[Row::kRbp] : 0};
}

}  // namespace truepeak::arch
