#pragma once

#include <span>
#include <string_view>

// Masks passwords, tokens and keys, since people attach traces and reports to public threads.
//
//   --token=abc                      --token=***
//   HF_TOKEN=abc python train.py     HF_TOKEN=*** python train.py
//   login(token="abc")               login(token="***")
//   postgres://me:abc@host/db        postgres://me:***@host/db
//   --max_tokens 512                 unchanged
//
// Text is masked in place and never gets longer. Masking it again changes nothing.
namespace truepeak {

// Masks one argument of a command, which may be a whole script. `previous` is the argument before,
// or empty. Returns the masked text, which is now at the start of `argument`.
std::string_view MaskArgument(std::string_view previous, std::span<char> argument);

// Masks a line of Python or C++. Only strings and comments can hold a secret there, so that `token
// = model(x)` stays readable. Returns the masked text, which is now at the start of `line`.
std::string_view MaskSourceLine(std::span<char> line);

// Masks a whole command, given as a list of std::string.
template <typename Strings>
void MaskCommand(Strings& arguments) {
  std::string_view previous;
  for (auto& argument : arguments) {
    argument.resize(MaskArgument(previous, argument).size());
    previous = argument;
  }
}

}  // namespace truepeak
