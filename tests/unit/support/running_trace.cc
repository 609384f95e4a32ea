#include "tests/unit/support/running_trace.h"

#include <fcntl.h>
#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>
#include <sys/file.h>
#include <sys/mman.h>

#include <fstream>
#include <memory>

#include "absl/strings/str_format.h"
#include "base/sys.h"

namespace truepeak {
namespace {

constexpr size_t kBuffersFileBytes = SlotOffset(RunningTrace::kStreamCount);

SealScratch& Scratch() {
  static const auto scratch = std::make_unique<SealScratch>();
  return *scratch;
}

}  // namespace

RunningTrace::RunningTrace(const std::filesystem::path& folder, uint32_t pid, uint64_t start_ns,
                           const std::string& fields)
    : next_ns_(start_ns + 1) {
  trace::Process process;
  process.set_host("node1");
  process.set_pid(pid);
  process.set_trace_id(pid);
  process.set_start_ticks(start_ns);
  process.set_start_ns(start_ns);
  EXPECT_TRUE(google::protobuf::TextFormat::MergeFromString(fields, &process)) << fields;
  path_ = folder / absl::StrFormat("node1-%d-%d.trace", pid, process.sequence());
  buffers_path_ = std::filesystem::path(path_).replace_extension(kBuffersSuffix);
  Write(Scratch().encoder.ProcessFrame(process.SerializeAsString()));

  // The mapping keeps the lock after the descriptor is closed.
  const sys::Descriptor file(open(buffers_path_.c_str(), O_RDWR | O_CREAT, 0600));
  EXPECT_EQ(ftruncate(file.get(), kBuffersFileBytes) + flock(file.get(), LOCK_EX), 0);
  mapping_ = static_cast<char*>(
      mmap(nullptr, kBuffersFileBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0));
  auto& header = *reinterpret_cast<BuffersHeader*>(mapping_);
  kBuffersMagic.copy(header.magic, sizeof header.magic);
  header.version = 1;
  header.stream_count = kStreamCount;
  header.trace_id = process.trace_id();
  Add(absl::StrFormat("sample { ticks: %d time_ns: %d resident_bytes: 4096 }", next_ns_, next_ns_));
}

RunningTrace& RunningTrace::At(uint64_t time_ns, uint32_t stream) {
  next_ns_ = time_ns;
  stream_ = stream;
  return *this;
}

RunningTrace& RunningTrace::Alloc(uint64_t address, uint64_t size_bytes, uint32_t stack) {
  Slot& slot = SlotFor(stack);
  slot.Append(trace::ALLOCATE, next_ns_++, address, size_bytes);
  return *this;
}

RunningTrace& RunningTrace::Free(uint64_t address) {
  SlotFor(0).Append(trace::FREE, next_ns_++, address, 0);
  return *this;
}

RunningTrace& RunningTrace::Add(const std::string& event, uint32_t stack) {
  trace::Event parsed;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(event, &parsed)) << event;
  const auto* field = trace::Event::descriptor()->FindFieldByNumber(parsed.kind_case());
  const std::string message =
      trace::Event::GetReflection()->GetMessage(parsed, field).SerializeAsString();
  Slot& slot = SlotFor(stack);
  slot.AppendEvent(next_ns_++, parsed.kind_case(), message);
  return *this;
}

std::string RunningTrace::TakeChunk() {
  Slot& slot = SlotFor(0);
  if (slot.records().count == 0) return "";
  std::string frame(Scratch().encoder.ChunkFrame(stream_, slot.first_record, slot.records()));
  slot.Clear();
  return frame;
}

void RunningTrace::Write(std::string_view bytes) {
  std::ofstream(path_, std::ios::app | std::ios::binary) << bytes;
}

void RunningTrace::Kill() {
  if (mapping_ != nullptr) munmap(std::exchange(mapping_, nullptr), kBuffersFileBytes);
}

void RunningTrace::End(trace::EndKind kind, uint32_t code) {
  Kill();
  EXPECT_EQ(SealTrace(path_.c_str(), buffers_path_.c_str(),
                      {static_cast<uint32_t>(kind), code, next_ns_}, Scratch()),
            SealResult::kSealed);
}

Slot& RunningTrace::SlotFor(uint32_t stack) {
  Slot& slot = *reinterpret_cast<Slot*>(mapping_ + SlotOffset(stream_));
  if (stack != 0) slot.Append(trace::STACK, next_ns_, 0, stack);
  return slot;
}

}  // namespace truepeak
