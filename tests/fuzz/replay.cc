// Gives stored inputs to a target, without libFuzzer and so with any compiler.

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "tests/fuzz/targets.h"

int main(int argc, char** argv) {
  namespace fs = std::filesystem;
  namespace fuzz = truepeak::fuzz;
  const std::string target = argc == 3 ? argv[1] : "";
  if ((target != "run" && target != "baseline") || !fs::exists(argv[2])) {
    std::fputs("usage: fuzz_replay run|baseline FILE|FOLDER\n", stderr);
    return 2;
  }
  std::vector<fs::path> paths = {argv[2]};
  if (fs::is_directory(argv[2])) paths.assign(fs::directory_iterator(argv[2]), {});
  std::ranges::sort(paths);
  for (const fs::path& path : paths) {
    std::fprintf(stderr, "%s\n", path.c_str());
    std::ostringstream input;
    input << std::ifstream(path).rdbuf();
    const bool was_read = target == "run" ? fuzz::FuzzRun(input.str(), fuzz::Commands::kAll)
                                          : fuzz::FuzzBaseline(input.str());
    // Or else a change of format could leave a corpus that reaches nothing.
    if (!was_read && path.filename().string().starts_with("seed-")) {
      std::fputs("this seed is no longer readable\n", stderr);
      return 1;
    }
  }
  return paths.empty() ? 1 : 0;
}
