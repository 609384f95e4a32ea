// Drives the recorder's own streams, writers, flushes and queue from many threads, without its
// hooks, which cannot run beside a sanitizer's. It records to TRUEPEAK_OUTPUT.
//
// Each writer adds the blocks 0, 1, 2 and so on, whose address is `writer << 32 | block` and whose
// size is BlockBytes(address). test_threads.py looks for them in the trace. There is no `new` here,
// since the linker sends that to the recorder's arena.

#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <sched.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>

#include "base/sys.h"
#include "interpose/recorder/event_writer.h"
#include "interpose/runtime/settings.h"

namespace truepeak {
namespace {

constexpr int kWritersAtOnce = 4;
constexpr int kRounds = 6;
// A thread borrows streams at first, later keeps one, and flushes it each few thousand records.
constexpr uint32_t kBlockCounts[kWritersAtOnce] = {10, 200, 9000, 20000};
constexpr uint64_t kDeviceBlockBytes = 1 << 20;

// Relaxed, since they must not give the threads an order that the recorder itself lacks.
std::atomic<bool> writers_are_done = false;
std::atomic<bool> trace_is_finished = false;
std::atomic<uint64_t> records_copied = 0;

struct Writer {
  pthread_t thread;
  uint64_t number;
  uint32_t block_count;
};

void Expect(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "expected %s\n", what);
  std::abort();
}

uint64_t BlockBytes(uint64_t address) { return address % 997 + 1; }

void AddBlock(uint64_t address) {
  if (EventWriter::AddInTurn(ShortRecord::Allocate(address, BlockBytes(address)), 0)) return;
  EventWriter().Add(field::RecordKind::kAllocate, reinterpret_cast<void*>(address),
                    BlockBytes(address));
}

// These also go through the queue of the live figures.
void AddDeviceBlocks(uint64_t address) {
  for (const uint64_t block : {address * 2, address * 2 + 1}) {
    RecordEvent(EventMessage(field::Event::kCudaAllocate)
                    .Uint(field::CudaAllocate::kAddress, block * kDeviceBlockBytes)
                    .Uint(field::CudaAllocate::kSizeBytes, kDeviceBlockBytes));
  }
  EventMessage free(field::Event::kCudaFree);
  free.Uint(field::CudaFree::kAddress, address * 2 * kDeviceBlockBytes);
  ReleaseWriter().Add(free);
}

void* Write(void* argument) {
  const Writer& writer = *static_cast<Writer*>(argument);
  for (uint32_t block = 0; block < writer.block_count; ++block) {
    const uint64_t address = writer.number << 32 | block;
    if (block % 100 != 0) {
      AddBlock(address);
      continue;
    }
    {
      // As in a signal handler, the inner writer must borrow a stream.
      const EventWriter interrupted;
      AddBlock(address);
    }
    AddDeviceBlocks(address);
    sched_yield();
  }
  return nullptr;
}

// Takes the streams that others have given back, with their records.
void* FlushIdleStreams(void*) {
  while (!writers_are_done.load(std::memory_order_relaxed)) {
    Stream* stream = recorder::TakeStream();
    Expect(stream != nullptr && recorder::Flush(*stream), "a flush to succeed");
    StreamPool::GiveBack(stream);
    accounting::Query([](const accounting::LiveLedger&) {});
    sys::Pause();
  }
  return nullptr;
}

void CheckCopy(const Slot& slot) {
  const auto check = [](uint64_t address, uint64_t size_bytes) {
    Expect(size_bytes == BlockBytes(address), "no torn record");
  };
  slot.records().ForEach([&](ShortRecord record) { check(record.address(), record.size()); },
                         [&](const Record& record) {
                           if (record.kind() == field::RecordKind::kEvent) return;
                           check(record.address, record.size());
                         });
  records_copied.fetch_add(slot.records().count, std::memory_order_relaxed);
}

// As `truepeak watch` does. It uses system calls, which TSan cannot see, so it checks what it gets.
void* ReadBuffers(void*) {
  Path pattern;
  pattern << GetSettings().output.view() << "/*" << kBuffersSuffix;
  glob_t found;
  Expect(glob(pattern.c_str(), 0, nullptr, &found) == 0, "a buffers file");
  const sys::Descriptor file(sys::Open(found.gl_pathv[0], O_RDONLY));
  globfree(&found);
  static Slot slot;
  static uint64_t ends[kMaxStreams];
  for (bool is_last = false; !is_last; sys::Pause()) {
    is_last = trace_is_finished.load(std::memory_order_relaxed);
    BuffersHeader header;
    Expect(ReadBuffersHeader(file.get(), &header), "a valid header");
    for (uint32_t stream = 0; stream < header.stream_count; ++stream) {
      Expect(ReadSlot(file.get(), stream, &slot), "a valid slot");
      Expect(slot.end_record >= std::exchange(ends[stream], slot.end_record),
             "no record to vanish");
      CheckCopy(slot);
    }
  }
  return nullptr;
}

// Writer 0, which is still at work while the trace is finished.
void* WriteToTheEnd(void*) {
  for (uint64_t block = 0; !trace_is_finished.load(std::memory_order_relaxed); ++block) {
    AddBlock(block);
    if (block % 50 == 49) sys::Pause();
  }
  return nullptr;
}

pthread_t Start(void* (*work)(void*), void* argument = nullptr) {
  pthread_t thread{};
  Expect(pthread_create(&thread, nullptr, work, argument) == 0, "a new thread");
  return thread;
}

// Each place gets its next writer as soon as the last has ended, while the others carry on.
void RunWriters() {
  Writer writers[kWritersAtOnce] = {};
  for (int i = 0; i < kWritersAtOnce * (kRounds + 1); ++i) {
    Writer& writer = writers[i % kWritersAtOnce];
    if (i >= kWritersAtOnce) pthread_join(writer.thread, nullptr);
    if (i >= kWritersAtOnce * kRounds) continue;
    writer.number = i + 1;
    writer.block_count = kBlockCounts[i % kWritersAtOnce];
    writer.thread = Start(Write, &writer);
  }
}

}  // namespace
}  // namespace truepeak

int main() {
  using namespace truepeak;  // NOLINT(google-build-using-namespace)
  RecordSample();
  Expect(recorder::IsRecordingThisProcess(), "TRUEPEAK_OUTPUT to name a folder");
  const pthread_t reader = Start(ReadBuffers);
  const pthread_t flusher = Start(FlushIdleStreams);
  const pthread_t straggler = Start(WriteToTheEnd);
  RunWriters();
  writers_are_done.store(true, std::memory_order_relaxed);
  pthread_join(flusher, nullptr);
  recorder::Finish({field::EndKind::kExited, 0, ClockNs()});
  trace_is_finished.store(true, std::memory_order_relaxed);
  pthread_join(straggler, nullptr);
  pthread_join(reader, nullptr);
  std::printf("%" PRIu64 "\n", records_copied.load());
}
