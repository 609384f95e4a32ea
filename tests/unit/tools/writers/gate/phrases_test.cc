// How the gate spells sizes.

#include "tools/writers/gate/phrases.h"

#include <gtest/gtest.h>

namespace truepeak::gate {
namespace {

TEST(ShortSize, HasThreeDigits) {
  EXPECT_EQ(ShortSize(1023), "1023 B");
  EXPECT_EQ(ShortSize(1536), "1.50 KiB");
  EXPECT_EQ(ShortSize(15 << 20), "15.0 MiB");
  EXPECT_EQ(ShortSize((1 << 30) - 1), "1.00 GiB");
}

TEST(Movement, GivesCloseSizesTheDigitsThatTellThemApart) {
  EXPECT_EQ(Movement(280 << 20, 421 << 20), "280 -> 421 MiB");
  EXPECT_EQ(Movement(100 << 20, 3 << 29), "100 MiB -> 1.50 GiB");
  EXPECT_EQ(Movement(280 << 20, (280 << 20) + (100 << 10)), "280.0 -> 280.1 MiB");
  EXPECT_EQ(Movement(1 << 20, (1 << 20) + 1), "1048576 -> 1048577 B");
}

}  // namespace
}  // namespace truepeak::gate
