#include "analysis/replay/heap_blocks.h"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <utility>

namespace truepeak {
namespace {

using SizeAndStack = std::pair<int64_t, StackId>;

SizeAndStack FieldsOf(HostBlock block) { return {block.size_bytes, block.stack}; }

// The number of addresses. The table has grown past a core's cache with the last.
class HeapBlocksWith : public testing::TestWithParam<uint64_t> {};

TEST_P(HeapBlocksWith, AgreesWithAnOrderedMap) {
  HeapBlocks blocks;
  std::map<uint64_t, SizeAndStack> model;
  std::mt19937_64 random(1);
  for (StackId round = 1; round <= 200'000; ++round) {
    const uint64_t address = random() % GetParam() * 16;
    if (random() % 3 == 0) {
      ASSERT_EQ(FieldsOf(blocks.Take(address)), std::exchange(model[address], {}));
    } else {
      const HostBlock block{static_cast<int64_t>(random() % 100), round};
      ASSERT_EQ(FieldsOf(blocks.Exchange(address, block)),
                std::exchange(model[address], FieldsOf(block)));
    }
  }
  for (const auto& [address, fields] : model) ASSERT_EQ(FieldsOf(blocks.Take(address)), fields);
}

INSTANTIATE_TEST_SUITE_P(Addresses, HeapBlocksWith, testing::Values(8, 1'000, 70'000));

}  // namespace
}  // namespace truepeak
