#include "interpose/recorder/disk_room.h"

#include <fcntl.h>
#include <sys/statfs.h>

#include <algorithm>
#include <atomic>

#include "base/sys.h"
#include "interpose/recorder/recorder.h"
#include "interpose/recorder/run_folder.h"
#include "interpose/runtime/settings.h"

namespace truepeak::disk {
namespace {

constexpr uint64_t kUnitBytes = 16 << 10;
constexpr uint64_t kMostUnitsAhead = 1024;

constinit Path counter_path;
constinit std::atomic<uint64_t> written_bytes = 0;
constinit std::atomic<uint64_t> claimed_units = 0;
constinit std::atomic<Room> latest = Room::kEnough;
constinit std::atomic<bool> passed_the_limit = false;

struct Space {
  // The free bytes that any recording may use, and the smaller amount that a full recording may.
  uint64_t usable_bytes = UINT64_MAX;
  uint64_t ample_bytes = UINT64_MAX;
  bool has_inodes = true;
};

Space SpaceOf(int call, auto file) {
  struct statfs status {};
  // Some FUSE file systems have no figures.
  if (sys::Call(call, file, &status) < 0 || status.f_blocks == 0) return {};
  const uint64_t block_bytes = status.f_frsize != 0 ? status.f_frsize : status.f_bsize;
  const uint64_t free_bytes = status.f_bavail * block_bytes;
  const auto above = [&](uint64_t most_bytes, uint64_t share) {
    return free_bytes - std::min({free_bytes, most_bytes, status.f_blocks * block_bytes / share});
  };
  // On a file system that makes inodes on demand, f_ffree and f_files are both 0.
  return {above(64 << 20, 100), above(1 << 30, 20),
          status.f_ffree >= std::min<uint64_t>(10'000, status.f_files / 20)};
}

Space SpaceOfTheRun() { return SpaceOf(SYS_statfs, GetSettings().output.c_str()); }

// Claims `units` in the host's counter file. Returns the total bytes claimed on this host.
uint64_t AddToCounter(uint64_t units) {
  static constexpr char kZeros[2 * kMostUnitsAhead] = {};
  const sys::Descriptor file(
      sys::Open(counter_path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW, 0666));
  struct stat status {};
  if (file.ok() && sys::Write(file.get(), {kZeros, std::min(units, sizeof kZeros)}) == 0) {
    sys::Stat(file.get(), &status);
  }
  return std::max<uint64_t>(status.st_size, claimed_units) * kUnitBytes;
}

Room Judge(const Space& space, uint64_t size_bytes, uint64_t total_bytes) {
  const Room room = space.usable_bytes < size_bytes              ? Room::kNone
                    : space.ample_bytes < size_bytes             ? Room::kLittle
                    : total_bytes > GetSettings().max_size_bytes ? Room::kOverTheLimit
                                                                 : Room::kEnough;
  Room before = latest;
  while (room > before && !latest.compare_exchange_weak(before, room)) continue;
  return latest;
}

}  // namespace

Room Start() {
  written_bytes = claimed_units = 0;
  latest = Room::kEnough;
  passed_the_limit = false;
  counter_path.Clear() << GetSettings().output.view() << "/.size-" << run_folder::HostName();
  struct stat counter {};
  sys::Stat(counter_path.c_str(), &counter);
  const Space space = SpaceOfTheRun();
  return space.has_inodes ? Judge(space, kUnitBytes, counter.st_size * kUnitBytes) : Room::kNone;
}

Room Claim(uint64_t size_bytes) {
  const uint64_t written = written_bytes += size_bytes;
  const uint64_t claimed = claimed_units;
  // Most processes write less than a unit, and need not create the counter file for that.
  if (written <= kUnitBytes) return latest;
  if (written <= claimed * kUnitBytes) {
    // A summary trace grows so slowly that the disk could fill many times before its next claim.
    return recorder::HasSummary() ? Judge(SpaceOfTheRun(), size_bytes, 0) : latest.load();
  }
  const Space space = SpaceOfTheRun();
  const uint64_t ahead_bytes = std::min(written, space.usable_bytes / 64) / 16;
  const uint64_t units =
      written / kUnitBytes + 1 - claimed + std::min(ahead_bytes / kUnitBytes, kMostUnitsAhead);
  claimed_units += units;
  const uint64_t limit_bytes = GetSettings().max_size_bytes;
  const bool is_counted = limit_bytes != UINT64_MAX && !GetSettings().summary;
  const uint64_t total_bytes = is_counted ? AddToCounter(units) : 0;
  if (total_bytes > limit_bytes && total_bytes - units * kUnitBytes <= limit_bytes) {
    passed_the_limit = true;
  }
  return Judge(space, size_bytes + kUnitBytes, total_bytes);
}

Room Latest() { return latest; }

bool PassedTheLimit() { return passed_the_limit; }

bool HasRoom(int fd, uint64_t size_bytes) {
  return SpaceOf(SYS_fstatfs, fd).usable_bytes >= size_bytes;
}

}  // namespace truepeak::disk
