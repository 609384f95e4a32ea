#include "tools/doctor/interpreter.h"

#include "tools/doctor/inquiry.h"
#include "tools/io/file_search.h"

namespace truepeak::doctor {
namespace {

constexpr size_t kFixedFields = 5;

// The script that describes an interpreter. Python 2 can run it too, to be reported as too old.
constexpr char kQuestion[] = R"python(
import sys
# A file in the current folder must not be run in place of a standard module.
sys.path[:] = [entry for entry in sys.path if entry]
import os

flags = "I" if getattr(sys.flags, "isolated", 0) else "E" if sys.flags.ignore_environment else ""
too_old = sys.hexversion < 0x03080000
fields = [
    sys.executable,
    sys.version.split()[0],
    flags + "S" * sys.flags.no_site,
    "1" * too_old,
    "1" * bool(sys.getdlopenflags() & getattr(os, "RTLD_DEEPBIND", 8)),
]

def version(name, folder):
    # Builds are published under names such as tensorflow_cpu and cupy_cuda13x.
    builds = ("cpu", "gpu", "cu", "nightly")
    for entry in sorted(os.listdir(os.path.dirname(folder))):
        stem, suffix = os.path.splitext(entry.lower())
        project, _, number = stem.partition("-")
        project = {"tf_nightly": "tensorflow"}.get(project, project)
        base, _, build = project.replace("paddlepaddle", "paddle").partition("_")
        named = base == name and (not build or build.startswith(builds))
        if named and suffix in (".dist-info", ".egg-info"):
            return number.split("-")[0]
    return ""

if sys.hexversion >= 0x03040000:
    from importlib.util import find_spec
    for name in sys.argv[1:]:
        spec = find_spec(name)
        if spec and (spec.loader and spec.origin or name in ("jax_plugins", "nvidia")):
            for folder in filter(os.path.isdir, spec.submodule_search_locations or ()):
                fields += [name, version(name, folder), folder]
os.write(1, getattr(os, "fsencode", str)("\0" + "\0".join(fields) + "\0"))
)python";

}  // namespace

absl::StatusOr<Interpreter> AskInterpreter(const std::string& program, const std::string& flags,
                                           std::chrono::seconds limit) {
  const absl::StatusOr<Reply> reply = Inquire(
      [&]() -> Fields {
        Become({program, "-B" + flags, "-c", kQuestion, "torch", "tensorflow", "jax", "jax_plugins",
                "keras", "nvidia", "cupy", "rmm", "onnxruntime", "paddle", "mxnet"});
      },
      limit);
  if (!reply.ok()) return reply.status();
  const Fields& fields = reply->fields;
  if (fields.size() < kFixedFields) return absl::InternalError("did not answer as Python would");
  Interpreter interpreter{.executable = fields[0],
                          .version = fields[1],
                          .flags = fields[2],
                          .too_old_for_hooks = !fields[3].empty(),
                          .uses_deepbind = !fields[4].empty(),
                          .packages = {}};
  for (size_t i = kFixedFields; i + 2 < fields.size(); i += 3) {
    interpreter.packages.emplace(fields[i], Package{fields[i + 1], fields[i + 2]});
  }
  return interpreter;
}

std::vector<std::filesystem::path> FilesInPackage(const Interpreter& interpreter,
                                                  const std::string& package,
                                                  const std::string& subfolder,
                                                  std::string_view prefix) {
  std::vector<std::filesystem::path> files;
  for (auto [entry, last] = interpreter.packages.equal_range(package); entry != last; ++entry) {
    for (const auto& part : FilesIn(entry->second.folder)) {
      std::ranges::copy(FilesIn(part / subfolder, prefix), std::back_inserter(files));
    }
  }
  return files;
}

}  // namespace truepeak::doctor
