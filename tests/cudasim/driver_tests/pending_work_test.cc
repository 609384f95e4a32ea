#include <atomic>
#include <cstdint>
#include <thread>

#include "cudasim_waits.h"
#include "driver_tests/fixture.h"

namespace cudasim {
namespace {

// A stream that waits for a word of pinned memory.
class HeldStream : public Driver {
 protected:
  void SetUp() override {
    Driver::SetUp();
    stream_ = CreateStream();
    ASSERT_OK(cuMemAllocHost_v2(reinterpret_cast<void**>(&word_), sizeof *word_));
    *word_ = 0;
    ASSERT_OK(cuStreamWaitValue32_v2(stream_, reinterpret_cast<CUdeviceptr>(word_), 2,
                                     CU_STREAM_WAIT_VALUE_GEQ));
  }

  [[nodiscard]] CUstream Held() const { return stream_; }
  void Write(std::uint32_t value) { std::atomic_ref<std::uint32_t>{* word_} = value; }

 private:
  CUstream stream_ = nullptr;
  std::uint32_t* word_ = nullptr;
};

TEST_F(HeldStream, WhatComesAfterTheWaitIsNotReadyUntilTheWordIsWritten) {
  CUevent event = CreateEvent();
  CUstream follower = CreateStream();
  ASSERT_OK(cuEventRecord(event, Held()));
  EXPECT_OK(cuStreamQuery(follower));
  ASSERT_OK(cuStreamWaitEvent(follower, event, 0));
  for (const std::uint32_t value : {1, 3}) {
    Write(value);
    const CUresult expected = value < 2 ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
    EXPECT_EQ(cuStreamQuery(Held()), expected);
    EXPECT_EQ(cuEventQuery(event), expected);
    EXPECT_EQ(cuStreamQuery(follower), expected);
  }
}

TEST_F(HeldStream, AFreeKeepsItsBlockWhileItWaitsButNotAStreamOrderedOne) {
  EXPECT_OK(cuMemFree_v2(AllocateAsync(kMiB)));
  const CUdeviceptr block = Allocate(kMiB);
  const std::uint64_t waits = cudasim_wait_count();
  std::thread freeing([&] {
    EXPECT_OK(cuCtxSetCurrent(FirstContext()));
    EXPECT_OK(cuMemFree_v2(block));
  });
  while (cudasim_wait_count() == waits) std::this_thread::yield();
  EXPECT_EQ(Live(0, Kind::kUsed), kMiB);
  Write(2);
  freeing.join();
  EXPECT_EQ(Live(0, Kind::kUsed), 0U);
}

}  // namespace
}  // namespace cudasim
