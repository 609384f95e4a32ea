// Which line, layer, pass and scope a block is put down to.

#include "analysis/explain/attribution.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_format.h"
#include "tests/unit/support/trace_builder.h"

namespace truepeak {
namespace {

using ::testing::ElementsAre;

struct PlantedCall {
  trace::CallKind kind;
  std::string name{};
  std::string path{};
  int line = 0;
};

const PlantedCall kMain{trace::PYTHON_CALL, "main", "/app/train.py", 10};
const PlantedCall kForward{trace::PYTHON_CALL, "forward", "/app/model.py", 88};
const PlantedCall kLinear{trace::PYTHON_CALL, "linear", "/v/site-packages/torch/linear.py", 5};
const PlantedCall kOptimizerStep{trace::PYTHON_CALL, "step.<locals>.wrapper",
                                 "/v/site-packages/torch/optim/optimizer.py", 7};

PlantedCall Layer(const std::string& name) { return {trace::LAYER_LABEL, name}; }

// Live blocks, each with a stack of its own.
class LiveBlocks {
 public:
  LiveBlocks() { trace_.Described("stacks: LARGE_STACKS"); }

  // `calls` are outermost first.
  LiveBlocks& Add(int64_t bytes, const std::vector<PlantedCall>& calls) {
    StackId stack = kNoStack;
    for (const PlantedCall& call : calls) {
      const uint32_t id = ++last_id_;
      trace_.Add(absl::StrFormat("text { id: %d part: '%s' }", 2 * id, call.name))
          .Add(absl::StrFormat("text { id: %d part: '%s' }", 2 * id + 1, call.path))
          .Add(absl::StrFormat("code_file { id: %d path: %d }", id, 2 * id + 1))
          .Add(absl::StrFormat("call { id: %d kind: %d name: %d file: %d position: %d }", id,
                               call.kind, 2 * id, id, call.line))
          .Add(absl::StrFormat("call_path { first_id: %d parent: %d calls: %d }", id, stack, id));
      stack = id;
    }
    return AddWithStackId(bytes, stack);
  }

  LiveBlocks& AddWithStackId(int64_t bytes, StackId stack) {
    snapshot_.holdings.push_back({.stack = stack, .bytes = bytes, .count = 1});
    return *this;
  }

  TraceBuilder& trace() { return trace_; }

  // "BYTES LABEL" for each holder.
  std::vector<std::string> By(Grouping grouping, bool library_frames = false) const {
    const TraceFile file = trace_.Build();
    Symbols symbols{RunFiles()};
    Attribution attribution(file, symbols, library_frames);
    std::vector<std::string> texts;
    for (const Holder& holder : attribution.Group(snapshot_, grouping)) {
      texts.emplace_back(absl::StrFormat("%d %s", holder.bytes, holder.label));
    }
    return texts;
  }

 private:
  TraceBuilder trace_;
  Snapshot snapshot_;
  uint32_t last_id_ = 0;
};

LiveBlocks Model() {
  const PlantedCall scope{trace::SCOPE_LABEL, "gpt"};
  LiveBlocks blocks;
  blocks.Add(40, {scope, kMain, Layer("attn"), kForward, Layer("attn.qkv"), kLinear})
      .Add(10, {scope, kMain, Layer("attn"), kForward})
      .Add(20, {scope, kMain, Layer("attn"), kForward})
      .Add(8, {scope, kMain, Layer("attn"), kForward, {trace::BACKWARD_LABEL}})
      .Add(4, {kMain, kOptimizerStep})
      .Add(2, {{trace::OPERATION_LABEL, "conv/Relu"}})
      .Add(1, {});
  return blocks;
}

TEST(Attribution, ByLineHasTheUsersLineItsLayerAndItsPass) {
  EXPECT_THAT(Model().By(Grouping::kLine),
              ElementsAre("40 model.py:88  forward  attn.qkv  forward",
                          "30 model.py:88  forward  attn  forward",
                          "8 model.py:88  forward  attn  backward",
                          "4 train.py:10  main  optimizer", "2 conv/Relu", "1 small blocks"));
}

TEST(Attribution, ByLayerAndByScope) {
  EXPECT_THAT(Model().By(Grouping::kLayer),
              ElementsAre("40 attn.qkv  forward", "30 attn  forward", "8 attn  backward",
                          "4 optimizer", "2 conv/Relu", "1 small blocks"));
  EXPECT_THAT(Model().By(Grouping::kScope),
              ElementsAre("78 gpt", "6 outside any scope", "1 small blocks"));
}

TEST(Attribution, ALibrarysFrameShowsOnlyOnRequestOrIfTheUserHasNone) {
  const LiveBlocks blocks = LiveBlocks().Add(2, {kMain, kLinear}).Add(1, {kLinear});
  EXPECT_THAT(blocks.By(Grouping::kStack),
              ElementsAre("2 train.py:10 main", "1 linear.py:5 linear"));
  EXPECT_THAT(blocks.By(Grouping::kLine, /*library_frames=*/true),
              ElementsAre("3 linear.py:5  linear"));
}

TEST(Attribution, ARecomputedLayerIsBackwardAndAnOptimizersClosureIsNoPass) {
  const PlantedCall closure{trace::PYTHON_CALL, "closure", "/app/train.py", 20};
  EXPECT_THAT(LiveBlocks()
                  .Add(2, {kMain, {trace::BACKWARD_LABEL}, Layer("attn")})
                  .Add(1, {kMain, kOptimizerStep, closure})
                  .By(Grouping::kLine),
              ElementsAre("2 train.py:10  main  attn  backward", "1 train.py:20  closure"));
}

TEST(Attribution, FourOrMoreLayersOfAboutOneSizeAreOneHolder) {
  LiveBlocks blocks;
  for (const int n : {0, 1, 2, 3, 4}) {
    blocks.Add(n == 2 ? 900 : 100 + n, {kMain, Layer(absl::StrFormat("blocks.%d.attn", n))});
  }
  for (const int n : {0, 1, 2}) blocks.Add(52 - n, {kMain, Layer(absl::StrFormat("heads.%d", n))});
  EXPECT_THAT(blocks.By(Grouping::kLine),
              ElementsAre("900 train.py:10  main  blocks.2.attn  forward",
                          "408 train.py:10  main  blocks.*.attn  forward  (4 alike)",
                          "52 train.py:10  main  heads.0  forward",
                          "51 train.py:10  main  heads.1  forward",
                          "50 train.py:10  main  heads.2  forward"));
  EXPECT_EQ(blocks.By(Grouping::kLayer).size(), 8);
}

TEST(Attribution, ANumberInsideAWordIsNoIndexOfALayer) {
  LiveBlocks blocks;
  for (const char* name : {"fc1", "fc2", "fc3", "fc4"}) blocks.Add(10, {kMain, Layer(name)});
  EXPECT_EQ(blocks.By(Grouping::kLine).size(), 4);
}

TEST(Attribution, FilesOfOneNameAreDifferentHolders) {
  EXPECT_THAT(LiveBlocks()
                  .Add(2, {{trace::PYTHON_CALL, "f", "/a/model.py", 1}})
                  .Add(1, {{trace::PYTHON_CALL, "f", "/b/model.py", 1}})
                  .By(Grouping::kLine),
              ElementsAre("2 model.py:1  f", "1 model.py:1  f"));
}

TEST(Attribution, AStackThatIsUndefinedOrItsOwnParentKeepsItsBytes) {
  LiveBlocks blocks;
  blocks.trace().Add("call_path { first_id: 7 parent: 7 calls: 1 }");
  EXPECT_THAT(blocks.AddWithStackId(1, 7).AddWithStackId(2, 99).By(Grouping::kLine),
              ElementsAre("3 unknown code"));
}

TEST(CauseOf, PassesOverALibrarysFunctionsThatOnlyAllocate) {
  const auto native = [](const char* name) {
    return StackFrame{trace::NATIVE_CALL, name, "", 0, "", "/usr/lib/libc10.so", true};
  };
  const StackFrame frames[] = {native("at::conv"), native("c10::alloc_cpu"), native("0x1f00")};
  const StackFrame* stack[] = {&frames[0], &frames[1], &frames[2]};
  EXPECT_EQ(CauseOf(stack, /*library_frames=*/false).Label(), "libc10.so  at::conv");
}

}  // namespace
}  // namespace truepeak
