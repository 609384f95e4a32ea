#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "analysis/memory_listener.h"
#include "analysis/range_map.h"
#include "proto/trace.pb.h"

namespace truepeak {

// The mappings that one process has made. Calls on any others, such as inherited ones, do nothing.
class Mappings {
 public:
  using SharedViewCallback = std::function<void(const SharedObject&, uint64_t, uint64_t, bool)>;

  // `owner` must be unique among the processes of a host.
  Mappings(uint64_t owner, SharedViewCallback on_shared_view)
      : owner_(owner), on_shared_view_(std::move(on_shared_view)) {}

  void Map(const trace::Map& map);
  void Unmap(uint64_t address, uint64_t size_bytes);
  void Protect(const trace::Protect& protect);
  void BeginRemap(uint32_t stream, const trace::RemapFrom& from);
  void EndRemap(uint32_t stream, const trace::RemapTo& to);
  void Clear();

  int64_t private_bytes() const { return private_bytes_; }
  int64_t shared_bytes() const { return shared_bytes_; }

 private:
  struct Attributes {
    uint32_t protection = 0;
    std::optional<SharedObject> object;
    // The offset in the object minus the address, which a split leaves the same.
    uint64_t offset_bias = 0;
  };
  using Piece = RangeMap<Attributes>::Piece;

  // Between the two halves of an mremap: the old addresses are free, but their bytes still count.
  struct Move {
    uint64_t old_address = 0;
    std::optional<Attributes> attributes;
    std::vector<Piece> old_pieces;
  };

  void Add(const Piece& piece);
  void Count(const Piece& piece, bool added);

  uint64_t owner_;
  SharedViewCallback on_shared_view_;
  RangeMap<Attributes> pieces_;
  std::map<uint32_t, Move> moves_;
  uint64_t anonymous_objects_ = 0;
  int64_t private_bytes_ = 0;
  int64_t shared_bytes_ = 0;
};

}  // namespace truepeak
