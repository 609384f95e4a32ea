// Sizes, tolerances and limits as people type them.

#include "analysis/gate/rules.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>

namespace truepeak::gate {
namespace {

using ::testing::HasSubstr;

// The Python package is held to the same file.
TEST(ParseSize, ReadsWhatPeopleTypeAndRefusesWhatIsUnclear) {
  const auto sizes = nlohmann::json::parse(std::ifstream(TRUEPEAK_TEST_DATA "/sizes.json"));
  for (const auto& size : sizes.at("valid").items()) {
    EXPECT_EQ(ParseSize(size.key()).value_or(-1), size.value().get<int64_t>()) << size.key();
  }
  for (const std::string text : sizes.at("invalid")) {
    EXPECT_THAT(ParseSize(text).status().ToString(), HasSubstr(text + "' is not a size"));
  }
}

TEST(ParseTolerance, RefusesWhatCouldBeAShareOrASize) {
  for (const std::string text : {"2", "0.02", "2,5%", "-2%", "%", "2%%", "two"}) {
    EXPECT_THAT(ParseTolerance(text).status().ToString(), HasSubstr(text + "' is not a tolerance"));
  }
}

TEST(ParseLimit, TakesSpacesAndAPhaseWithAColon) {
  const Limit limit = ParseLimit("a:b : cuda1.used = 2 KiB", /*of_growth=*/false).value();
  EXPECT_EQ(limit.phase, "a:b");
  EXPECT_EQ(limit.series, "cuda1.used");
  EXPECT_EQ(limit.bytes, 2048);
}

TEST(ParseLimit, RefusesAMistakeWithTheValidForms) {
  const auto error = [](const char* text, bool of_growth = false) {
    return ParseLimit(text, of_growth).status().ToString();
  };
  EXPECT_THAT(error("host.haep=1g"), HasSubstr("'host.haep'; there are host.heap, host.mapped"));
  EXPECT_THAT(error("cuda.usd=1g"), HasSubstr("cuda.used, cuda.allocated"));
  EXPECT_THAT(error("10GiB"), HasSubstr("write [PHASE:]SERIES=SIZE"));
  EXPECT_THAT(error("cuda.free=1g"), HasSubstr("more of it is better"));
  EXPECT_THAT(error("train:job.host.heap=1g"), HasSubstr("its peak in the whole run"));
  EXPECT_THAT(error("startup:host.heap=1g", true), HasSubstr("startup has no steps"));
}

TEST(CheckPhases, RefusesAPhaseThatIsNeitherInTheRunNorAUsualOne) {
  const auto error = [](const char* text, bool of_growth = false) {
    Profile run;
    run.steps = {{"fit", 6}};
    return CheckPhases({std::nullopt, {}, {ParseLimit(text, of_growth).value()}}, run).ToString();
  };
  EXPECT_EQ(error("fit:host.heap=1g"), "OK");
  EXPECT_EQ(error("validation:host.heap=1g"), "OK");
  EXPECT_EQ(error("workers:host.heap=1g"), "OK");
  EXPECT_THAT(error("Fit:host.heap=1g", true), HasSubstr("no phase 'Fit'; it has fit"));
  EXPECT_THAT(error("workers:host.heap=1g", true), HasSubstr("no phase 'workers'; it has fit"));
}

}  // namespace
}  // namespace truepeak::gate
