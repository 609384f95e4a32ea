#pragma once

#include <cstddef>
#include <string_view>

// Each target gives an input to the real commands, in a scratch folder and with their output
// discarded. It aborts if they break a promise that holds for any input.
namespace truepeak::fuzz {

enum class Commands { kOne, kAll };

// `input` is a Run of run.proto. Returns whether some command found it readable.
bool FuzzRun(std::string_view input, Commands commands);

// `input` is a baseline file. Returns whether it is a valid one.
bool FuzzBaseline(std::string_view input);

}  // namespace truepeak::fuzz
