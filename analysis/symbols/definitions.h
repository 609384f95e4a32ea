#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/read/trace_file.h"
#include "ledger/model/stack_id.h"

namespace truepeak {

// A file of code, as it was when the program ran.
struct CodeFile {
  std::string path;
  std::string build_id;
  uint64_t size_bytes = 0;
  uint64_t modified_ns = 0;
};

struct Call {
  trace::CallKind kind = trace::OMITTED_CALLS;
  std::string name;
  CodeFile file;
  uint64_t position = 0;
};

// A trace's stacks, calls, files and texts, by id. A call that is missing reads as OMITTED_CALLS.
class Definitions {
 public:
  explicit Definitions(const TraceFile& file);

  // The ids of a stack's calls, outermost first. A very deep stack loses its outer calls.
  std::vector<uint32_t> CallsOf(StackId stack) const;

  Call CallAt(uint32_t id) const;

  std::vector<uint32_t> AllCalls() const;

  // How many different chains of callers lead to a call.
  size_t CountUses(uint32_t call) const { return std::ranges::count(path_calls_, call); }

 private:
  // A CallPath, whose calls are in `path_calls_`.
  struct Path {
    StackId first_id;
    StackId parent;
    size_t first_call;
    size_t call_count;
  };
  struct StoredCall {
    trace::CallKind kind;
    uint32_t name;
    uint32_t file;
    uint64_t position;
  };

  void Add(const trace::Event& event);
  std::string TextAt(uint32_t id) const;

  uint64_t start_unix_ns_;
  absl::flat_hash_map<uint32_t, std::string> texts_;
  absl::flat_hash_map<uint32_t, trace::CodeFile> files_;
  absl::flat_hash_map<uint32_t, StoredCall> calls_;
  std::vector<Path> paths_;  // In order of `first_id`.
  std::vector<uint32_t> path_calls_;
};

}  // namespace truepeak
