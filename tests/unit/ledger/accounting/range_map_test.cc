#include "ledger/accounting/range_map.h"

#include <gtest/gtest.h>

#include <array>
#include <random>
#include <vector>

namespace truepeak {
namespace {

using Map = RangeMap<int>;
// The start, end and value of each.
using Pieces = std::vector<std::array<uint64_t, 3>>;

Pieces Extract(Map& map, uint64_t start, uint64_t end) {
  Pieces pieces;
  map.Extract(start, end, [&](const Map::Piece& piece) {
    pieces.push_back({piece.start, piece.end, static_cast<uint64_t>(piece.value)});
  });
  return pieces;
}

TEST(RangeMap, RangesAreHalfOpen) {
  Map map;
  map.Insert({10, 20, 1});
  EXPECT_EQ(map.Find(9), nullptr);
  EXPECT_NE(map.Find(10), nullptr);
  EXPECT_NE(map.Find(19), nullptr);
  EXPECT_EQ(map.Find(20), nullptr);
}

TEST(RangeMap, ExtractCutsPiecesAtItsEdges) {
  Map map;
  map.Insert({30, 40, 2});
  map.Insert({10, 20, 1});
  EXPECT_EQ(Extract(map, 15, 35), (Pieces{{15, 20, 1}, {30, 35, 2}}));
  EXPECT_EQ(Extract(map, 0, UINT64_MAX), (Pieces{{10, 15, 1}, {35, 40, 2}}));
  EXPECT_TRUE(map.empty());
}

TEST(RangeMap, EmptyRangesChangeNothing) {
  Map map;
  map.Insert({5, 5, 9});
  map.Insert({10, 20, 1});
  EXPECT_EQ(Extract(map, 15, 15), Pieces{});
  EXPECT_EQ(Extract(map, 0, 99), (Pieces{{10, 20, 1}}));
}

TEST(RangeMap, APieceThatIsPutBackIsNotVisitedAgain) {
  Map map;
  map.Insert({10, 20, 1});
  map.Extract(12, 18, [&](Map::Piece piece) {
    ++piece.value;
    map.Insert(piece);
  });
  EXPECT_EQ(Extract(map, 0, 99), (Pieces{{10, 12, 1}, {12, 18, 2}, {18, 20, 1}}));
}

TEST(RangeMap, AgreesWithAPlainArray) {
  Map map;
  std::array<int, 64> model{};
  std::mt19937 random(1);
  for (int round = 1; round <= 1000; ++round) {
    const uint64_t start = random() % model.size();
    const uint64_t end = start + random() % (model.size() - start + 1);
    const int value = random() % 2 == 0 ? round : 0;
    Extract(map, start, end);
    if (value != 0) map.Insert({start, end, value});
    std::fill(model.begin() + start, model.begin() + end, value);
    for (uint64_t position = 0; position < model.size(); ++position) {
      const Map::Piece* piece = map.Find(position);
      ASSERT_EQ(piece == nullptr ? 0 : piece->value, model[position]) << "round " << round;
    }
  }
}

}  // namespace
}  // namespace truepeak
