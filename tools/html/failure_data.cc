#include "tools/html/failure_data.h"

#include <algorithm>

#include "tools/html/holder_data.h"

namespace truepeak::html {
namespace {

// Adds the largest slabs that fit the budget, the largest first.
void AddSlabs(const Snapshot& snapshot, HolderTable& table, size_t budget_bytes, Json& failure) {
  constexpr size_t kPieceBytes = 12;
  // In place of a holder's number. page/slab_map.js has the same numbers.
  constexpr int64_t kFreePiece = -1, kGraphPiece = -2;
  std::vector<const Slab*> slabs;
  slabs.reserve(snapshot.slabs.size());
  for (const Slab& slab : snapshot.slabs) slabs.push_back(&slab);
  std::ranges::stable_sort(slabs, std::greater(), &Slab::size_bytes);

  const bool has_roles = HasRoles(snapshot);
  Column piece_counts, sizes, holders;
  for (const Slab* slab : slabs) {
    if ((sizes.size() + slab->pieces.size()) * kPieceBytes > budget_bytes) break;
    piece_counts.push_back(std::ssize(slab->pieces));
    for (const Slab::Piece& piece : slab->pieces) {
      sizes.push_back(piece.size_bytes);
      if (piece.is_block()) {
        // LiveAt has described all the holdings that there was room for.
        holders.push_back(table.NumberOf({.stack = piece.stack, .role = piece.role},
                                         snapshot.series, has_roles, /*limit_bytes=*/0));
      } else {
        holders.push_back(piece.kind == Slab::Piece::kFree ? kFreePiece : kGraphPiece);
      }
    }
  }
  if (sizes.empty()) return;
  failure["slabs"] = {
      {"pieceCount", Pack(piece_counts)}, {"size", Pack(sizes)}, {"holder", Pack(holders)}};
  failure["omittedSlabs"] = slabs.size() - piece_counts.size();
}

}  // namespace

Json FailureFor(const OutOfMemory& failure, HolderTable& table, size_t budget_bytes) {
  const Snapshot& snapshot = failure.snapshot;
  const auto level = [&](DeviceKind kind) {
    const std::optional<int64_t> bytes = snapshot.OnDevice(kind);
    return bytes ? Json(*bytes) : Json();
  };
  Json data = {{"series", SeriesName(snapshot.series)},
               {"timeNs", snapshot.time_ns - failure.process->info.start_ns()},
               {"bytes", snapshot.bytes},
               {"requestBytes", failure.request ? Json(failure.request->size_bytes) : Json()},
               {"ownedBytes", level(kDriver)},
               {"contextBytes", level(kUnattributed)},
               {"isFragmentation", failure.IsFragmentation()},
               {"live", LiveAt(snapshot, table, budget_bytes / 2)}};
  AddSlabs(snapshot, table, budget_bytes / 2, data);
  return data;
}

}  // namespace truepeak::html
