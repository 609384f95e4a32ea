#include "analysis/symbols/libraries.h"

#include <algorithm>
#include <initializer_list>

#include "absl/strings/ascii.h"
#include "analysis/job/python_arguments.h"
#include "base/fixed_string.h"

namespace truepeak {
namespace {

using Words = std::initializer_list<std::string_view>;

bool HasAny(std::string_view text, Words parts) {
  return std::ranges::any_of(parts, [&](auto part) { return text.find(part) != text.npos; });
}

bool StartsWithAny(std::string_view text, Words starts) {
  return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
}

// Whether the path is in a folder of packages, in Python's library, or in a model hub's cache.
bool IsInstalled(std::string_view path) {
  return HasAny(path, {"/site-packages/", "/dist-packages/", ".egg/", ".whl/", "/lib/python3.",
                       "/lib/python3/", "/lib64/python3.", "/torch/hub/", "/huggingface/hub/",
                       "/transformers_modules/"});
}

// The caches of Inductor and Triton may be anywhere, but name what is in them by a hash in base 32.
// Inductor has xy/cxyHASH.py and xy/cxyHASH.main.so, and Triton has HASH/cuda_utils.so.
bool IsInCompilerCache(std::string_view path) {
  constexpr size_t kHashLength = 52;
  const std::string_view name = Basename(path);
  const std::string_view folder = Basename(path.substr(0, path.rfind('/')));
  const auto is_hash = [](std::string_view text) {
    return text.size() == kHashLength && std::ranges::all_of(text, absl::ascii_isalnum);
  };
  return is_hash(name.substr(0, name.find('.'))) || is_hash(folder) ||
         StartsWithAny(name, {"__triton_launcher.", "cuda_utils.cpython-"});
}

}  // namespace

bool IsLibraryPython(std::string_view path) {
  // A name in <>, such as <frozen importlib._bootstrap>, is a library's unless it is typed-in code.
  if (path.starts_with('<'))
    return !StartsWithAny(path, {"<string>", "<stdin>", "<ipython-", "<python-input-"});
  // pip writes a script into bin/ for each command of a package.
  const bool is_launcher =
      !path.ends_with(".py") && path.substr(0, path.rfind('/') + 1).ends_with("/bin/");
  return IsInstalled(path) || is_launcher || IsInCompilerCache(path) ||
         HasAny(path, {"/truepeak/python/", "/__autograph_generated_file"});
}

std::string_view PackageOf(std::string_view path) {
  for (const std::string_view folder : {"/site-packages/", "/dist-packages/"}) {
    const size_t start = path.rfind(folder);
    if (start == path.npos) continue;
    const std::string_view rest = path.substr(start + folder.size());
    return rest.starts_with("truepeak/") ? "" : rest.substr(0, rest.find('/'));
  }
  return "";
}

bool IsFrameworkPackage(std::string_view package) {
  return package == "torch" || package == "tensorflow" || package == "jax" || package == "jaxlib";
}

bool IsTorchAllocator(std::string_view path) { return Basename(path).starts_with("libc10"); }

bool RunsOwnCommand(const trace::Process& process) {
  // A program that embeds Python runs the user's code from strings.
  if (process.argv().empty() || !Basename(process.argv(0)).starts_with("python")) return true;
  const std::vector<std::string> words(process.argv().begin() + 1, process.argv().end());
  const std::string code = ParsePythonArguments(words).code;
  return !code.empty() && !HasAny(code, {"from multiprocessing."});
}

bool IsGeneratedFunction(std::string_view name) { return name.starts_with("__create_fn__."); }

bool IsLibraryBinary(std::string_view path) {
  return path.empty() || IsInstalled(path) || IsInCompilerCache(path) ||
         StartsWithAny(path, {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", "/usr/local/cuda"}) ||
         StartsWithAny(Basename(path),
                       {"python",      "libpython",   "libc.so",    "ld-linux",  "libstdc++",
                        "libgcc_s",    "libgomp",     "libiomp",    "libomp",    "libffi",
                        "libmkl",      "libopenblas", "libcuda",    "libcublas", "libcudnn",
                        "libnccl",     "libnvidia",   "libc10",     "libtorch",  "libtensorflow",
                        "libjemalloc", "libtcmalloc", "libmimalloc"});
}

bool IsLibraryFunction(std::string_view function, std::string_view source_path) {
  // The functions of include/truepeak.h go by name, since users may copy that header anywhere.
  return function == "_start" ||
         StartsWithAny(function, {"std::", "__gnu_cxx::", "operator new", "truepeak_pool_",
                                  "truepeak_scope_", "truepeak_step_"}) ||
         StartsWithAny(source_path, {"/usr/include/", "/usr/lib/", "/usr/local/include/"}) ||
         HasAny(source_path, {"/include/c++/"}) || IsInstalled(source_path);
}

}  // namespace truepeak
