#include "interpose/loader/search_order.h"

#include <atomic>
#include <cstdint>

#include "base/sys.h"
#include "interpose/arch/cpu.h"
#include "interpose/loader/loaded_objects.h"

namespace truepeak::plugins {
namespace {

// glibc's r_scope_elem.
struct SearchList {
  link_map** libraries;
  unsigned count;
};

// The private fields of glibc's link_map from l_scope_mem to l_local_scope.
struct Scopes {
  uintptr_t lists[4];
  size_t capacity;
  const uintptr_t* in_use;
  uintptr_t own_list;
};

uintptr_t AddressOf(const link_map& library) { return reinterpret_cast<uintptr_t>(&library); }

const Scopes& ScopesAt(const link_map& library, size_t offset) {
  return *reinterpret_cast<const Scopes*>(AddressOf(library) + offset);
}

// Finds the offset of Scopes in a link_map, or 0. It relies on the program's first search list
// being `own_list`, which lies earlier in its link_map and starts with the program itself.
size_t FindScopes(const link_map& program) {
  constexpr size_t kMostBytes = 1200;
  for (size_t offset = sizeof program; offset < kMostBytes; offset += sizeof(void*)) {
    const Scopes& scopes = ScopesAt(program, offset);
    const auto last_field = reinterpret_cast<uintptr_t>(&scopes.own_list);
    if (last_field % arch::kPageBytes == 0 && !sys::IsReadable(last_field)) break;
    if (scopes.in_use == scopes.lists && scopes.capacity == std::size(scopes.lists) &&
        scopes.lists[0] == scopes.own_list && scopes.own_list - AddressOf(program) < offset) {
      const auto& list = *reinterpret_cast<const SearchList*>(scopes.own_list);
      return sys::IsReadable(list.libraries) && list.libraries[0] == &program ? offset : 0;
    }
  }
  return 0;
}

const Scopes* ScopesOf(const link_map& library) {
  static constinit std::atomic<size_t> offset = SIZE_MAX;
  if (offset == SIZE_MAX) offset = _r_debug.r_map != nullptr ? FindScopes(*_r_debug.r_map) : 0;
  return offset != 0 ? &ScopesAt(library, offset) : nullptr;
}

}  // namespace

bool KnowsSearchOrder() {
  return _r_debug.r_map != nullptr && ScopesOf(*_r_debug.r_map) != nullptr;
}

link_map* DeepRootOf(const link_map& library) {
  const Scopes* scopes = ScopesOf(library);
  if (scopes == nullptr) return nullptr;
  const uintptr_t global_list = ScopesOf(*_r_debug.r_map)->own_list;
  const uintptr_t first_list = scopes->lists[0];
  // A DT_SYMBOLIC library first searches a list of only itself, stored right after its `own_list`.
  const bool is_symbolic = first_list == scopes->own_list + sizeof(SearchList);
  if (first_list == global_list || first_list == 0 || is_symbolic) return nullptr;
  return reinterpret_cast<link_map*>(first_list - (global_list - AddressOf(*_r_debug.r_map)));
}

link_map* DeepRootAround(const void* code) {
  link_map* root = nullptr;
  // FirstThat is called only to hold the loader's lock. Following the link_maps is far quicker.
  loaded_objects::FirstThat([&](const dl_phdr_info&) {
    const link_map* holder = nullptr;
    for (const link_map* library = _r_debug.r_map; library != nullptr; library = library->l_next) {
      if (library->l_addr > reinterpret_cast<uintptr_t>(code)) continue;
      if (holder == nullptr || library->l_addr > holder->l_addr) holder = library;
    }
    const link_map* wanted = holder != nullptr ? DeepRootOf(*holder) : nullptr;
    if (wanted == nullptr) return true;
    for (root = _r_debug.r_map; root != nullptr && root != wanted;) root = root->l_next;
    return true;
  });
  return root;
}

std::span<link_map* const> SearchListOf(const link_map& root) {
  const auto& list = *reinterpret_cast<const SearchList*>(ScopesOf(root)->own_list);
  return {list.libraries, list.count};
}

}  // namespace truepeak::plugins
