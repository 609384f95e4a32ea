#include <fstream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/program_kind.h"
#include "base/sanitizers.h"
#include "tools/doctor/checks.h"
#include "tools/io/environment.h"

namespace truepeak::doctor {
namespace {

struct Setting {
  const char* variable;
  // One item of the variable's comma-separated list.
  const char* item;
  const char* effect;
};

constexpr char kDriverPool[] = "tensors come from the driver's pool; cudaN.used is still exact";
constexpr char kNoPool[] = "each tensor is a driver call; cudaN.used is still exact";
constexpr char kExpandable[] = "cudaN.reserved follows the pages that are mapped";
// The effect of TF_FORCE_UNIFIED_MEMORY. Despite that name, only JAX reads the variable.
constexpr char kManagedPool[] = "JAX's pool counts in cudaN.managed, not in cudaN.used";

constexpr Setting kSettings[] = {
    {"PYTORCH_ALLOC_CONF", "backend:cudaMallocAsync", kDriverPool},
    {"PYTORCH_ALLOC_CONF", "expandable_segments:True", kExpandable},
    {"PYTORCH_CUDA_ALLOC_CONF", "backend:cudaMallocAsync", kDriverPool},
    {"PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True", kExpandable},
    {"PYTORCH_NO_CUDA_MEMORY_CACHING", "1", kNoPool},
    {"TF_GPU_ALLOCATOR", "cuda_malloc", kNoPool},
    {"TF_GPU_ALLOCATOR", "cuda_malloc_async", kDriverPool},
    {"XLA_PYTHON_CLIENT_ALLOCATOR", "cuda_async", kDriverPool},
    {"TF_FORCE_UNIFIED_MEMORY", "1", kManagedPool},
    {"TF_FORCE_UNIFIED_MEMORY", "true", kManagedPool},
    {"PYTHONMALLOC", "malloc", "small objects count in host.heap, and recording costs more"},
};

void CheckAllocatorSettings(Findings& findings) {
  for (const Setting& setting : kSettings) {
    const std::string items =
        absl::StrCat(",", absl::StrReplaceAll(Variable(setting.variable), {{" ", ""}}), ",");
    if (!absl::StrContains(items, absl::StrCat(",", setting.item, ","))) continue;
    findings.push_back(
        Note("allocator", absl::StrCat(setting.variable, "=", setting.item, ": ", setting.effect)));
  }
}

void CheckPreloads(Findings& findings) {
  std::string names = Variable("LD_PRELOAD");
  std::ifstream system_wide("/etc/ld.so.preload");
  for (std::string line; std::getline(system_wide, line);) {
    absl::StrAppend(&names, " ", line.substr(0, line.find('#')));
  }
  std::vector<std::string> others;
  for (const auto path : absl::StrSplit(names, absl::ByAnyChar(": \t"), absl::SkipEmpty())) {
    const std::string name = std::filesystem::path(std::string(path)).filename();
    if (IsSanitizerRuntime(name)) {
      findings.push_back(Problem("preloads",
                                 name + " is a sanitizer, so the command will run unrecorded",
                                 "remove it from LD_PRELOAD while you record"));
    } else if (name != "libtruepeak.so") {
      others.push_back(name);
    }
  }
  if (others.empty()) return;
  findings.push_back(Note("preloads", absl::StrJoin(others, ", ") +
                                          ": kept, behind truepeak. If you set LD_PRELOAD "
                                          "yourself, put libtruepeak.so first"));
}

void CheckInjections(Findings& findings) {
  const std::string nvtx = Variable("NVTX_INJECTION64_PATH");
  if (!nvtx.empty() && std::filesystem::path(nvtx).filename() != "libtruepeak.so") {
    findings.push_back(
        Problem("NVTX", nvtx + " gets the NVTX ranges, so --steps nvtx:NAME will find no step",
                "unset NVTX_INJECTION64_PATH, or run without that tool"));
  }
  if (const std::string tool = Variable("CUDA_INJECTION64_PATH"); !tool.empty()) {
    findings.push_back(Note("CUPTI", tool + " may take the slot that --cupti needs",
                            "unset CUDA_INJECTION64_PATH, or run without that tool"));
  }
}

}  // namespace

void CheckVariables(Findings& findings) {
  CheckAllocatorSettings(findings);
  CheckPreloads(findings);
  CheckInjections(findings);
}

}  // namespace truepeak::doctor
