#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "interpose/runtime/kept_file.h"
#include "proto/buffers.h"

namespace truepeak {

// The writing side of a buffers file. Disk space is taken before it is mapped, since a full disk
// would otherwise be a SIGBUS. Where the file cannot be had, slots are plain memory: a normal exit
// then loses nothing, and any other end reads as incomplete. Call it with signals blocked.
class BuffersFile {
 public:
  void Create(const char* path, mode_t mode, uint64_t trace_id);

  // Null only when there is no memory at all. May be called from several threads at once.
  Slot* NewSlot(uint32_t stream);

  // These two are null if there is no file, or no room in it.
  TailPage* NewTailPage(uint32_t stream);
  BuffersHeader* header() const { return header_; }

  // Tells readers that events are missing. Only the first reason is kept.
  void NoteLoss(std::string_view reason);

  void Remove();

  // For a new process: lets go of the parent's file.
  void Forget();

 private:
  // Returns 0 or a negative error number.
  int NewFileSlot(uint32_t stream, void*& slot);

  KeptFile file_;
  bool exists_ = false;
  BuffersHeader* header_ = nullptr;
  std::atomic<bool> loss_noted_ = false;
};

}  // namespace truepeak
