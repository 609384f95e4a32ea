#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <utility>
#include <vector>

#include "calls.h"
#include "driver.h"
#include "require.h"

namespace cuda_programs {

// What the families of the random scenario share: the dice, and the contexts with their streams.
class World {
 public:
  struct Context {
    CUcontext handle;
    CUdevice device;
    CUstream stream;
    CUstream side_stream;
    CUevent event;
  };

  // A stream, and whether to pass it to a function's _ptsz twin.
  struct Stream {
    CUstream handle;
    bool per_thread;
  };

  World(const Driver& driver, std::uint64_t seed);

  // Not a standard distribution, whose numbers differ between C++ libraries.
  std::size_t Below(std::size_t limit) { return random_() % limit; }
  bool OneIn(std::size_t count) { return Below(count) == 0; }
  // Up to the size of a device, so that some calls run out of memory.
  std::size_t Size() { return 1 + Below(std::size_t{2} << Below(30)); }
  CUdevice Device();
  CUmemLocation Location();

  template <typename Item>
  Item& Pick(std::vector<Item>& items) {
    return items[Below(items.size())];
  }

  template <typename Item>
  Item Take(std::vector<Item>& items) {
    std::swap(Pick(items), items.back());
    Item item = std::move(items.back());
    items.pop_back();
    return item;
  }

  void SwitchContext();
  [[nodiscard]] const Context& Current() const { return contexts_[current_]; }
  // A created stream may be of any context, and the thread may then be left with no current one.
  Stream AnyStream();

  void AddContext();
  // Destroys the current context or, if it is a primary one, resets it in one of two ways.
  void TearDownCurrentContext();

  const Driver& cuda;

 private:
  Context Furnish(CUcontext handle, CUdevice device);

  std::mt19937_64 random_;
  std::vector<Context> contexts_;  // The primary contexts come first.
  std::size_t current_ = 0;
};

// For a call that may run out of memory, but must not fail otherwise.
inline bool Fitted(CUresult result, const char* file = __builtin_FILE(),
                   int line = __builtin_LINE()) {
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return false;
  Expect(result, CUDA_SUCCESS, file, line);
  return true;
}

}  // namespace cuda_programs
