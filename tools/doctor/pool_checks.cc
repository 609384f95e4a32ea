#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/elf_symbols.h"
#include "base/pool_symbols.h"
#include "tools/doctor/checks.h"
#include "tools/io/environment.h"
#include "tools/io/file_search.h"

namespace truepeak::doctor {
namespace {

namespace fs = std::filesystem;

constexpr char kUpperBound[] = "so cudaN.used will include its cached blocks";

bool Defines(const fs::path& file, ElfSymbols::Table table,
             std::initializer_list<std::string_view> names) {
  const ElfSymbols symbols(file.c_str(), table);
  return std::ranges::all_of(names, [&](auto name) { return symbols.Find(name) != nullptr; });
}

bool HasPrivateBfcPool(const fs::path& file) {
  return Defines(
      file, ElfSymbols::kAll,
      {TRUEPEAK_BFC_VTABLE, TRUEPEAK_BFC_ALLOCATE, TRUEPEAK_BFC_FREE, TRUEPEAK_BFC_SIZE});
}

const Package* Find(const Interpreter& interpreter, const std::string& name) {
  const auto found = interpreter.packages.find(name);
  return found == interpreter.packages.end() ? nullptr : &found->second;
}

std::string VersionOf(const Package& package) {
  return package.version.empty() ? "unknown version" : package.version;
}

Finding ExamineTorch(const Package& torch) {
  constexpr char kTopic[] = "PyTorch";
  constexpr char kRemedy[] = "use an official build of PyTorch 2";
  const std::string version = VersionOf(torch) + ": ";
  const fs::path c10 = torch.folder / "lib/libc10.so";
  const bool has_cuda = !FilesIn(torch.folder / "lib", "libc10_cuda.so").empty();
  if (has_cuda && !Defines(c10, ElfSymbols::kExported, {TRUEPEAK_TORCH_REPORT_USAGE})) {
    return Problem(kTopic, version + "its CUDA pool is not recognised, " + kUpperBound, kRemedy);
  }
  if (!Defines(c10, ElfSymbols::kExported, {TRUEPEAK_TORCH_ALLOCATE_CPU})) {
    return Problem(
        kTopic, version + "its CPU tensors are not recognised, so host.tensors is absent", kRemedy);
  }
  return Ok(kTopic,
            version + (has_cuda ? "its CUDA pool and CPU tensors will be seen"
                                : "its CPU tensors will be seen; it is not built for CUDA"));
}

Finding ExamineTensorFlow(const Package& tensorflow) {
  constexpr char kTopic[] = "TensorFlow";
  const std::string version = VersionOf(tensorflow) + ": ";
  const auto libraries = FilesIn(tensorflow.folder, "libtensorflow_framework.so");
  if (libraries.empty() ||
      !Defines(libraries.front(), ElfSymbols::kExported,
               {TRUEPEAK_BFC_ALLOCATE, TRUEPEAK_BFC_FREE, TRUEPEAK_BFC_SIZE})) {
    return Problem(kTopic, version + "its pools are not recognised, " + kUpperBound,
                   "use a recent official build of TensorFlow");
  }
  // Without this variable, TensorFlow decides by the CPU's model whether to use oneDNN's pool.
  const std::string onednn = absl::AsciiStrToLower(Variable("TF_ENABLE_ONEDNN_OPTS"));
  if (onednn == "1" || onednn == "true" ||
      Defines(libraries.front(), ElfSymbols::kAll,
              {TRUEPEAK_TENSORFLOW_HOST_ALLOCATOR, TRUEPEAK_TENSORFLOW_PLAIN_VTABLE})) {
    return Ok(kTopic, version + "its GPU pool and CPU tensors will be seen");
  }
  return Problem(kTopic,
                 version + "its GPU pool will be seen, but with oneDNN off host.tensors is absent",
                 "set TF_ENABLE_ONEDNN_OPTS=1, or read CPU tensors in host.heap");
}

Finding ExamineJax(const Package& jax, const Interpreter& interpreter) {
  constexpr char kTopic[] = "JAX";
  const std::string version = VersionOf(jax) + ": ";
  const auto plugins = FilesInPackage(interpreter, "jax_plugins", "", "xla_cuda_plugin.so");
  if (plugins.empty()) return Ok(kTopic, version + "no CUDA plugin; its arrays count in host.heap");
  for (const fs::path& plugin : plugins) {
    if (HasPrivateBfcPool(plugin)) continue;
    return Problem(
        kTopic, version + "the pool of " + plugin.string() + " is not recognised, " + kUpperBound,
        "use a plugin that is not stripped");
  }
  return Ok(kTopic, version + "the pool of its CUDA plugin will be seen");
}

// The pools of CuPy and RMM are hooked by the Python package, and not by the recorder alone.
Finding ExaminePythonPool(const char* topic, const Package& package,
                          const Interpreter& interpreter) {
  const std::string version = VersionOf(package) + ": ";
  if (interpreter.too_old_for_hooks || !interpreter.flags.empty()) {
    return Problem(topic, version + "its pools need the Python hooks, " + kUpperBound,
                   "use Python 3.8 or later, without -I, -E and -S");
  }
  return Ok(topic, version + "its pools will be seen");
}

Finding ExamineRmm(const Package& rmm, const Interpreter& interpreter) {
  // The recorder reads RMM's logs from librapids_logger, which RMM uses from 25.4 on.
  const std::vector<std::string> numbers = absl::StrSplit(rmm.version, '.');
  std::pair<int, int> release;
  if (numbers.size() >= 2 && absl::SimpleAtoi(numbers[0], &release.first) &&
      absl::SimpleAtoi(numbers[1], &release.second) && release < std::pair(25, 4)) {
    return Problem("RMM", rmm.version + ": its pools are not recognised, " + kUpperBound,
                   "use RMM 25.4 or later");
  }
  return ExaminePythonPool("RMM", rmm, interpreter);
}

void CheckOtherPools(const Interpreter& interpreter, Findings& findings) {
  constexpr std::pair<const char*, const char*> kNames[] = {
      {"onnxruntime", "ONNX Runtime"}, {"paddle", "Paddle"}, {"mxnet", "MXNet"}};
  std::vector<std::string> found;
  for (const auto& [name, title] : kNames) {
    const Package* package = Find(interpreter, name);
    if (package == nullptr) continue;
    found.push_back(absl::StrCat(title, package->version.empty() ? "" : " ", package->version));
  }
  if (found.empty()) return;
  findings.push_back(Note("other pools",
                          absl::StrJoin(found, ", ") + ": not looked into, so cudaN.used will "
                                                       "include the cached blocks of any in use",
                          "turn that pool off, or read cudaN.used as an upper bound"));
}

}  // namespace

void CheckFrameworks(const Interpreter& interpreter, Findings& findings) {
  const size_t before = findings.size();
  if (const Package* torch = Find(interpreter, "torch")) findings.push_back(ExamineTorch(*torch));
  if (const Package* tensorflow = Find(interpreter, "tensorflow")) {
    findings.push_back(ExamineTensorFlow(*tensorflow));
  }
  if (const Package* jax = Find(interpreter, "jax")) {
    findings.push_back(ExamineJax(*jax, interpreter));
  }
  if (findings.size() == before) {
    findings.push_back(
        Note("frameworks", interpreter.executable + " has no PyTorch, TensorFlow or JAX"));
  }
  if (const Package* keras = Find(interpreter, "keras")) {
    findings.push_back(Ok("Keras", VersionOf(*keras) + ": it uses its backend's pools"));
  }
  if (const Package* cupy = Find(interpreter, "cupy")) {
    findings.push_back(ExaminePythonPool("CuPy", *cupy, interpreter));
  }
  if (const Package* rmm = Find(interpreter, "rmm")) {
    findings.push_back(ExamineRmm(*rmm, interpreter));
  }
  CheckOtherPools(interpreter, findings);
}

void CheckLinkedPool(const std::string& program, Findings& findings) {
  if (HasPrivateBfcPool(program)) {
    findings.push_back(Ok("TensorFlow", "linked into the program: its pools will be seen"));
  } else if (FileContains(program, "N3tsl12BFCAllocatorE") &&
             ElfSymbols(program.c_str(), ElfSymbols::kAll).all().empty()) {
    findings.push_back(Problem(
        "TensorFlow",
        absl::StrCat("linked into a stripped program: its pools are not recognised, ", kUpperBound),
        "record a build that is not stripped"));
  }
}

}  // namespace truepeak::doctor
