// Shows which driver functions the real libcudart holds.
//
// libcudart fetches every driver function that it will ever call, stores the pointers in its own
// data, and only then fails on the simulator's cuGetExportTable. So cudaMalloc cannot be run, but
// the pointer that it would call can be read, and called.
//
//   find                 Run without truepeak. Prints "OFFSET FILE:SYMBOL" for each slot: a word of
//                        libcudart's writable data that came to point at a function of the driver.
//   read OFFSET...       Prints the same for these slots, wherever they point.
//   call ALLOCATE FREE   Calls through these two slots within a step.
//
// Offsets are from the load address, so they hold for every run of the same program.

#include <link.h>

#include <cstdint>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "driver.h"
#include "loader.h"
#include "require.h"
#include "scenarios.h"
#include "step.h"

// Declared here because cuda_runtime_api.h needs headers from the compiler's package.
extern "C" int cudaGetDeviceCount(int* count);

namespace cuda_programs {
namespace {

// The file that holds libcudart: the shared library, or this program.
struct Module {
  [[nodiscard]] void* WordAt(std::uintptr_t offset) const {
    return *reinterpret_cast<void* volatile*>(base + offset);
  }

  std::uintptr_t base = 0;
  std::vector<ElfW(Phdr)> segments;
};

Module FindRuntime() {
  Module runtime;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* out) {
        const auto code = reinterpret_cast<std::uintptr_t>(&cudaGetDeviceCount) - info->dlpi_addr;
        const std::vector segments(info->dlpi_phdr, info->dlpi_phdr + info->dlpi_phnum);
        for (const ElfW(Phdr) & segment : segments) {
          if (segment.p_type != PT_LOAD || code - segment.p_vaddr >= segment.p_memsz) continue;
          *static_cast<Module*>(out) = {info->dlpi_addr, segments};
          return 1;
        }
        return 0;
      },
      &runtime);
  return runtime;
}

std::map<std::uintptr_t, void*> WritableWords(const Module& module) {
  std::map<std::uintptr_t, void*> words;
  for (const ElfW(Phdr) & segment : module.segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
    const std::uintptr_t end = segment.p_vaddr + segment.p_memsz;
    for (std::uintptr_t offset = segment.p_vaddr / sizeof(void*) * sizeof(void*);
         offset + sizeof(void*) <= end; offset += sizeof(void*)) {
      words[offset] = module.WordAt(offset);
    }
  }
  return words;
}

void StartRuntime() {
  int count = 0;
  Require(cudaGetDeviceCount(&count) != 0,
          "libcudart started: call cudaMalloc in the test instead");
}

void Find(const Module& runtime) {
  const auto before = WritableWords(runtime);
  StartRuntime();
  for (const auto& [offset, word] : WritableWords(runtime)) {
    if (word == before.at(offset)) continue;
    const std::string target = Describe(word);
    if (target.starts_with(std::string(kDriverLibrary) + ":cu")) {
      std::cout << offset << ' ' << target << '\n';
    }
  }
}

void Read(const Module& runtime, const std::vector<std::uintptr_t>& offsets) {
  StartRuntime();
  for (const std::uintptr_t offset : offsets) {
    std::cout << offset << ' ' << Describe(runtime.WordAt(offset)) << '\n';
  }
}

void Call(const Module& runtime, void* library, std::uintptr_t allocate, std::uintptr_t free) {
  StartRuntime();
  // Only what a context needs: looking up the allocator here could mend a wrapper left broken.
  Driver cuda{.ledger = Ledger::In(library)};
  cuda.cuDevicePrimaryCtxRetain =
      Symbol<PFN_cuDevicePrimaryCtxRetain_v7000>(library, "cuDevicePrimaryCtxRetain");
  cuda.cuCtxSetCurrent = Symbol<PFN_cuCtxSetCurrent_v4000>(library, "cuCtxSetCurrent");
  cuda.cuMemAlloc_v2 = reinterpret_cast<PFN_cuMemAlloc_v3020>(runtime.WordAt(allocate));
  cuda.cuMemFree_v2 = reinterpret_cast<PFN_cuMemFree_v3020>(runtime.WordAt(free));
  Expect(Symbol<PFN_cuInit_v2000>(library, "cuInit")(0));
  UsePrimaryContext(cuda, 0);

  const Step step(cuda.ledger, "through_cudart");
  AllocateDevice(cuda, 1'000);
  Expect(cuda.cuMemFree_v2(AllocateDevice(cuda, 20'000)));
}

}  // namespace
}  // namespace cuda_programs

int main(int argc, char** argv) {
  namespace programs = cuda_programs;
  const std::string mode = argc > 1 ? argv[1] : "";
  std::vector<std::uintptr_t> offsets;
  for (int index = 2; index < argc; ++index) offsets.push_back(std::stoull(argv[index]));

  // Keeps the driver loaded even if libcudart closes it on failing.
  void* library = programs::OpenDriverLibrary();
  const programs::Module runtime = programs::FindRuntime();
  if (mode == "find") {
    programs::Find(runtime);
  } else if (mode == "read") {
    programs::Read(runtime, offsets);
  } else if (mode == "call" && offsets.size() == 2) {
    programs::Call(runtime, library, offsets[0], offsets[1]);
  } else {
    programs::Fail("usage: find | read OFFSET... | call ALLOCATE FREE");
  }
}
