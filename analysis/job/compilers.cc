#include "analysis/job/compilers.h"

#include <algorithm>
#include <string_view>

#include "analysis/symbols/definitions.h"
#include "base/fixed_string.h"

namespace truepeak {
namespace {

// Strips the folder, target and version: "/usr/bin/x86_64-linux-gnu-g++-12" becomes "g++".
std::string_view BareName(std::string_view path) {
  std::string_view name = Basename(path);
  const size_t dash = name.rfind('-');
  if (dash != name.npos && name.find_first_not_of("0123456789.", dash + 1) == name.npos) {
    name = name.substr(0, dash);
  }
  return name.find("linux") != name.npos ? name.substr(name.rfind('-') + 1) : name;
}

// Inductor tests which vector instructions work by loading a library that is named by a long hash.
bool IsInductorsProbe(std::string_view argument) {
  constexpr size_t kHashLength = 52;
  const size_t call = argument.find("cdll.LoadLibrary(\"");
  if (call == argument.npos) return false;
  const std::string_view name =
      Basename(argument.substr(call, argument.find(".so\"", call) - call));
  return name.starts_with('c') && name.substr(0, name.find('.')).size() == kHashLength;
}

}  // namespace

bool IsCompiler(const trace::Process& process) {
  constexpr std::string_view kPrograms[] = {
      "as",      "c++",      "cc",   "cc1",  "cc1plus", "ccache", "cicc",  "clang",
      "clang++", "collect2", "g++",  "gcc",  "icpx",    "icx",    "ld",    "ld.bfd",
      "ld.gold", "ld.lld",   "lto1", "nvcc", "nvlink",  "ptxas",  "rustc", "sccache"};
  if (process.argv().empty()) return false;
  return std::ranges::count(kPrograms, BareName(process.argv(0))) != 0 ||
         std::ranges::any_of(process.argv(), [&](std::string_view argument) {
           return argument.find("/torch/_inductor/compile_worker/") != argument.npos ||
                  IsInductorsProbe(argument);
         });
}

uint64_t CountPythonCompilations(const TraceFile& file) {
  const Definitions definitions(file);
  uint64_t count = 0;
  for (const uint32_t id : definitions.AllCalls()) {
    const Call call = definitions.CallAt(id);
    if (call.kind == trace::PYTHON_CALL && call.name.ends_with("source_to_code")) {
      count += definitions.CountUses(id);
    }
  }
  return count;
}

}  // namespace truepeak
