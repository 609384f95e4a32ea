// What the driver functions have in common.

#pragma once

#include <cuda.h>

#include <type_traits>

#include "state/machine.h"

namespace cudasim {

// Answers through an output parameter.
template <typename Out, typename Value>
CUresult Store(Out* out, Value value) {
  if (out == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *out = static_cast<Out>(value);
  return CUDA_SUCCESS;
}

// Allocates and answers with the address. On failure `*out` keeps whatever it held.
template <typename Address>
CUresult StoreNewBlock(Address* out, Machine& machine, const Block& block) {
  if (out == nullptr || block.size_bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  const auto address = machine.memory.Allocate(block);
  if (!address) return CUDA_ERROR_OUT_OF_MEMORY;
  if constexpr (std::is_pointer_v<Address>) {
    return Store(out, reinterpret_cast<Address>(*address));
  } else {
    return Store(out, *address);
  }
}

// Allocates a block that belongs to the current context.
template <typename Address>
CUresult AllocateInCurrentContext(Address* out, Origin origin, std::uint64_t size_bytes,
                                  bool arguments_valid = true) {
  return WithCurrentContext([&](Machine& machine, Context& context) {
    if (!arguments_valid) return CUDA_ERROR_INVALID_VALUE;
    return StoreNewBlock(out, machine, {origin, size_bytes, context.device, &context});
  });
}

// Frees a block of any context, though some context must be current.
inline CUresult FreeBlock(std::uintptr_t address, std::initializer_list<Origin> origins,
                          CUresult if_unknown = CUDA_ERROR_INVALID_VALUE) {
  return WithCurrentContext([&](Machine& machine, Context& /*context*/) {
    return machine.memory.Free(address, origins) ? CUDA_SUCCESS : if_unknown;
  });
}

}  // namespace cudasim
