#include "tools/launcher/watched_trace.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstring>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/read/open_buffers.h"
#include "base/resident_set.h"
#include "base/sys.h"
#include "interpose/arch/clock.h"
#include "proto/seal.h"

namespace truepeak {
namespace {

bool HasRoomToAppend(int fd) {
  constexpr uint64_t kMarginBytes = 16 << 20;
  struct stat status {};
  struct statvfs disk {};
  rlimit limit{};
  return sys::Stat(fd, &status) == 0 && fstatvfs(fd, &disk) == 0 &&
         getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
         (disk.f_blocks == 0 || disk.f_bavail * disk.f_frsize > kMarginBytes) &&
         limit.rlim_cur > status.st_size + kMarginBytes;
}

}  // namespace

int OpenIfThereIsRoom(const std::filesystem::path& trace_path) {
  const int fd = sys::Open(trace_path.c_str(), O_WRONLY | O_APPEND | O_NONBLOCK);
  if (fd < 0 || HasRoomToAppend(fd)) return fd;
  close(fd);
  return -ENOSPC;
}

bool WatchedTrace::IsBeingRecorded() const {
  const std::optional<std::filesystem::path> buffers = FindBuffersFile(path_, process_);
  return buffers && IsBeingWritten(sys::Descriptor(sys::Open(buffers->c_str(), O_RDONLY)).get());
}

void WatchedTrace::AddSample(const PageShares& shares) {
  char buffer[128];
  const ResidentSet resident = ResidentSet::FromStatm(
      sys::ReadFile(absl::StrCat("/proc/", process_.pid(), "/statm").c_str(), buffer));
  if (resident.bytes == 0) return;
  trace::Sample sample;
  // A reader sets its clock by this pair, so take it again if the thread was interrupted.
  constexpr uint64_t kMostGapNs = 20'000;
  for (int attempt = 0; attempt < 10 && ClockNs() - sample.time_ns() > kMostGapNs; ++attempt) {
    sample.set_time_ns(ClockNs());
    sample.set_ticks(Ticks(sample.time_ns()));
  }
  sample.set_anonymous_bytes(resident.anonymous_bytes);
  sample.set_others_share_bytes(shares.others_bytes);
  sample.set_shared_share_bytes(shares.shared_memory_bytes);
  Append(sample.ticks(), field::Event::kSample, sample.SerializeAsString());
}

void WatchedTrace::AddNotice(std::string_view code, std::string_view message) {
  trace::Notice notice;
  notice.set_code(std::string(code));
  notice.set_message(std::string(message));
  Append(Ticks(ClockNs()), field::Event::kNotice, notice.SerializeAsString());
}

uint64_t WatchedTrace::Ticks(uint64_t now_ns) const {
  return process_.start_ticks() == process_.start_ns() ? now_ns : UnfencedTicks();
}

void WatchedTrace::Append(uint64_t ticks, uint32_t event_field, std::string_view message) {
  const sys::Descriptor file(OpenIfThereIsRoom(path_));
  if (!file.ok()) return;
  std::vector<Record> records(RecordsForEvent(message.size()));
  records[0] = {ticks, event_field, message.size() << 8 | field::RecordKind::kEvent};
  std::memcpy(&records[1], message.data(), message.size());
  if (AppendFrame(file.get(),
                  encoder_->ChunkFrame(kWatcherStream, record_count_, RecordList(records))) == 0) {
    record_count_ += records.size();
  }
}

}  // namespace truepeak
