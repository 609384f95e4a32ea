#include "tools/writers/export/pytorch_snapshot.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "analysis/explain/attribution.h"
#include "tools/writers/export/pickle_writer.h"
#include "tools/writers/words.h"

namespace truepeak {
namespace {

// In the order of PoolAction::Kind.
constexpr std::array<std::string_view, 8> kSnapshotActions = {
    "alloc",        "free_requested", "free_completed", "segment_alloc",
    "segment_free", "segment_map",    "segment_unmap",  "oom"};

std::string_view SnapshotStateOf(const Slab::Piece& piece) {
  if (!piece.is_block()) return "inactive";
  return piece.kind == Slab::Piece::kLive ? "active_allocated" : "active_pending_free";
}

// The viewer colours blocks by their category, and fails unless one of those is "unknown". So that
// is the category of all that has no role, the slabs' own actions included.
std::string_view SnapshotCategoryOf(Role role) {
  return role == Role::kUnknown ? "unknown" : RoleName(role);
}

bool HasRoles(const std::map<uint32_t, PoolHistory>& pools) {
  return std::ranges::any_of(pools | std::views::values, [](const PoolHistory& history) {
    return std::ranges::any_of(history.actions,
                               [](const PoolAction& one) { return one.role != Role::kUnknown; });
  });
}

// The keys are those that the docstring of torch.cuda.memory._snapshot describes.
class SnapshotWriter {
 public:
  SnapshotWriter(const ProcessReport& process, const RunClock& clock, Symbols& symbols,
                 bool has_roles)
      : process_(process),
        clock_(clock),
        attribution_(*process.file, symbols),
        has_roles_(has_roles) {}

  std::string Write(const std::map<uint32_t, PoolHistory>& pools) && {
    pickle_.BeginDict();
    BeginList("segments");
    for (const auto& [ordinal, history] : pools) {
      for (const Slab& slab : history.slabs) AddSegment(ordinal, slab);
    }
    pickle_.End();
    BeginList("device_traces");
    for (uint32_t next = 0; const auto& [ordinal, history] : pools) {
      for (; next <= ordinal; ++next) {
        pickle_.BeginList();
        if (next == ordinal) AddTrace(history);
        pickle_.End();
      }
    }
    pickle_.End();
    pickle_.End();
    return std::move(pickle_).Finish();
  }

 private:
  void AddSegment(uint32_t ordinal, const Slab& slab) {
    // PyTorch's pool for small tensors takes slabs of this size, and its other pool larger ones.
    constexpr int64_t kSmallSlabBytes = 2 << 20;
    int64_t allocated_bytes = 0, active_bytes = 0;
    for (const Slab::Piece& piece : slab.pieces) {
      if (piece.kind == Slab::Piece::kLive) allocated_bytes += piece.size_bytes;
      if (piece.is_block()) active_bytes += piece.size_bytes;
    }
    pickle_.BeginDict();
    Add("device", ordinal);
    Add("address", static_cast<int64_t>(slab.address));
    Add("total_size", slab.size_bytes);
    Add("allocated_size", allocated_bytes);
    Add("active_size", active_bytes);
    Add("requested_size", active_bytes);
    Add("stream", 0);
    Add("segment_type", slab.size_bytes <= kSmallSlabBytes ? "small" : "large");
    pickle_.Text("segment_pool_id");
    pickle_.Pair(0, 0);
    AddFrames(kNoStack);
    BeginList("blocks");
    for (uint64_t address = slab.address; const Slab::Piece& piece : slab.pieces) {
      pickle_.BeginDict();
      Add("address", static_cast<int64_t>(address));
      Add("size", piece.size_bytes);
      Add("requested_size", piece.size_bytes);
      Add("state", SnapshotStateOf(piece));
      if (has_roles_ && piece.is_block()) Add("category", SnapshotCategoryOf(piece.role));
      AddFrames(piece.stack);
      pickle_.End();
      address += piece.size_bytes;
    }
    pickle_.End();
    pickle_.End();
  }

  void AddTrace(const PoolHistory& history) {
    for (const PoolAction& action : history.actions) {
      AddEntry(kSnapshotActions[action.kind], action);
    }
    // PyTorch, too, marks where the state was taken.
    AddEntry("snapshot", {.time_ns = history.actions.back().time_ns});
  }

  void AddEntry(std::string_view name, const PoolAction& action) {
    pickle_.BeginDict();
    Add("action", name);
    if (action.kind == PoolAction::kRefuse) {
      Add("device_free", action.free_bytes);
    } else {
      Add("addr", static_cast<int64_t>(action.address));
    }
    Add("size", action.size_bytes);
    Add("stream", 0);
    Add("time_us", static_cast<int64_t>(clock_.UnixNs(process_, action.time_ns) / 1000));
    if (has_roles_) Add("category", SnapshotCategoryOf(action.role));
    AddFrames(action.stack);
    pickle_.End();
  }

  // Innermost first. As with PyTorch's stacks="python", libraries' native frames are left out,
  // unless the stack has no Python at all.
  void AddFrames(StackId stack) {
    pickle_.Text("frames");
    if (const auto known = stacks_.find(stack); known != stacks_.end()) {
      return pickle_.Repeat(known->second);
    }
    std::vector<const StackFrame*> frames;
    if (stack != kNoStack) frames = attribution_.AllFrames(stack);
    if (std::ranges::count(frames, trace::PYTHON_CALL, &StackFrame::kind) != 0) {
      std::erase_if(frames, [](const StackFrame* frame) {
        return frame->kind == trace::NATIVE_CALL && frame->library;
      });
    }
    pickle_.BeginList();
    std::for_each(frames.rbegin(), frames.rend(), [&](auto* frame) { AddFrame(*frame); });
    pickle_.End();
    stacks_[stack] = pickle_.Remember();
  }

  void AddFrame(const StackFrame& frame) {
    if (const auto known = frames_.find(&frame); known != frames_.end()) {
      return pickle_.Repeat(known->second);
    }
    pickle_.BeginDict();
    Add("filename", Printable(frame.file.empty() ? frame.binary : frame.file));
    Add("line", frame.line);
    Add("name", Printable(frame.is_code() ? frame.name : frame.Title()));
    pickle_.End();
    frames_[&frame] = pickle_.Remember();
  }

  void Add(std::string_view key, int64_t value) {
    pickle_.Text(key);
    pickle_.Integer(value);
  }

  void Add(std::string_view key, std::string_view value) {
    pickle_.Text(key);
    pickle_.Text(value);
  }

  void BeginList(std::string_view key) {
    pickle_.Text(key);
    pickle_.BeginList();
  }

  const ProcessReport& process_;
  const RunClock& clock_;
  Attribution attribution_;
  bool has_roles_;
  PickleWriter pickle_;
  // What PickleWriter::Remember returned for each list of frames, and for each frame.
  absl::flat_hash_map<StackId, uint32_t> stacks_;
  absl::flat_hash_map<const StackFrame*, uint32_t> frames_;
};

}  // namespace

std::string PyTorchSnapshot(const ProcessReport& process,
                            const std::map<uint32_t, PoolHistory>& pools, const RunClock& clock,
                            Symbols& symbols) {
  return SnapshotWriter(process, clock, symbols, HasRoles(pools)).Write(pools);
}

}  // namespace truepeak
