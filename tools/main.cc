#include <malloc.h>

#include <ios>

#include "tools/commands/command_line.h"

// Tells a preloaded recorder to leave this process alone; see interpose/recorder/recorder.cc.
extern "C" __attribute__((used)) const int truepeak_never_record = 1;

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  // Make malloc keep the few megabytes that one rank's replay frees, for the next rank to reuse.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  return truepeak::RunCommandLine({argv + 1, argv + argc});
}
