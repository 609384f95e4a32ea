#include "tools/launcher/offer_taker.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "analysis/read/open_buffers.h"
#include "base/clock.h"
#include "base/sys.h"
#include "proto/seal.h"
#include "tools/launcher/running_traces.h"
#include "tools/launcher/watched_trace.h"

namespace truepeak {
namespace {

// To wake the taker would cost a thread of the job a system call, so the taker polls. Each process
// is polled about as often as it fills a third of its offers.
constexpr uint64_t kShortestPollNs = 250'000, kLongestPollNs = 200'000'000;
constexpr size_t kOffersInAPoll = Offers::kCount / 2 - 1;

constexpr off_t kOffersOffset = offsetof(BuffersHeader, offers);

struct OfferingProcess {
  std::filesystem::path trace_path;
  std::filesystem::path buffers_path;
  uint64_t trace_id;
  uint64_t interval_ns = 16 * kShortestPollNs;
  uint64_t polled_at_ns = 0;
};

// It maps no buffers: a mapping would add to its memory, and raise SIGBUS if the file were cut.
class OfferTaker {
 public:
  OfferTaker(const std::filesystem::path& folder, const LaunchFilter& launch)
      : traces_(folder, launch) {}

  // Returns how long to wait before the next call.
  std::chrono::nanoseconds Update() {
    if (ClockNs() >= next_search_ns_) AddNewProcesses();
    uint64_t next_ns = next_search_ns_;
    for (auto process = processes_.begin(); process != processes_.end();) {
      if (ClockNs() >= process->polled_at_ns + process->interval_ns && !Poll(*process)) {
        process = processes_.erase(process);
        continue;
      }
      next_ns = std::min(next_ns, process->polled_at_ns + process->interval_ns);
      ++process;
    }
    return std::chrono::nanoseconds(static_cast<int64_t>(next_ns - ClockNs()));
  }

 private:
  void AddNewProcesses() {
    const uint64_t cpu_ns = ClockNs(CLOCK_THREAD_CPUTIME_ID);
    for (const auto& [path, process] : traces_.FindNew()) {
      if (const std::optional<std::filesystem::path> buffers = FindBuffersFile(path, process)) {
        processes_.push_back({path, *buffers, process.trace_id()});
      }
    }
    // Searching takes at most 1% of a core, and becomes rare in a long job.
    constexpr uint64_t kShortestNs = 5'000'000, kLongRunNs = 1'000'000'000;
    const uint64_t now_ns = ClockNs();
    next_search_ns_ =
        now_ns + std::max({kShortestNs, 100 * (ClockNs(CLOCK_THREAD_CPUTIME_ID) - cpu_ns),
                           std::min((now_ns - start_ns_) / 8, kLongRunNs)});
  }

  // False once the process needs no more polls.
  bool Poll(OfferingProcess& process) {
    const sys::Descriptor buffers(sys::Open(process.buffers_path.c_str(), O_RDWR | O_NOFOLLOW));
    if (!ReadBuffersHeader(buffers.get(), &header_) || header_.trace_id != process.trace_id) {
      return false;
    }
    if (header_.offers.has_taker == 0) {
      header_.offers.has_taker = 1;
      WriteBack(buffers.get(), header_.offers.has_taker);
    }
    process.polled_at_ns = ClockNs();
    const size_t taken = TakeAll(buffers.get(), process);
    const uint64_t wanted_ns =
        taken == Offers::kCount ? 0 : process.interval_ns * (kOffersInAPoll + 1) / (taken + 1);
    process.interval_ns = std::clamp(std::min(wanted_ns, process.interval_ns * 3 / 2),
                                     kShortestPollNs, kLongestPollNs);
    return true;
  }

  // Returns how many offers it has taken.
  size_t TakeAll(int buffers, const OfferingProcess& process) {
    Offers& offers = header_.offers;
    std::optional<sys::Descriptor> trace;
    size_t taken = 0;
    for (size_t i = 0; i < Offers::kCount; ++i) {
      const Ticket ticket = offers.made[i];
      if (!ticket.is_valid() || ticket == offers.receipts[i].ticket) continue;
      if (!trace) trace.emplace(OpenIfThereIsRoom(process.trace_path));
      if (!trace->ok() || !ReadSlot(buffers, ticket.stream(), &slot_) ||
          slot_.records().count == 0 || ticket != Ticket(ticket.stream(), slot_.end_record)) {
        continue;
      }
      const std::string_view frame =
          encoder_.ChunkFrame(ticket.stream(), slot_.first_record, slot_.records());
      if (IsWithdrawn(buffers, i) || AppendFrame(trace->get(), frame) != 0) break;
      offers.receipts[i].stored_bytes = frame.size();
      offers.receipts[i].ticket = ticket;
      ++taken;
    }
    if (taken != 0) WriteBack(buffers, offers.receipts);
    return taken;
  }

  // A process that is ending writes its slots itself. A second copy would only waste space.
  static bool IsWithdrawn(int buffers, size_t index) {
    Ticket ticket;
    return !sys::ReadAt(buffers, &ticket, sizeof ticket,
                        kOffersOffset + offsetof(Offers, made) + index * sizeof ticket) ||
           !ticket.is_valid();
  }

  // Copies a member of `header_` to the file. If that fails, the process does the work itself.
  void WriteBack(int buffers, const auto& member) const {
    const off_t offset =
        reinterpret_cast<const char*>(&member) - reinterpret_cast<const char*>(&header_);
    sys::Call(SYS_pwrite64, buffers, &member, sizeof member, offset);
  }

  RunningTraces traces_;
  const uint64_t start_ns_ = ClockNs();
  uint64_t next_search_ns_ = 0;
  std::vector<OfferingProcess> processes_;
  BuffersHeader header_;
  Slot slot_;
  FrameEncoder encoder_;
};

}  // namespace

RepeatedTask::Work TakeOffers(const std::filesystem::path& folder, const LaunchFilter& launch) {
  return [taker = std::make_shared<OfferTaker>(folder, launch)] { return taker->Update(); };
}

}  // namespace truepeak
