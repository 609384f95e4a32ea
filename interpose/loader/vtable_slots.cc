#include "interpose/loader/vtable_slots.h"

namespace truepeak::pools {

Vtable VtableOf(const Segment& library, const Elf64_Sym& symbol) {
  const Vtable vtable(reinterpret_cast<void**>(library.bias + symbol.st_value),
                      symbol.st_size / sizeof(void*));
  const bool is_loaded =
      vtable.size() > kVtableHeaderSlots && SegmentOf(&vtable.front()).Contains(&vtable.back());
  return is_loaded ? vtable : Vtable();
}

}  // namespace truepeak::pools
