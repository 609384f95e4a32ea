// TensorFlow's CPU tensors where it has no pool for them, which is wherever oneDNN is off. Its
// plain allocator is then a private class on top of malloc, so its vtable is patched.

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "base/elf_symbols.h"
#include "base/pool_symbols.h"
#include "interpose/frameworks/pool_events.h"
#include "interpose/frameworks/tensorflow/tensorflow_ops.h"
#include "interpose/frameworks/xla/bfc.h"
#include "interpose/loader/imports.h"
#include "interpose/runtime/export.h"
#include "interpose/stacks/context.h"

namespace truepeak::pools {
namespace {

constexpr std::string_view kVtableName = TRUEPEAK_TENSORFLOW_PLAIN_VTABLE;
constexpr std::string_view kMethodPrefix = "_ZN3tsl12_GLOBAL__N_112CPUAllocator";
constexpr size_t kMostSlots = 32;

// Some overloads of DeallocateRaw also take an alignment and a size, so both are always forwarded.
using Allocate = void*(void* self, size_t alignment, size_t size_bytes);
using Free = void(void* self, void* block, size_t, size_t);

constinit void* real_methods[kMostSlots] = {};
constinit std::atomic<bool> examined = false;

Pool HostPool(const void* self) {
  return {reinterpret_cast<uintptr_t>(self), field::PoolPlace::kOnHost};
}

template <size_t kSlot>
void* HookedAllocate(void* self, size_t alignment, size_t size_bytes) {
  const stacks::OperationScope operation(stacks::CurrentOperation());
  void* block = reinterpret_cast<Allocate*>(real_methods[kSlot])(self, alignment, size_bytes);
  // A block that a BFC allocator takes here is its slab, and not a tensor.
  if (block != nullptr && !IsInsideBfc()) HostPool(self).RecordAllocation(block, size_bytes);
  return block;
}

template <size_t kSlot>
void HookedFree(void* self, void* block, size_t third, size_t fourth) {
  if (block != nullptr) HostPool(self).RecordFree(block);
  reinterpret_cast<Free*>(real_methods[kSlot])(self, block, third, fourth);
}

struct Hooks {
  Allocate* allocate;
  Free* free;
};

constexpr auto kHooks = []<size_t... kSlots>(std::index_sequence<kSlots...>) {
  return std::array{Hooks{HookedAllocate<kSlots>, HookedFree<kSlots>}...};
}
(std::make_index_sequence<kMostSlots>());

enum class Method { kOther, kAllocate, kFree, kUnknown };

Method KindOf(std::string_view name) {
  if (!name.starts_with(kMethodPrefix)) return Method::kOther;
  if (name.find("DeallocateRaw") != name.npos) {
    return name.ends_with("EPv") || name.ends_with("EPvmm") ? Method::kFree : Method::kUnknown;
  }
  // The forms of AllocateRaw that take attributes call this plain one, so they need no hook.
  const bool allocates = name.find("AllocateRaw") != name.npos && name.ends_with("Emm");
  return allocates ? Method::kAllocate : Method::kOther;
}

// Patches the allocator's vtable. It changes nothing unless every method that frees is understood.
bool Hook(Vtable vtable, const Segment& library, const ElfSymbols& symbols) {
  if (vtable.size() > kMostSlots) return false;
  std::array<Method, kMostSlots> kinds = {};
  for (const Elf64_Sym& symbol : symbols.all()) {
    if (symbol.st_info != ELF64_ST_INFO(STB_LOCAL, STT_FUNC)) continue;
    const auto slot =
        std::ranges::find(vtable, reinterpret_cast<void*>(library.bias + symbol.st_value));
    if (slot != vtable.end()) kinds[slot - vtable.begin()] = KindOf(symbols.NameOf(symbol));
  }
  const auto has = [&](Method kind) { return std::ranges::count(kinds, kind) > 0; };
  if (has(Method::kUnknown) || !has(Method::kAllocate) || !has(Method::kFree)) return false;
  std::ranges::copy(vtable, real_methods);
  const auto hook_all = [&](Method kind, auto Hooks::*hook) {
    for (size_t slot = 0; slot < vtable.size(); ++slot) {
      if (kinds[slot] != kind) continue;
      if (!Overwrite(&vtable[slot], reinterpret_cast<void*>(kHooks[slot].*hook))) return false;
    }
    return true;
  };
  return hook_all(Method::kFree, &Hooks::free) && hook_all(Method::kAllocate, &Hooks::allocate);
}

void Examine(const void* allocator) {
  void** methods = *static_cast<void** const*>(allocator);
  const Segment library = SegmentOf(methods);
  const void* pooled = FindInLoadedLibrary(library.path, TRUEPEAK_ONEDNN_VTABLE);
  if (library.size == 0 || pooled == methods - kVtableHeaderSlots) return;
  const ElfSymbols symbols(library.path, ElfSymbols::kAll);
  for (const Elf64_Sym& symbol : symbols.all()) {
    if (library.bias + symbol.st_value ==
            reinterpret_cast<uintptr_t>(methods - kVtableHeaderSlots) &&
        symbols.NameOf(symbol) == kVtableName &&
        Hook(VtableOf(library, symbol), library, symbols)) {
      return;
    }
  }
  RecordNotice("host_pool_unseen",
               "TensorFlow's CPU allocator is not recognised, so its tensors are in host.heap but "
               "not in host.tensors");
}

}  // namespace

TRUEPEAK_EXPORT void* ChooseHostAllocator(void*) __asm__(TRUEPEAK_TENSORFLOW_HOST_ALLOCATOR);

// Hooks AllocatorFactoryRegistry::GetAllocator, which TensorFlow calls once, keeping the result.
void* ChooseHostAllocator(void* registry) {
  void* real = FindNear(__builtin_return_address(0), TRUEPEAK_TENSORFLOW_HOST_ALLOCATOR);
  if (real == nullptr)
    ExitForLackOf(TRUEPEAK_TENSORFLOW_HOST_ALLOCATOR, __builtin_return_address(0));
  void* allocator = reinterpret_cast<void* (*)(void*)>(real)(registry);
  if (allocator != nullptr && recorder::EnsureStarted() && !examined.exchange(true)) {
    Examine(allocator);
  }
  return allocator;
}

}  // namespace truepeak::pools
