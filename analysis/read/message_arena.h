#pragma once

#include <google/protobuf/arena.h>

#include <cstddef>
#include <memory>

namespace truepeak {

// Holds one message at a time, in the same memory. On the heap, each event of a chunk would take
// several allocations.
class MessageArena {
 public:
  // Destroys the previous message.
  template <typename Message>
  Message* New() {
    const size_t needed_bytes = arena_ != nullptr ? arena_->SpaceAllocated() : 0;
    arena_ = nullptr;
    if (needed_bytes > block_bytes_) {
      block_bytes_ = needed_bytes;
      block_ = std::make_unique_for_overwrite<char[]>(block_bytes_);
    }
    google::protobuf::ArenaOptions options;
    options.initial_block = block_.get();
    options.initial_block_size = block_bytes_;
    arena_ = std::make_unique<google::protobuf::Arena>(options);
    return Message::default_instance().New(arena_.get());
  }

 private:
  std::unique_ptr<char[]> block_;
  size_t block_bytes_ = 0;
  std::unique_ptr<google::protobuf::Arena> arena_;
};

}  // namespace truepeak
