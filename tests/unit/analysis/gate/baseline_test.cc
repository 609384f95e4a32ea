// A baseline's file, as people edit it and as other tools save it.

#include "analysis/gate/baseline.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace truepeak::gate {
namespace {

using ::testing::HasSubstr;

constexpr char kBaselineText[] = R"({
  "truepeak_baseline": 1,
  "runs": 1,
  "steps": {"train": 6},
  "warmup_steps": 1,
  "stacks": "large",
  "figures": [
    {"phase": "train", "series": "host.heap", "kind": "warmup", "bytes": 3000},
    {"phase": "train", "series": "host.heap", "kind": "peak", "bytes": 2800}
  ]
}
)";

// The text that `truepeak baseline` would write for the file, or else the error.
std::string Reread(const std::string& content) {
  const std::string path = absl::StrCat(testing::TempDir(), "baseline-", getpid(), ".json");
  std::ofstream(path, std::ios::binary) << content;
  const absl::StatusOr<Profile> baseline = ReadBaseline(path);
  std::filesystem::remove(path);
  if (baseline.ok()) return BaselineText(*baseline);
  EXPECT_THAT(baseline.status().ToString(), HasSubstr(path + ": "));
  return baseline.status().ToString();
}

std::string Edited(const char* before, const char* after) {
  return absl::StrReplaceAll(kBaselineText, {{before, after}});
}

TEST(ReadBaseline, TakesWhatOtherToolsSave) {
  for (const std::string& text :
       {std::string(kBaselineText), "\xef\xbb\xbf" + Edited("\n", "\r\n"), Edited("\n", "\t"),
        Edited("2800", "2800.0"), Edited("2800", "2.8e3"), Edited("2800", R"("2800")"),
        Edited("2800", R"("2.8 kB")"), Edited(": 1,", R"(: "1",)"), Edited(": 1,", ": 1.0,"),
        "// größer\n" + Edited(R"("runs")", R"(/* two */ "runs")")}) {
    EXPECT_EQ(Reread(text), kBaselineText) << text;
  }
}

TEST(ReadBaseline, SaysHowToSaveAFileThatIsNotUtf8) {
  std::string utf16;
  for (const char c : std::string(kBaselineText)) utf16 += {c, '\0'};
  const std::string latin1 = Edited(R"("runs")", "\"comment\": \"f\xfcr\", \"runs\"");
  for (const std::string& text : {"\xff\xfe" + utf16, utf16, latin1}) {
    EXPECT_THAT(Reread(text), HasSubstr("it is not UTF-8 text; save it as UTF-8"));
  }
}

TEST(ReadBaseline, NamesAMistakeWithItsPlace) {
  const std::array<const char*, 3> cases[] = {
      {R"("runs": 1,)", R"("runs": 1)", "line 4, column 9"},
      {R"("runs": 1,)", "<<<<<<< HEAD\n\"runs\": 1,", "line 3, column 3"},
      {"}\n  ]", "},\n  ]", "remove the comma before it"},
      {"]\n}", "],\n}", "remove the comma before it"},
      {R"("runs": 1,)", R"("runs": 1, "runs": 2,)", R"(has "runs" twice)"},
      {"runs", "rnus", "no key 'rnus'; there are truepeak_baseline, runs"},
      {R"(baseline": 1)", R"(baseline": 2)", "reads versions up to 1; upgrade it"},
      {"truepeak_baseline", "schema", "it is not a baseline"},
      {R"(, "bytes": 2800)", "", "figures[1] (train host.heap peak): 'bytes' is missing"},
      {"2800", "-1", "(train host.heap peak).bytes: expected a whole"},
      {"2800", "1.5", "not 1.5"},
      {"2800", R"("1,5 GB")", "write decimals with a point"},
      {"2800", R"(1, "tolerance": 5)", "'5' is not a tolerance"},
      {"2800", R"(1, "tolerence": "5%")", "no key 'tolerence'"},
      {R"("peak")", R"("max")", "no kind 'max'; there are warmup, peak"},
      {R"("peak")", R"("warmup")", "an earlier figure has the same"},
      {R"(: "train")", R"(: "trian")", "no phase 'trian'; there are train, startup"},
      {"host.heap", "host.haep", "no series 'host.haep'; there are host.heap"},
  };
  for (const auto& [before, after, error] : cases) {
    EXPECT_THAT(Reread(Edited(before, after)), HasSubstr(error));
  }
}

TEST(ReadBaseline, RefusesAnEmptyPhaseThoughNoStepsAreListed) {
  EXPECT_THAT(Reread(R"({"truepeak_baseline": 1, "figures": [
                         {"phase": "", "series": "host.heap", "kind": "peak", "bytes": 1}]})"),
              HasSubstr("the phase is empty"));
}

TEST(ReadBaseline, RefusesWhatWouldGateNothing) {
  EXPECT_THAT(Reread(""), HasSubstr("it is empty"));
  EXPECT_THAT(Reread("[]"), HasSubstr("it is not a baseline"));
  EXPECT_THAT(Reread(std::string(100'000, '[')), HasSubstr("nested deeper"));
  EXPECT_THAT(Reread(R"({"truepeak_baseline":1,"figures":[]})"), HasSubstr("nothing would be"));
}

}  // namespace
}  // namespace truepeak::gate
