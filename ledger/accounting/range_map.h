#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>

namespace truepeak {

// Disjoint half-open ranges, each with a value that holds for all of it.
template <typename Value>
class RangeMap {
 public:
  struct Piece {
    uint64_t start;
    uint64_t end;
    Value value;

    int64_t size() const { return static_cast<int64_t>(end - start); }
  };

  // The range must be free.
  void Insert(const Piece& piece) {
    if (piece.start < piece.end) pieces_.emplace(piece.start, piece);
  }

  const Piece* Find(uint64_t position) const {
    const auto after = pieces_.upper_bound(position);
    if (after == pieces_.begin() || std::prev(after)->second.end <= position) return nullptr;
    return &std::prev(after)->second;
  }

  // Calls `visit` with each part of [start, end) that has a value, in order.
  template <typename Visit>
  void ForEach(uint64_t start, uint64_t end, Visit visit) const {
    const Piece* first = Find(start);
    for (auto it = pieces_.lower_bound(first != nullptr ? first->start : start);
         it != pieces_.end() && it->first < end; ++it) {
      visit(Piece{std::max(start, it->first), std::min(end, it->second.end), it->second.value});
    }
  }

  // Removes all that lies in [start, end), and hands it to `visit` in order. `visit` may insert
  // below the end of the piece that it is given.
  template <typename Visit>
  void Extract(uint64_t start, uint64_t end, Visit visit) {
    if (start >= end) return;
    SplitAt(start);
    SplitAt(end);
    for (auto it = pieces_.lower_bound(start); it != pieces_.end() && it->first < end;) {
      const Piece piece = it->second;
      it = pieces_.erase(it);
      visit(piece);
    }
  }

  bool empty() const { return pieces_.empty(); }

 private:
  void SplitAt(uint64_t position) {
    const Piece* piece = Find(position);
    if (piece == nullptr || piece->start == position) return;
    Insert({position, piece->end, piece->value});
    pieces_.at(piece->start).end = position;
  }

  std::map<uint64_t, Piece> pieces_;
};

}  // namespace truepeak
