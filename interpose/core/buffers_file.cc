#include "interpose/core/buffers_file.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/sys.h"
#include "interpose/core/disk_room.h"
#include "interpose/core/fork_safety.h"
#include "proto/frame.h"

namespace truepeak {
namespace {

// The lock is taken on a descriptor that only the mapping keeps open, so the program cannot release
// it early and its children cannot hold it longer.
BuffersHeader* MapLockedHeader(const char* path) {
  const sys::Descriptor file(sys::Open(path, O_RDWR | O_NOFOLLOW));
  if (!file.ok() || sys::Reserve(file.get(), 0, kBuffersHeaderBytes) < 0) return nullptr;
  // A reader holds the lock for a moment only, unless it has been stopped.
  for (int attempt = 0; attempt < 100; ++attempt) {
    if (sys::Call(SYS_flock, file.get(), LOCK_EX | LOCK_NB) != -EWOULDBLOCK) break;
    sys::Pause();
  }
  void* header = sys::MapFile(file.get(), 0, kBuffersHeaderBytes);
  if (header != nullptr) KeepFromChildren(header, kBuffersHeaderBytes);
  return static_cast<BuffersHeader*>(header);
}

}  // namespace

void BuffersFile::Create(const char* path, mode_t mode, uint64_t trace_id) {
  // The name is ours since the trace is; a file that has it is left from a deleted run.
  sys::Unlink(path);
  if (file_.Open(path, O_RDWR | O_NOFOLLOW, O_CREAT | O_EXCL, mode) < 0) return;
  header_ = MapLockedHeader(path);
  if (header_ == nullptr) {
    sys::Unlink(path);
    file_.Close();
    return;
  }
  header_->version = kFormatVersion;
  header_->trace_id = trace_id;
  std::memcpy(header_->magic, kBuffersMagic.data(), sizeof header_->magic);
}

Slot* BuffersFile::NewSlot(uint32_t stream) {
  void* slot = NewFileSlot(stream);
  if (slot == nullptr) {
    NoteLoss("a thread's latest events were kept in memory only, for want of a buffers file");
    slot = sys::MapMemory(sizeof(Slot));
  }
  if (slot != nullptr) KeepFromChildren(slot, sizeof(Slot));
  return static_cast<Slot*>(slot);
}

TailPage* BuffersFile::NewTailPage(uint32_t stream) {
  void* page = NewFileSlot(stream);
  if (page != nullptr) KeepFromChildren(page, sizeof(TailPage));
  return static_cast<TailPage*>(page);
}

void* BuffersFile::NewFileSlot(uint32_t stream) {
  const int fd = file_.Get();
  if (fd < 0 || !disk::HasRoom(fd, sizeof(Slot)) ||
      sys::Reserve(fd, SlotOffset(stream), sizeof(Slot)) < 0)
    return nullptr;
  void* slot = sys::MapFile(fd, SlotOffset(stream), sizeof(Slot));
  if (slot == nullptr) return nullptr;
  uint32_t count = header_->stream_count;
  while (count <= stream && !header_->stream_count.compare_exchange_weak(count, stream + 1)) {
  }
  return slot;
}

void BuffersFile::NoteLoss(std::string_view reason) {
  if (header_ == nullptr || loss_noted_.exchange(true)) return;
  std::memcpy(header_->loss, reason.data(), std::min(reason.size(), sizeof header_->loss - 1));
}

void BuffersFile::Remove() {
  if (header_ != nullptr) sys::Unlink(file_.path());
}

void BuffersFile::Forget() {
  file_.Close();
  header_ = nullptr;
  loss_noted_ = false;
}

}  // namespace truepeak
