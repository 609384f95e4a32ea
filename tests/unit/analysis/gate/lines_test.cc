// How a line of code is recognised after the file around it was edited.

#include "analysis/gate/lines.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"

namespace truepeak::gate {
namespace {

using ::testing::ElementsAre;

// `text` stands for the hash of the line's text.
Line At(uint32_t number, const char* text, int64_t bytes, const char* function = "forward",
        const char* file = "train.py") {
  return {file, number, function, text, bytes, bytes};
}

std::vector<std::string> Gains(const std::vector<Line>& before, const std::vector<Line>& after) {
  std::vector<std::string> gains;
  for (const LineChange& change : CompareLines(before, after)) {
    if (change.gain_bytes() == 0) continue;
    gains.push_back(absl::StrCat(change.line.Place(), " ", change.gain_bytes()));
  }
  return gains;
}

TEST(CompareLines, ANewLineIsNotTakenForTheOneWhoseNumberItGot) {
  EXPECT_THAT(Gains({At(3, "a", 300), At(4, "b", 500)},
                    {At(3, "new", 90), At(4, "a", 300), At(5, "b", 500)}),
              ElementsAre("train.py:3 90"));
}

TEST(CompareLines, ALineIsKnownByItsTextWhereverItMoved) {
  EXPECT_THAT(Gains({At(4, "b", 500)}, {At(44, "b", 590)}), ElementsAre("train.py:44 90"));
  EXPECT_THAT(Gains({At(4, "b", 500)}, {At(9, "b", 590, "run", "b.py")}), ElementsAre("b.py:9 90"));
}

TEST(CompareLines, OfTwoLinesWithOneTextEachIsKnownByItsSize) {
  EXPECT_THAT(Gains({At(1, "a", 300), At(2, "a", 200)}, {At(1, "a", 300), At(2, "a", 900)}),
              ElementsAre("train.py:2 700"));
}

TEST(CompareLines, ARewordedLineIsKnownByItsSizeOrByMovingWithItsNeighbours) {
  EXPECT_THAT(Gains({At(3, "a", 300)}, {At(3, "new", 90), At(7, "reworded", 300)}),
              ElementsAre("train.py:3 90"));
  EXPECT_THAT(Gains({At(3, "a", 300), At(4, "b", 500)}, {At(13, "a", 300), At(14, "c", 590)}),
              ElementsAre("train.py:14 90"));
}

TEST(CompareLines, AFunctionWithoutASymbolIsKnownByItsBinaryAndSize) {
  EXPECT_THAT(Gains({At(0, "", 300, "0x1234", "solver")}, {At(0, "", 302, "0x5678", "solver")}),
              ElementsAre("solver 2"));
}

TEST(CompareLines, ALineThatIsGoneLosesAllThatItHeld) {
  EXPECT_THAT(Gains({At(3, "a", 300)}, {At(8, "b", 500)}),
              ElementsAre("train.py:8 500", "train.py:3 -300"));
}

}  // namespace
}  // namespace truepeak::gate
