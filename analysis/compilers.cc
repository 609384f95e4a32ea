#include "analysis/compilers.h"

#include <algorithm>
#include <string_view>

#include "analysis/causes/definitions.h"
#include "base/fixed_string.h"

namespace truepeak {
namespace {

// "x86_64-linux-gnu-g++-12" is "g++".
std::string_view BareName(std::string_view path) {
  std::string_view name = Basename(path);
  const size_t dash = name.rfind('-');
  if (dash != name.npos && name.find_first_not_of("0123456789.", dash + 1) == name.npos) {
    name = name.substr(0, dash);
  }
  return name.substr(name.rfind('-') + 1);
}

}  // namespace

bool IsCompiler(const trace::Process& process) {
  constexpr std::string_view kPrograms[] = {
      "as",      "c++",      "cc",   "cc1",  "cc1plus", "ccache", "cicc",  "clang",
      "clang++", "collect2", "g++",  "gcc",  "icpx",    "icx",    "ld",    "ld.bfd",
      "ld.gold", "ld.lld",   "lto1", "nvcc", "nvlink",  "ptxas",  "rustc", "sccache"};
  // Inductor's pool of compile workers, and its test of which vector instructions work.
  constexpr std::string_view kInArguments[] = {"/torch/_inductor/compile_worker/",
                                               "\nfrom ctypes import cdll\n"};
  if (process.argv().empty()) return false;
  return std::ranges::count(kPrograms, BareName(process.argv(0))) != 0 ||
         std::ranges::any_of(process.argv(), [&](std::string_view argument) {
           return std::ranges::any_of(kInArguments, [&](std::string_view text) {
             return argument.find(text) != argument.npos;
           });
         });
}

bool CompiledPythonSource(const TraceFile& file) {
  const Definitions definitions(file);
  return std::ranges::any_of(definitions.AllCalls(), [&](uint32_t id) {
    const Call call = definitions.CallAt(id);
    return call.kind == trace::PYTHON_CALL && call.name.ends_with("source_to_code");
  });
}

}  // namespace truepeak
