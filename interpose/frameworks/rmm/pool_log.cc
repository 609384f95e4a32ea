// Reads the logs of the LoggingResourceAdaptors that python/truepeak/_auto/rmm_pools.py puts in
// front of RMM's pools. Of RMM's adaptors, only that one tells of each block without taking the
// GIL.
//
// Such a log is never a file. The logger's fopen gives it an unbuffered stream that ends in this
// file, so each line arrives at once, on the thread that allocates, with the program's stack:
//
//   Thread,Time,Action,Pointer,Size,Stream
//   5834,09:34:01.546056,allocate,0x77cd46c04000,1000,0      after the pool has given the block
//   5834,09:34:01.546154,free,0x77cd46c04000,1000,0          before the pool has it back

#include <dlfcn.h>

#include <atomic>
#include <charconv>
#include <cstdio>
#include <optional>
#include <string_view>

#include "base/fixed_string.h"
#include "interpose/api/reported_blocks.h"
#include "interpose/frameworks/rmm/unlogged_pools.h"
#include "interpose/loader/imports.h"
#include "interpose/loader/loaded_objects.h"
#include "interpose/recorder/event_writer.h"
#include "interpose/runtime/export.h"

namespace truepeak::pools::rmm {
namespace {

constexpr std::string_view kHeader = "Thread,Time,Action,Pointer,Size,Stream\n";

// How the names of the logs start that are the recorder's. The program may keep logs of its own.
constinit FixedString<64> log_prefix;

// Removes the next column from `line`, and returns it.
std::string_view TakeColumn(std::string_view& line) {
  const std::string_view column(line.data(), std::min(line.find(','), line.size()));
  line.remove_prefix(std::min(column.size() + 1, line.size()));
  return column;
}

std::optional<uint64_t> NumberIn(std::string_view column) {
  if (column == "(nil)") return 0;
  const bool is_hexadecimal = column.starts_with("0x");
  if (is_hexadecimal) column.remove_prefix(2);
  uint64_t number = 0;
  const auto [end, error] =
      std::from_chars(column.begin(), column.end(), number, is_hexadecimal ? 16 : 10);
  return error == std::errc() && end == column.end() ? std::optional(number) : std::nullopt;
}

// False unless `line` is one whole line of the expected form.
bool ReportLine(const void* pool, std::string_view line) {
  if (line == kHeader) return true;
  if (line.find('\n') != line.size() - 1) return false;
  TakeColumn(line);
  TakeColumn(line);
  const std::string_view action = TakeColumn(line);
  const std::optional<uint64_t> address = NumberIn(TakeColumn(line));
  const std::optional<uint64_t> size_bytes = NumberIn(TakeColumn(line));
  if (!address || !size_bytes) return false;
  if (action == "allocate") {
    ReportAllocation(pool, reinterpret_cast<const void*>(*address), *size_bytes);
  } else if (action == "free") {
    ReportFree(pool, reinterpret_cast<const void*>(*address));
  } else if (action == "allocate failure") {
    ReportDeviceFailure(*size_bytes);
  } else {
    return false;
  }
  return true;
}

ssize_t WriteLog(void* pool, const char* text, size_t size_bytes) {
  static constinit std::atomic_flag warned;
  if (!ReportLine(pool, {text, size_bytes}) && !warned.test_and_set()) {
    RecordNotice("pool_mismatch",
                 "RMM's log of its pool has a form that truepeak does not know, so the figures for "
                 "that pool are approximate. Upgrade truepeak");
  }
  return static_cast<ssize_t>(size_bytes);
}

FILE* OpenLog(const char* path, const char* mode) {
  if (!std::string_view(path).starts_with(log_prefix.view())) return std::fopen(path, mode);
  cookie_io_functions_t functions = {};
  functions.write = WriteLog;
  FILE* log = fopencookie(const_cast<void*>(NewPoolId()), "w", functions);
  if (log != nullptr) std::setvbuf(log, nullptr, _IONBF, 0);
  return log;
}

}  // namespace

// For python/truepeak/_recorder.py, once RMM is loaded. False if its logger is not as expected.
TRUEPEAK_EXPORT int truepeak_rmm_capture_logs(const char* prefix) {
  const char* path = loaded_objects::PathWith("/librapids_logger");
  void* logger = path != nullptr ? OpenLibrary(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (logger == nullptr || !log_prefix.empty()) return 0;
  log_prefix << prefix;
  const Imports imports(logger);
  auto* open = reinterpret_cast<void*>(&OpenLog);
  if (!imports.Redirect("fopen", open) && !imports.Redirect("fopen64", open)) return 0;
  PrepareToFindUnloggedPools();
  return 1;
}

}  // namespace truepeak::pools::rmm
