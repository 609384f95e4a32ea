#include "analysis/causes/libraries.h"

#include <algorithm>
#include <initializer_list>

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

bool IsInstalled(std::string_view path) {
  return HasAny(path, {"/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3"});
}

}  // namespace

bool IsLibraryPython(std::string_view path) {
  // Such as <frozen importlib._bootstrap>, and code that torch.fx generates.
  if (path.starts_with('<'))
    return !StartsWithAny(path, {"<string>", "<stdin>", "<ipython-", "<python-input-"});
  // What pip makes for a package's commands.
  const bool is_launcher =
      !path.ends_with(".py") && path.substr(0, path.rfind('/') + 1).ends_with("/bin/");
  return IsInstalled(path) || is_launcher ||
         HasAny(path, {"/truepeak/python/", "/torchinductor_", "/__autograph_generated_file"});
}

bool RunsOwnCommand(const trace::Process& process) {
  const auto any_word = [&](auto test) { return std::ranges::any_of(process.argv(), test); };
  // A program that embeds Python has only strings to run.
  const bool is_python = !process.argv().empty() && Basename(process.argv(0)).starts_with("python");
  return !is_python || (any_word([](const std::string& word) { return word == "-c"; }) &&
                        !any_word([](const std::string& word) {
                          return HasAny(word, {"from multiprocessing."});
                        }));
}

bool IsLibraryBinary(std::string_view path) {
  return path.empty() || IsInstalled(path) ||
         StartsWithAny(path, {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", "/usr/local/cuda"}) ||
         StartsWithAny(Basename(path),
                       {"python",      "libpython",   "libc.so",    "ld-linux",  "libstdc++",
                        "libgcc_s",    "libgomp",     "libiomp",    "libomp",    "libffi",
                        "libmkl",      "libopenblas", "libcuda",    "libcublas", "libcudnn",
                        "libnccl",     "libnvidia",   "libc10",     "libtorch",  "libtensorflow",
                        "libjemalloc", "libtcmalloc", "libmimalloc"});
}

bool IsLibraryFunction(std::string_view function, std::string_view source_path) {
  return function == "_start" ||
         StartsWithAny(function, {"std::", "__gnu_cxx::", "operator new"}) ||
         StartsWithAny(source_path, {"/usr/include/", "/usr/lib/", "/usr/local/include/"}) ||
         HasAny(source_path, {"/include/c++/"}) || IsInstalled(source_path);
}

}  // namespace truepeak
