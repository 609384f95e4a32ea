#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace truepeak {

// A set of ranks, kept as ranges so that it is short both to store and to print.
class RankSet {
 public:
  // Parses "3" or "8-15". Nothing for any other text.
  static std::optional<RankSet> Parse(std::string_view text);

  void Add(uint32_t rank) { Add(rank, rank); }
  void Add(uint32_t first, uint32_t last);
  void Add(const RankSet& other);

  RankSet Without(const RankSet& other) const;

  bool empty() const { return ranges_.empty(); }
  uint64_t size() const;
  bool Contains(uint32_t rank) const;

  // Maps the first rank of each range to its last. No two ranges touch.
  const std::map<uint32_t, uint32_t>& ranges() const { return ranges_; }

  // "0, 1, 8-15". After eight ranges it ends with "and N more".
  std::string Text() const;
  // "rank 3", "ranks 8-15".
  std::string Phrase() const;

 private:
  std::map<uint32_t, uint32_t> ranges_;
};

}  // namespace truepeak
