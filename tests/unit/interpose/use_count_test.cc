#include "interpose/runtime/use_count.h"

#include <gtest/gtest.h>

namespace truepeak {
namespace {

TEST(UseCount, WaitsOnlyWhileSomeoneIsIn) {
  UseCount count;
  const UseCount::Ticket ticket = count.Enter();
  EXPECT_FALSE(count.WaitForNone(/*patience_ns=*/0));
  count.Leave(ticket);
  EXPECT_TRUE(count.WaitForNone(/*patience_ns=*/0));
}

TEST(UseCount, AThreadThatWasWrittenOffCannotHideALaterOne) {
  UseCount count;
  const UseCount::Ticket stalled = count.Enter();
  count.Forget();
  EXPECT_FALSE(count.any());

  const UseCount::Ticket later = count.Enter();
  count.Leave(stalled);
  EXPECT_TRUE(count.any());
  count.Leave(later);
  EXPECT_FALSE(count.any());
}

}  // namespace
}  // namespace truepeak
