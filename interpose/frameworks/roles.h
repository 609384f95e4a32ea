#pragma once

#include <atomic>
#include <cstdint>

// Says what the pools' blocks are for. Each role is a field::Role.
namespace truepeak::pools {

struct RolesOfThread {
  // The role that the thread's new blocks get, or 0.
  uint32_t of_new_blocks;
  // The latest block that the thread has taken from a pool.
  const void* latest_block;
};
// NOLINTNEXTLINE(bugprone-dynamic-static-initializers): it is constinit.
inline constinit thread_local RolesOfThread roles_of_thread
    __attribute__((tls_model("initial-exec"))) = {};

// Whether PyTorch's tensors have been found to have the layout that the recorder reads.
inline constinit std::atomic<bool> are_roles_read = false;
// How many Batch events there have been.
inline constinit std::atomic<uint32_t> batch_count = 0;

// Does nothing for null, and the ledger nothing for an address at which no pool's block starts.
void RecordRole(const void* block, uint32_t role);

}  // namespace truepeak::pools
