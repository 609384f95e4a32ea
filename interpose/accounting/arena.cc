#include "interpose/accounting/arena.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <utility>

#include "interpose/runtime/fork_safety.h"

namespace truepeak::accounting::arena {
namespace {

// A block starts with its size class, 8 bytes before a multiple of 16, so its payload is aligned.
struct Block {
  size_t size_class;
  Block* next_free;
};

constexpr size_t kHeaderBytes = sizeof(size_t);
// Size classes go up in steps of 16 bytes to this class, and then double.
constexpr size_t kLastFineClass = 32;
constexpr size_t kChunkBytes = 256 * 1024;

struct Memory {
  Block* free_blocks[kLastFineClass + 64];
  char* unused;
  size_t unused_bytes;
};

constinit Memory memory = {};
constinit void* way_out[5] = {};

[[noreturn, gnu::noinline]] void GiveUp() { __builtin_longjmp(way_out, 1); }

Block* NewBlock(size_t block_bytes) {
  if (block_bytes > memory.unused_bytes) {
    const size_t chunk_bytes = std::max(kChunkBytes, block_bytes + kHeaderBytes);
    void* chunk = sys::MapMemory(chunk_bytes);
    if (chunk == nullptr) GiveUp();
    KeepFromChildren(chunk, chunk_bytes);
    memory.unused = static_cast<char*>(chunk) + kHeaderBytes;
    memory.unused_bytes = chunk_bytes - kHeaderBytes;
  }
  memory.unused_bytes -= block_bytes;
  return reinterpret_cast<Block*>(std::exchange(memory.unused, memory.unused + block_bytes));
}

void* Allocate(size_t size_bytes) {
  size_t size_class = (size_bytes + kHeaderBytes + 15) / 16;
  size_t block_bytes = size_class * 16;
  if (size_class > kLastFineClass) {
    block_bytes = std::bit_ceil(block_bytes);
    size_class = kLastFineClass + std::countr_zero(block_bytes);
  }
  Block*& first_free = memory.free_blocks[size_class];
  Block* block = first_free != nullptr ? std::exchange(first_free, first_free->next_free)
                                       : NewBlock(block_bytes);
  block->size_class = size_class;
  return &block->next_free;
}

void Free(void* payload) {
  if (payload == nullptr) return;
  auto* block = reinterpret_cast<Block*>(static_cast<char*>(payload) - kHeaderBytes);
  block->next_free = std::exchange(memory.free_blocks[block->size_class], block);
}

}  // namespace

bool Run(void (*work)(void*), void* argument) {
  if (__builtin_setjmp(way_out) != 0) return false;
  work(argument);
  return true;
}

void Reset() { memory = {}; }

extern "C" {
void* __wrap__Znwm(size_t size_bytes) { return Allocate(size_bytes); }
void __wrap__ZdlPv(void* payload) { Free(payload); }
void __wrap__ZdlPvm(void* payload, size_t) { Free(payload); }
// Stands for each of the standard library's functions that throw.
void ledger_give_up() { GiveUp(); }
}

}  // namespace truepeak::accounting::arena
