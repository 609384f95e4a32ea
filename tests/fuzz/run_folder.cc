#include "tests/fuzz/run_folder.h"

#include <zstd.h>

#include <fstream>
#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "proto/frame.h"
#include "proto/summary_record.h"

namespace truepeak::fuzz {
namespace {

namespace fs = std::filesystem;

// Each takes 192 KiB of the file. The other streams end with a chunk.
constexpr uint32_t kBufferedStreams = 4;
// So that `index` reaches each frame of a short trace, and hits one in a long one.
constexpr uint32_t kDamageIndexes = 8;

template <typename Value>
std::string BytesOf(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string Compressed(const std::string& message) {
  static ZSTD_CCtx* const context = ZSTD_createCCtx();
  std::string stored(ZSTD_compressBound(message.size()), '\0');
  stored.resize(
      ZSTD_compressCCtx(context, stored.data(), stored.size(), message.data(), message.size(), 1));
  return stored;
}

// The analyzer opens the files that a trace names, so those must stay in the scratch folder.
void Confine(std::string& path) {
  absl::StrReplaceAll({{"..", "__"}}, &path);
  if (path.starts_with('/')) path.insert(0, ".");
}

class Damager {
 public:
  explicit Damager(const Run& run) : run_(run) {}

  std::string Apply(Place place, std::string bytes) {
    const uint32_t index = counts_[place]++ % kDamageIndexes;
    for (const Damage& damage : run_.damages()) {
      if (damage.place() != place || damage.index() % kDamageIndexes != index) continue;
      const size_t offset = damage.offset() % (bytes.size() + 1);
      bytes.replace(offset, damage.cuts() ? bytes.npos : damage.data().size(), damage.data());
    }
    return bytes;
  }

 private:
  const Run& run_;
  std::map<Place, uint32_t> counts_;
};

// A stream's records since its last chunk, both as columns and as a buffers file holds them.
class OpenStream {
 public:
  void Add(uint64_t ticks, Row row) {
    if (row.stack() != 0) {
      AddRecord(trace::STACK, ticks, 0, row.stack());
      chunk_.add_stacks(row.stack());
    }
    if (row.has_event()) return AddEvent(ticks, *row.mutable_event());
    if (row.has_heap()) {
      return AddAddress(row.heap().kind(), ticks, row.heap().address(), row.heap().size_bytes());
    }
    const Summary& summary = row.summary();
    const SummaryRecord record{summary.series(), summary.detail(), summary.value()};
    AddAddress(summary.kind(), ticks, record.address(), record.size());
  }

  std::string TakeChunk() {
    std::string message = chunk_.SerializeAsString();
    const uint64_t next_record = end_record();
    *this = {};
    first_record_ = next_record;
    return message;
  }

  uint64_t first_record() const { return first_record_; }
  uint32_t count() const { return records_.size() / sizeof(Record); }
  uint64_t end_record() const { return first_record_ + count(); }
  const std::string& records() const { return records_; }

 private:
  void AddRecord(trace::RecordKind kind, uint64_t ticks, uint64_t address, uint64_t size) {
    records_ += BytesOf(Record{ticks, address, size << 8 | static_cast<uint8_t>(kind)});
    chunk_.mutable_kinds()->push_back(static_cast<char>(kind));
    chunk_.add_tick_deltas(ticks - std::exchange(ticks_, ticks));
  }

  void AddEvent(uint64_t ticks, trace::Event& event) {
    if (event.has_text()) Confine(*event.mutable_text()->mutable_part());
    const auto* field = trace::Event::descriptor()->FindFieldByNumber(event.kind_case());
    const std::string body =
        field != nullptr
            ? trace::Event::GetReflection()->GetMessage(event, field).SerializeAsString()
            : "";
    AddRecord(trace::EVENT, ticks, event.kind_case(), body.size());
    records_ += body;
    records_.append((sizeof(Record) - body.size() % sizeof(Record)) % sizeof(Record), '\0');
    *chunk_.add_events() = event;
  }

  void AddAddress(trace::RecordKind kind, uint64_t ticks, uint64_t address, uint64_t size) {
    if (kind == trace::RECORD_KIND_UNSPECIFIED) kind = trace::ALLOCATE;
    AddRecord(kind, ticks, address, size);
    chunk_.add_address_deltas(static_cast<int64_t>(address - std::exchange(address_, address)));
    if (kind != trace::FREE && kind != trace::REALLOCATE_FROM) chunk_.add_sizes(size);
  }

  uint64_t first_record_ = 0;
  std::string records_;
  trace::Chunk chunk_;
  uint64_t ticks_ = 0;
  uint64_t address_ = 0;
};

class TraceWriter {
 public:
  explicit TraceWriter(Damager& damager) : damager_(damager) {}

  void Write(const Trace& trace, const std::string& stem) {
    trace::Process process = trace.process();
    Confine(*process.mutable_buffers_path());
    AddFrame({.type = FrameType::kProcess}, process.SerializeAsString());
    uint64_t ticks = process.start_ticks();
    for (const Row& row : trace.rows()) {
      streams_[row.stream()].Add(ticks += row.ticks(), row);
      if (row.ends_chunk()) EndChunk(row.stream());
    }
    for (const auto& [stream, open] : streams_) {
      const bool is_buffered = stream < kBufferedStreams || stream == kSummaryStream;
      if (trace.has_end() || !is_buffered) EndChunk(stream);
    }
    trace.has_end() ? AddEnd(trace.end()) : WriteBuffers(process.trace_id(), stem + ".buffers");
    std::ofstream(stem + ".trace") << damager_.Apply(TRACE_FILE, frames_);
  }

 private:
  void AddFrame(FrameHeader header, std::string message) {
    message = damager_.Apply(FRAME_MESSAGE, std::move(message));
    const std::string stored = Compressed(message);
    kFrameMagic.copy(header.magic, sizeof header.magic);
    header.version = kFormatVersion;
    header.stored_bytes = stored.size();
    header.expanded_bytes = message.size();
    header.payload_checksum = Checksum(stored);
    damager_.Apply(FRAME_HEADER, BytesOf(header))
        .copy(reinterpret_cast<char*>(&header), sizeof header);
    header.header_checksum = HeaderChecksum(header);
    frames_ += BytesOf(header) + stored;
  }

  void EndChunk(uint32_t stream) {
    OpenStream& open = streams_[stream];
    if (open.count() == 0) return;
    const FrameHeader header{.type = FrameType::kChunk,
                             .stream = stream,
                             .record_count = open.count(),
                             .first_record = open.first_record()};
    AddFrame(header, open.TakeChunk());
  }

  void AddEnd(trace::End end) {
    if (end.record_counts().empty()) {
      for (uint32_t stream = 0; stream < kBufferedStreams; ++stream) {
        end.add_record_counts(streams_[stream].end_record());
      }
    }
    AddFrame({.type = FrameType::kEnd}, end.SerializeAsString());
  }

  void WriteBuffers(uint64_t trace_id, const std::string& path) {
    std::ofstream file(path);
    const auto write_slot = [&](uint32_t slot, const Record& words, const OpenStream& open) {
      file.seekp(static_cast<std::streamoff>(SlotOffset(slot)));
      file << damager_.Apply(BUFFERS_SLOT, BytesOf(words) + open.records());
    };
    for (uint32_t stream = 0; stream < kBufferedStreams; ++stream) {
      const OpenStream& open = streams_[stream];
      write_slot(stream, {open.first_record(), open.end_record(), 0}, open);
    }
    BuffersHeader header{.version = kFormatVersion, .trace_id = trace_id};
    kBuffersMagic.copy(header.magic, sizeof header.magic);
    header.stream_count = kBufferedStreams;
    if (const OpenStream& tail = streams_[kSummaryStream]; tail.count() != 0) {
      write_slot(header.stream_count++, {0, 0, tail.count()}, tail);
      header.tail_version = 2;
      header.tail_plans[0].first_record = tail.first_record();
      header.tail_plans[0].pages[header.tail_plans[0].page_count++] = kBufferedStreams;
    }
    // The rest is zeros, and would take nearly all of the damage.
    constexpr size_t kUsedBytes = offsetof(BuffersHeader, tail_plans) + 16;
    file.seekp(0) << damager_.Apply(BUFFERS_HEADER, BytesOf(header).substr(0, kUsedBytes));
  }

  Damager& damager_;
  std::string frames_;
  std::map<uint32_t, OpenStream> streams_;
};

}  // namespace

void WriteRunFolder(const Run& run, const fs::path& folder) {
  fs::create_directory(folder);
  Damager damager(run);
  for (int i = 0; i < run.traces_size(); ++i) {
    const Trace& trace = run.traces(i);
    const fs::path stem = folder / absl::StrCat("node1-", trace.process().pid(), "-", i);
    TraceWriter(damager).Write(trace, stem);
  }
  if (!run.has_symbols()) return;
  const std::string message = damager.Apply(SYMBOLS_MESSAGE, run.symbols().SerializeAsString());
  std::ofstream(folder / "node1.symbols") << damager.Apply(SYMBOLS_FILE, Compressed(message));
}

}  // namespace truepeak::fuzz
