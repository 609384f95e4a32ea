#include "interpose/loader/deep_binding.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <string_view>

#include "interpose/loader/imports.h"
#include "interpose/loader/loaded_objects.h"
#include "interpose/loader/search_order.h"
#include "interpose/loader/symbols.h"
#include "interpose/nvidia/driver/routes.h"
#include "interpose/recorder/event_writer.h"
#include "interpose/runtime/export.h"
#include "proto/frame.h"

namespace truepeak::plugins {
namespace {

// Gives the warnings of one code. The first message is kept, for a forked child to repeat.
class BlindSpot {
 public:
  explicit constexpr BlindSpot(WarningCode code) : code_(code) {}

  void Warn(const link_map& library, auto... parts) {
    FixedString<kMaxEventBytes> message;
    ((message << Basename(library.l_name)) << ... << parts);
    // A library is examined anew after each dlclose, so skip a message that was given before.
    const uint64_t bit = Checksum(message.view()) % (64 * std::size(said_));
    if ((said_[bit / 64].fetch_or(uint64_t{1} << bit % 64) >> bit % 64 & 1) != 0) return;
    RecordNotice(code_, message.view());
    if (claimed_.exchange(true)) return;
    first_ << message.view();
    kept_ = true;
  }

  void Repeat() const {
    if (kept_) RecordNotice(code_, first_.view());
  }

 private:
  WarningCode code_;
  // A bit for each message given, by its hash. A collision loses a message, but never the first.
  std::atomic<uint64_t> said_[64] = {};
  std::atomic<bool> claimed_ = false;
  std::atomic<bool> kept_ = false;
  FixedString<kMaxEventBytes> first_;
};

constexpr std::string_view kDeep = " was opened with RTLD_DEEPBIND";
constexpr std::string_view kRemedy = ". Drop that flag while you record";

constinit BlindSpot heap_bypassed("heap_bypassed");
constinit BlindSpot hooks_bypassed("hooks_bypassed");

// The RTLD_DEEPBIND libraries that were patched lately. Patching one twice is only a waste of time.
constinit std::atomic<uint64_t> recent_roots[64] = {};
constinit std::atomic<uint32_t> root_count = 0;

// Includes the count of unloads, since after a dlclose another library may have the same address.
uint64_t KeyOf(const link_map& root) {
  return reinterpret_cast<uintptr_t>(&root) ^ loaded_objects::UnloadCount() << arch::kAddressBits;
}

bool IsOperator(std::string_view name) {
  return name.starts_with("_Z") && !name.starts_with("_ZN");
}

bool IsOfTheHeap(std::string_view name) {
  return IsOperator(name) || name.starts_with("free") || name.ends_with("memalign") ||
         (!name.starts_with("_Z") && name.find("alloc") != std::string_view::npos);
}

// Whether bypassing this hook, other than a heap hook, makes figures wrong. Bypassing exec and wait
// does not: a child inherits the variables that make it record anyway.
bool BearsOnFigures(std::string_view name) {
  return name.starts_with("_ZN") || name.starts_with("m") || name == "dlsym";
}

// Points the imports of one RTLD_DEEPBIND library, and of its dependencies, at the hooks.
class Adoption {
 public:
  explicit Adoption(link_map& root) : root_(root) {}

  // `in_time` says that this runs from __gmon_start__, and so before the root's constructors.
  void Run(bool in_time) {
    for (link_map* library : SearchListOf(root_)) {
      if (DeepRootOf(*library) != &root_) continue;
      const Imports imports(library);
      bool changed = false;
      imports.ForEach([&](const Import& import) { changed |= Redirect(*library, import); });
      // The root's constructors run last. A dependency that lacks __gmon_start__ has run its own.
      const bool waits = in_time && (library == &root_ || imports.SlotOf("__gmon_start__"));
      missed_constructors_ |= changed && !waits && imports.has_constructors();
    }
    Warn();
  }

 private:
  bool Redirect(const link_map& library, const Import& import) {
    void* hook = FindOwnExport(import.name);
    if (hook == nullptr || *import.slot == hook) return false;
    // If the root's libraries lack the function, the loader searches on and finds our hook anyway.
    void* own = FindSymbol(&root_, import.name);
    if (own == nullptr || own == hook) return false;
    // The C++ runtime's operators call malloc, and are counted there.
    if (IsOperator(import.name)) {
      void* own_malloc = FindSymbol(&root_, "malloc");
      if (own_malloc != FindNext("malloc") && SegmentOf(own_malloc).Contains(own)) {
        NoteBypass(import.name);
      }
      return false;
    }
    // The program has stored a function of its own in the variable, as in libcurl's malloc pointer.
    if (import.is_variable && *import.slot != own) return false;
    const bool is_cuda = cuda::IsHooked(import.name);
    if (is_cuda) hook = cuda::WrapExport(import.name, own);
    if (*import.slot == hook) return false;
    const bool is_unbound = import.is_call && SegmentOf(*import.slot).path == library.l_name;
    const bool redirected = (is_cuda || own == FindNext(import.name)) &&
                            (*import.slot == own || is_unbound) && Overwrite(import.slot, hook);
    if (!redirected && (is_cuda || IsOfTheHeap(import.name) || BearsOnFigures(import.name))) {
      NoteBypass(import.name);
    }
    return redirected;
  }

  void NoteBypass(std::string_view name) {
    std::string_view& first = IsOfTheHeap(name) ? heap_function_ : other_function_;
    if (first.empty()) first = name;
  }

  void Warn() const {
    constexpr size_t kMostNameBytes = 80;
    if (!heap_function_.empty()) {
      heap_bypassed.Warn(root_, kDeep,
                         " and uses another allocator than the program, so host.heap lacks its "
                         "blocks",
                         kRemedy);
    }
    if (!other_function_.empty()) {
      hooks_bypassed.Warn(root_, kDeep, ", and its calls of functions such as ",
                          other_function_.substr(0, kMostNameBytes), " are not seen", kRemedy);
    } else if (missed_constructors_) {
      hooks_bypassed.Warn(root_, kDeep, ", and what was allocated while it loaded was not seen",
                          kRemedy);
    }
  }

  link_map& root_;
  std::string_view heap_function_;
  std::string_view other_function_;
  bool missed_constructors_ = false;
};

bool HasANamespaceOfItsOwn(link_map& root) {
  const InternalScope internal;
  Lmid_t id = LM_ID_BASE;
  dlinfo(&root, RTLD_DI_LMID, &id);
  return id != LM_ID_BASE;
}

[[gnu::noinline]] void Adopt(link_map& root, bool in_time) {
  const uint64_t key = KeyOf(root);
  if (std::ranges::any_of(recent_roots, [&](uint64_t recent) { return recent == key; }) ||
      !recorder::EnsureStarted())
    return;
  const int saved_errno = errno;
  if (HasANamespaceOfItsOwn(root)) {
    hooks_bypassed.Warn(root,
                        " was opened with dlmopen, so nothing that it allocates or frees is seen. "
                        "Use dlopen while you record");
  } else {
    Adoption(root).Run(in_time);
  }
  recent_roots[root_count++ % std::size(recent_roots)] = key;
  errno = saved_errno;
}

// Warns if an RTLD_DEEPBIND library's dlsym will find libc's function instead of our hook. CUDA
// functions need no warning, since the dlsym hook wraps them.
void WarnIfItFindsLibcs(const char* symbol, const void* caller) {
  if (symbol == nullptr || thread_state.internal || FindOwnExport(symbol) == nullptr ||
      cuda::IsHooked(symbol) || !(IsOfTheHeap(symbol) || BearsOnFigures(symbol))) {
    return;
  }
  if (const link_map* root = DeepRootAround(caller)) {
    (IsOfTheHeap(symbol) ? heap_bypassed : hooks_bypassed)
        .Warn(*root, kDeep, " and fetches ", symbol, " with dlsym, so those calls are not seen",
              kRemedy);
  }
}

}  // namespace

void BeforeLookup(void* handle, const char* symbol, const void* caller) {
  if (handle == RTLD_DEFAULT || handle == RTLD_NEXT) return WarnIfItFindsLibcs(symbol, caller);
  auto& library = *static_cast<link_map*>(handle);
  if (DeepRootOf(library) == nullptr || thread_state.internal) return;
  if (DeepRootOf(library) == &library || HasANamespaceOfItsOwn(library)) {
    Adopt(library, /*in_time=*/false);
  }
}

void RepeatWarnings() {
  heap_bypassed.Repeat();
  hooks_bypassed.Repeat();
}

// The start files of every toolchain call gprof's entry point, if one is defined, after a library
// has been relocated and before its constructors. That is the moment to patch its imports.
TRUEPEAK_EXPORT void __gmon_start__() {
  if (!thread_state.internal) {
    if (link_map* root = DeepRootAround(__builtin_return_address(0)))
      Adopt(*root, /*in_time=*/true);
  }
  // Another preloaded library may listen in the same way.
  static constinit Optional<void()> next_listener("__gmon_start__");
  if (auto* next = next_listener.get()) next();
}

}  // namespace truepeak::plugins
