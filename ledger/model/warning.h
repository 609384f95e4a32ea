#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace truepeak {

struct Warning {
  // Stable, for programs; docs/warnings.md lists them.
  std::string code;
  std::optional<uint32_t> pid;
  std::string message;
  // Whether it makes the report incomplete.
  bool events_lost = false;
};

inline Warning Loss(std::string code, std::optional<uint32_t> pid, std::string message) {
  return {std::move(code), pid, std::move(message), /*events_lost=*/true};
}

}  // namespace truepeak
