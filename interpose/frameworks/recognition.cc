#include "interpose/frameworks/recognition.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <mutex>
#include <span>
#include <utility>

#include "base/fixed_string.h"
#include "interpose/frameworks/pool_events.h"
#include "interpose/frameworks/rmm/unlogged_pools.h"
#include "interpose/frameworks/xla/bfc.h"
#include "interpose/loader/imports.h"
#include "interpose/loader/loaded_objects.h"
#include "interpose/runtime/export.h"
#include "interpose/runtime/locks.h"
#include "interpose/stacks/native_frames.h"

namespace truepeak::pools {
namespace {

struct Library {
  std::string_view part_of_path;
  const char* owner;
};

constexpr char kUnknownTorch[] = "this build of PyTorch";

// Pools that cannot be seen. PyTorch's can if it has the function that is hooked. Those of CuPy and
// RMM can, once the Python package has hooked them.
constexpr Library kClosedPools[] = {
    {"/librmm", "RMM"},
    // Before its release 25.6, RMM is only headers, which are compiled into its Python modules.
    {"/rmm/pylibrmm/", "RMM"},
    {"/rmm/_lib/", "RMM"},
    {"/cupy/cuda/memory.", "CuPy"},
    {"/libonnxruntime_providers_cuda", "ONNX Runtime"},
    {"/libpaddle", "Paddle"},
    {"/libmxnet", "MXNet"},
    {"/libc10_cuda", kUnknownTorch},
};
constexpr std::string_view kBfcNames[] = {"tensorflow", "xla", "pjrt"};
constexpr std::string_view kTorchCuda = "libc10_cuda";

// A bit for each row of kClosedPools.
using LibrarySet = uint32_t;

constinit std::atomic<LibrarySet> followed_libraries = 0;
constinit thread_local bool is_building_pool __attribute__((tls_model("initial-exec"))) = false;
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

LibrarySet LibrariesThat(auto matches) {
  LibrarySet libraries = 0;
  for (size_t row = 0; row < std::size(kClosedPools); ++row) {
    if (matches(kClosedPools[row])) libraries |= LibrarySet{1} << row;
  }
  return libraries;
}

// The libraries of kClosedPools that have been loaded at some time.
LibrarySet LoadedLibraries() {
  static constinit std::atomic<uint64_t> last_load_count = 0;
  static constinit std::atomic<LibrarySet> loaded = 0;
  const uint64_t load_count = loaded_objects::Program().dlpi_adds;
  if (last_load_count != load_count) {
    loaded |= LibrariesThat([](const Library& one) {
      return loaded_objects::PathWith(one.part_of_path) != nullptr &&
             (one.owner != kUnknownTorch ||
              FindLaterExport(TRUEPEAK_TORCH_REPORT_USAGE).start == 0);
    });
    last_load_count = load_count;
  }
  return loaded;
}

// The libraries that hold these return addresses. Where the stack is not known, any library may.
LibrarySet LibrariesAmong(std::span<const uintptr_t> callers) {
  if (callers.empty() || callers.back() == 0) return ~LibrarySet{0};
  LibrarySet libraries = 0;
  for (const uintptr_t caller : callers) {
    const auto file = loaded_objects::Around(reinterpret_cast<const void*>(caller - 1));
    if (!file) continue;
    libraries |=
        LibrariesThat([&](const Library& one) { return Has(file->dlpi_name, one.part_of_path); });
  }
  return libraries;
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

bool IsBuildingPool() { return is_building_pool; }

void NoteUnrecognisedPools() {
  if (const char* owner = closed_bfc_owner) return NoteUnseenPool(owner);
  if (unseen_pool_noted || is_building_pool) return;
  const LibrarySet closed = LoadedLibraries() & ~followed_libraries;
  if (closed == 0 && !rmm::CanFindUnloggedPools()) return;

  // The driver's immediate caller is nearly always the CUDA runtime, so look further up.
  uintptr_t room[64];
  const std::span<const uintptr_t> callers = stacks::ListReturnAddresses(room);
  if (rmm::IsUnloggedPool(callers)) return NoteUnseenPool("RMM");
  if (const LibrarySet calling = closed != 0 ? closed & LibrariesAmong(callers) : 0) {
    NoteUnseenPool(kClosedPools[std::countr_zero(calling)].owner);
  }
}

void NoteUnseenPool(std::string_view owner) {
  if (unseen_pool_noted.exchange(true)) return;
  RecordNotice("cuda_pool_unseen", "the memory pool of ", owner,
               " is not recognised, so for its memory cudaN.used falls back to cudaN.driver: it "
               "counts all that the pool holds, in use or cached");
}

// The exports below are for python/truepeak/_recorder.py.

// The pools of this owner in kClosedPools report their blocks from now on.
TRUEPEAK_EXPORT void truepeak_pool_followed(const char* owner) {
  followed_libraries |=
      LibrariesThat([&](const Library& one) { return std::string_view(one.owner) == owner; });
}

TRUEPEAK_EXPORT void truepeak_pool_unseen(const char* owner) { NoteUnseenPool(owner); }

// Sets IsBuildingPool(), and returns what it was.
TRUEPEAK_EXPORT int truepeak_pool_building(int is_building) {
  return std::exchange(is_building_pool, is_building != 0) ? 1 : 0;
}

}  // namespace truepeak::pools
