// What happens when the library is loaded. Hooks can run earlier than this, from the constructors
// of other libraries, so each of them also works on its own.

#include <pthread.h>

#include "interpose/api/python_hooks.h"
#include "interpose/libc/allocator.h"
#include "interpose/libc/mmap_hooks.h"
#include "interpose/libc/new_hooks.h"
#include "interpose/libc/process_hooks.h"
#include "interpose/loader/deep_binding.h"
#include "interpose/loader/library_path.h"
#include "interpose/loader/loaded_objects.h"
#include "interpose/loader/search_order.h"
#include "interpose/nvidia/nvtx/injection.h"
#include "interpose/nvidia/nvtx/ranges.h"
#include "interpose/recorder/event_writer.h"
#include "interpose/runtime/settings.h"
#include "interpose/stacks/python_runtime.h"
#include "interpose/stacks/stacks.h"

namespace truepeak {
namespace {

constinit bool heap_is_hidden = false;

void RecordFirstEvents() {
  RecordSample();
  if (heap_is_hidden) {
    RecordNotice("heap_hidden",
                 "host.heap is not measured: the program has a malloc of its own, or another "
                 "allocator comes before libtruepeak.so in LD_PRELOAD. Link the allocator as a "
                 "shared library, and preload truepeak first");
  }
}

void ReportMalformedSettings() {
  const Settings& settings = GetSettings();
  if (settings.summary_is_malformed) {
    RecordNotice("bad_option", "TRUEPEAK_SUMMARY is neither 0 nor 1, so 0 was used");
  }
  if (settings.summary && (settings.cupti || settings.stacks == field::StackMode::kAllStacks)) {
    RecordNotice("bad_option", "--cupti and --stacks all have no effect with --summary");
  }
  if (settings.max_size_is_malformed) {
    RecordNotice("bad_option",
                 "TRUEPEAK_MAX_SIZE is neither none nor a size of at least 1MiB, so 2GiB was used");
  }
  if (settings.step_interval_is_malformed) {
    RecordNotice("bad_option",
                 "TRUEPEAK_STEPS has no duration of at least 10ms after every:, such as 30s or 5m, "
                 "so none was used");
  }
}

void AfterForkInChild() {
  loaded_objects::AfterForkInChild();
  recorder::RestartInChild();
  nvtx::ForgetOpenSteps();
  stacks::python::AfterForkInChild();
  RecordFirstEvents();
  plugins::RepeatWarnings();
}

__attribute__((constructor)) void OnLoad() {
  const int saved_errno = errno;
  RealAllocator();
  ResolveNewAndDelete();
  ResolveMappingCalls();
  ResolveExecCalls();
  ResolveWaitCalls();
  LibraryPath();
  heap_is_hidden = !ProgramUsesOurMalloc();
  const bool recording = recorder::EnsureStarted();
  {
    const InternalScope internal;
    InstallExitHooks();
    if (recording) {
      pthread_atfork(&loaded_objects::BeforeFork, &loaded_objects::AfterForkInParent,
                     &AfterForkInChild);
      InjectPythonHooks();
    }
  }
  RecordFirstEvents();
  recorder::SealPreviousProgram();
  if (recording) {
    ReportMalformedSettings();
    if (!plugins::KnowsSearchOrder()) {
      RecordUnknownLayout("glibc's link_map",
                          "libraries that are opened with RTLD_DEEPBIND or dlmopen go unnoticed, "
                          "and what they allocate is missing");
    }
    stacks::Start();
    nvtx::InjectIfWanted();
  }
  errno = saved_errno;
}

}  // namespace
}  // namespace truepeak
