// C++ new and delete.
//
// The operators of the C++ runtime and of a replacement allocator are equivalent to malloc and
// free, so the hooks call those instead: jemalloc's would otherwise go unseen. Any other operator
// is the program's own, and is called as it is; we see what it takes from malloc.
//
// No hook holds any state while it calls an operator that may throw.

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <new>

#include "interpose/libc/allocator.h"
#include "interpose/libc/hooks.h"
#include "interpose/runtime/export.h"

namespace truepeak {
namespace {

using std::align_val_t;
using Nothrow = const std::nothrow_t&;

// The columns are: the operator, its mangled name, its parameter list, and its argument list.
// clang-format off
#define NEW_FORMS(X)                                                                               \
  X(new,   _Znwm,                              (size_t n),                           (n))          \
  X(new[], _Znam,                              (size_t n),                           (n))          \
  X(new,   _ZnwmSt11align_val_t,               (size_t n, align_val_t a),            (n, a))       \
  X(new[], _ZnamSt11align_val_t,               (size_t n, align_val_t a),            (n, a))       \
  X(new,   _ZnwmRKSt9nothrow_t,                (size_t n, Nothrow t) noexcept,       (n, t))       \
  X(new[], _ZnamRKSt9nothrow_t,                (size_t n, Nothrow t) noexcept,       (n, t))       \
  X(new,   _ZnwmSt11align_val_tRKSt9nothrow_t, (size_t n, align_val_t a, Nothrow t) noexcept,      \
    (n, a, t))                                                                                     \
  X(new[], _ZnamSt11align_val_tRKSt9nothrow_t, (size_t n, align_val_t a, Nothrow t) noexcept,      \
    (n, a, t))

#define DELETE_FORMS(X)                                                                            \
  X(delete,   _ZdlPv,                               (void* p),                           (p))      \
  X(delete[], _ZdaPv,                               (void* p),                           (p))      \
  X(delete,   _ZdlPvm,                              (void* p, size_t n),                 (p, n))   \
  X(delete[], _ZdaPvm,                              (void* p, size_t n),                 (p, n))   \
  X(delete,   _ZdlPvSt11align_val_t,                (void* p, align_val_t a),            (p, a))   \
  X(delete[], _ZdaPvSt11align_val_t,                (void* p, align_val_t a),            (p, a))   \
  X(delete,   _ZdlPvmSt11align_val_t,               (void* p, size_t n, align_val_t a),  (p, n, a))\
  X(delete[], _ZdaPvmSt11align_val_t,               (void* p, size_t n, align_val_t a),  (p, n, a))\
  X(delete,   _ZdlPvRKSt9nothrow_t,                 (void* p, Nothrow t),                (p, t))   \
  X(delete[], _ZdaPvRKSt9nothrow_t,                 (void* p, Nothrow t),                (p, t))   \
  X(delete,   _ZdlPvSt11align_val_tRKSt9nothrow_t,  (void* p, align_val_t a, Nothrow t), (p, a, t))\
  X(delete[], _ZdaPvSt11align_val_tRKSt9nothrow_t,  (void* p, align_val_t a, Nothrow t), (p, a, t))
// clang-format on

#define FORM_ID(operation, symbol, parameters, arguments) k##symbol,
#define FORM_NAME(operation, symbol, parameters, arguments) #symbol,
enum FormId { NEW_FORMS(FORM_ID) DELETE_FORMS(FORM_ID) kFormCount };
constexpr const char* kSymbols[] = {NEW_FORMS(FORM_NAME) DELETE_FORMS(FORM_NAME)};

struct Form {
  // The real operator. Null in a C program, whose C++ libraries are loaded later and privately.
  void* next;
  bool served_by_malloc;
};

constinit Form forms[kFormCount] = {};
constinit bool resolved = false;

bool ServedByMalloc(FormId id) {
  if (!resolved) [[unlikely]] {
    ResolveNewAndDelete();
  }
  return forms[id].served_by_malloc;
}

// The operator that `caller` would have been linked to.
void* NextOperator(FormId id, const void* caller) {
  std::atomic_ref next(forms[id].next);
  if (next != nullptr) return next;
  Dl_info library;
  const bool known = dladdr(caller, &library) != 0;
  for (const char* name : {known ? library.dli_fname : "", "libstdc++.so.6", "libc++.so.1"}) {
    void* found = FindInLoadedLibrary(name, kSymbols[id]);
    if (found == nullptr || IsOurs(found)) continue;
    next = found;
    return found;
  }
  return nullptr;
}

template <typename... Rest>
void* TryAllocate(size_t size_bytes, const Rest&...) {
  return real_allocator.malloc(size_bytes == 0 ? 1 : size_bytes);
}

template <typename... Rest>
void* TryAllocate(size_t size_bytes, align_val_t alignment, const Rest&...) {
  void* block = nullptr;
  real_allocator.posix_memalign(&block, std::max(static_cast<size_t>(alignment), sizeof(void*)),
                                size_bytes == 0 ? 1 : size_bytes);
  return block;
}

template <FormId kId, typename... Rest>
[[gnu::always_inline]] inline void* New(size_t size_bytes, Rest&... rest) {
  const void* caller = __builtin_return_address(0);
  if (ServedByMalloc(kId)) [[likely]] {
    if (void* block = TryAllocate(size_bytes, rest...)) return Allocated(block, size_bytes, caller);
  }
  // A failed malloc comes here too: the real operator runs the new-handler, and throws.
  void* next = NextOperator(kId, caller);
  if (next == nullptr) {
    if constexpr ((std::is_const_v<Rest> || ...)) return nullptr;
    std::abort();
  }
  using Operator = void* (*)(size_t, std::conditional_t<std::is_const_v<Rest>, Rest&, Rest>...);
  void* block = reinterpret_cast<Operator>(next)(size_bytes, rest...);
  return real_allocator.replacement_code.Contains(next) ? Allocated(block, size_bytes, caller)
                                                        : block;
}

template <FormId kId, typename... Rest>
[[gnu::always_inline]] inline void Delete(void* block, Rest&... rest) {
  void* next = ServedByMalloc(kId) ? nullptr : NextOperator(kId, __builtin_return_address(0));
  if (next != nullptr) {
    using Operator = void (*)(void*, std::conditional_t<std::is_const_v<Rest>, Rest&, Rest>...);
    reinterpret_cast<Operator>(next)(block, rest...);
  } else if (block != nullptr) {
    Free(block);
  }
}

}  // namespace

void ResolveNewAndDelete() {
  if (resolved) return;
  const AddressRange allocator = RealAllocator().replacement_code;
  const AddressRange runtime = SegmentOf(FindNext("__cxa_allocate_exception"));
  // The runtime's overloads call one another, so replacing one changes what the others do.
  bool any_replaced = !ProgramUsesOurMalloc();
  for (int id = 0; id < kFormCount; ++id) {
    void* next = forms[id].next = FindNext(kSymbols[id]);
    any_replaced |= !IsOurs(FindSymbol(RTLD_DEFAULT, kSymbols[id])) ||
                    (next != nullptr && !runtime.Contains(next) && !allocator.Contains(next));
  }
  for (Form& form : forms) form.served_by_malloc = !any_replaced || allocator.Contains(form.next);
  resolved = true;
}

}  // namespace truepeak

using std::align_val_t;
using truepeak::Nothrow;

#define DEFINE_NEW(operation, symbol, parameters, arguments) \
  TRUEPEAK_VISIBLE void* operator operation parameters {     \
    return truepeak::New<truepeak::k##symbol> arguments;     \
  }
#define DEFINE_DELETE(operation, symbol, parameters, arguments)  \
  TRUEPEAK_VISIBLE void operator operation parameters noexcept { \
    truepeak::Delete<truepeak::k##symbol> arguments;             \
  }
NEW_FORMS(DEFINE_NEW)
DELETE_FORMS(DEFINE_DELETE)
