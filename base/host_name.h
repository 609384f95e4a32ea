#pragma once

#include <span>
#include <string_view>

#include "base/fixed_string.h"
#include "base/sys.h"

namespace truepeak {

// `truepeak run` sets this variable to BOOT_ID:HOST. A process under the same kernel keeps that
// host name, even if it has another of its own, as under `unshare -u`. The boot id rules out the
// other machines to which a launcher may pass the variable on.
inline constexpr char kHostVariable[] = "TRUEPEAK_HOST";

// The id of this boot of the kernel. Empty if /proc does not tell.
inline std::string_view ReadBootId(std::span<char> buffer) {
  std::string_view content = sys::ReadFile("/proc/sys/kernel/random/boot_id", buffer);
  return TakeUntil(content, "\n");
}

}  // namespace truepeak
