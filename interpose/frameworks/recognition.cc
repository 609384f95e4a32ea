#include "interpose/frameworks/recognition.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "base/fixed_string.h"
#include "interpose/frameworks/pool_events.h"
#include "interpose/frameworks/xla/bfc.h"
#include "interpose/loader/loaded_objects.h"
#include "interpose/runtime/locks.h"

namespace truepeak::pools {
namespace {

struct Library {
  std::string_view part_of_path;
  const char* owner;
};

constexpr Library kClosedPools[] = {
    {"/librmm", "RMM"},
    {"/cupy/cuda/memory.", "CuPy"},
    {"/libonnxruntime_providers_cuda", "ONNX Runtime"},
    {"/libpaddle", "Paddle"},
    {"/libmxnet", "MXNet"},
};
constexpr std::string_view kBfcNames[] = {"tensorflow", "xla", "pjrt"};
constexpr std::string_view kTorchCuda = "libc10_cuda";

constinit std::atomic<bool> unseen_pool_noted = false;
// The name of a TensorFlow or JAX library whose BFC allocator was not recognised, or null.
constinit std::atomic<const char*> closed_bfc_owner = nullptr;

bool Has(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

const char* NameOf(const Segment& code) {
  return code.path[0] == '\0' ? program_invocation_short_name : Basename(code.path).data();
}

bool IsXla(std::string_view name) {
  return std::ranges::any_of(kBfcNames, [&](auto part) { return Has(name, part); });
}

// Whether this is the first call for the file that holds `code`.
bool IsNew(const Segment& code) {
  static constinit uintptr_t examined[64] = {};
  uintptr_t* place = std::ranges::find_if(
      examined, [&](uintptr_t start) { return start == code.start || start == 0; });
  return place != std::end(examined) && std::exchange(*place, code.start) != code.start;
}

}  // namespace

void ExamineDriverClient(const void* caller) {
  const Segment code = SegmentOf(caller);
  if (code.size == 0 || !recorder::EnsureStarted()) return;
  const bool is_executable = code.path[0] == '\0';
  const char* name = NameOf(code);
  const bool expected = IsXla(name);
  // BfcIsBoundToUs takes the loader's lock, so call it before taking `lock` below.
  if ((!expected && !is_executable) || BfcIsBoundToUs(code)) return;
  // The lock keeps another thread from going on to allocate before the hooks are in.
  static constinit SpinLock lock;
  const std::lock_guard held(lock);
  if (IsNew(code) && !HookBfcVtables(code) && expected) closed_bfc_owner = name;
}

bool IsCallFromPool(const void* caller) {
  return IsInsideBfc() || Has(SegmentOf(caller).path, kTorchCuda);
}

bool IsCallFromXla(const void* caller) { return IsXla(NameOf(SegmentOf(caller))); }

void NoteUnrecognisedPools() {
  if (const char* owner = closed_bfc_owner) return NoteUnseenPool(owner);
  if (unseen_pool_noted) return;
  static constinit std::atomic<uint64_t> last_load_count = 0;
  const uint64_t load_count = loaded_objects::Program().dlpi_adds;
  if (last_load_count.exchange(load_count) == load_count) return;

  for (const auto& [part_of_path, owner] : kClosedPools) {
    if (loaded_objects::PathWith(part_of_path) != nullptr) return NoteUnseenPool(owner);
  }
  const char* torch = loaded_objects::PathWith(kTorchCuda);
  if (torch != nullptr && FindInLoadedLibrary(torch, TRUEPEAK_TORCH_REPORT_USAGE) == nullptr) {
    NoteUnseenPool("this build of PyTorch");
  }
}

void NoteUnseenPool(std::string_view owner) {
  if (unseen_pool_noted.exchange(true)) return;
  RecordNotice("cuda_pool_unseen", "the memory pool of ", owner,
               " is not recognised, so for its memory cudaN.used falls back to cudaN.driver: it "
               "counts all that the pool holds, in use or cached");
}

}  // namespace truepeak::pools
