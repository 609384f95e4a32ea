// What happens when the library is loaded. Hooks can run earlier than this, from the constructors
// of other libraries, so each of them also works on its own.

#include <pthread.h>

#include "interpose/core/lease.h"
#include "interpose/core/loaded_objects.h"
#include "interpose/host/allocator.h"
#include "interpose/host/mmap_hooks.h"
#include "interpose/host/new_hooks.h"
#include "interpose/nvtx/injection.h"
#include "interpose/nvtx/ranges.h"
#include "interpose/process/library_path.h"
#include "interpose/process/process_hooks.h"
#include "interpose/process/python_hooks.h"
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

void AfterForkInChild() {
  loaded_objects::AfterForkInChild();
  recorder::RestartInChild();
  nvtx::ForgetOpenSteps();
  stacks::python::AfterForkInChild();
  RecordFirstEvents();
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
  if (recording) {
    stacks::Start();
    nvtx::InjectIfWanted();
  }
  errno = saved_errno;
}

}  // namespace
}  // namespace truepeak
