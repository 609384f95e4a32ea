#include "interpose/stacks/table.h"

#include <gtest/gtest.h>

namespace truepeak::stacks {
namespace {

TEST(CachedTable, KeysThatShareAPlaceInTheCacheKeepTheirOwnValues) {
  static CachedTable table;
  constexpr uint64_t kKeys = 20'000;
  for (uint64_t n = 1; n <= kKeys; ++n) table.Set(Mix(0, n), n);
  uint16_t previous_place = 0;
  for (int round = 0; round < 2; ++round) {
    for (uint64_t n = 1; n <= 2 * kKeys; ++n) {
      ASSERT_EQ(table.Get(Mix(0, n), previous_place), n <= kKeys ? n : 0);
    }
  }
}

}  // namespace
}  // namespace truepeak::stacks
