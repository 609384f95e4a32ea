// usage: operators forms|failures
//
// Calls C++'s operators new and delete by name, so that the compiler can neither choose nor drop
// one.

#include <cstdint>
#include <cstring>
#include <new>

#include "support.h"
#include "truepeak.h"

namespace {

using std::nothrow;
constexpr std::align_val_t kAlignment{4096};

struct Pair {
  void* (*allocate)(size_t size_bytes);
  void (*release)(void* block, size_t size_bytes);
  size_t alignment;
};

// clang-format off
#define PAIR(alignment, allocate, release) \
  {[](size_t n) { return allocate; }, [](void* p, [[maybe_unused]] size_t n) { release; }, alignment}

// All 8 forms of new and all 12 of delete.
constexpr Pair kPairs[] = {
    PAIR(16,   operator new(n),                        operator delete(p)),
    PAIR(16,   operator new(n),                        operator delete(p, n)),
    PAIR(16,   operator new(n, nothrow),               operator delete(p, nothrow)),
    PAIR(16,   operator new[](n),                      operator delete[](p)),
    PAIR(16,   operator new[](n),                      operator delete[](p, n)),
    PAIR(16,   operator new[](n, nothrow),             operator delete[](p, nothrow)),
    PAIR(4096, operator new(n, kAlignment),            operator delete(p, kAlignment)),
    PAIR(4096, operator new(n, kAlignment),            operator delete(p, n, kAlignment)),
    PAIR(4096, operator new(n, kAlignment, nothrow),   operator delete(p, kAlignment, nothrow)),
    PAIR(4096, operator new[](n, kAlignment),          operator delete[](p, kAlignment)),
    PAIR(4096, operator new[](n, kAlignment),          operator delete[](p, n, kAlignment)),
    PAIR(4096, operator new[](n, kAlignment, nothrow), operator delete[](p, kAlignment, nothrow)),
};
// clang-format on

// A step for each pair. Its size is printed first.
void UseEveryForm() {
  size_t size_bytes = 10001;
  for (const Pair& pair : kPairs) {
    Say("%zu", size_bytes);
    truepeak_step_begin("train");
    void* block = pair.allocate(size_bytes);
    REQUIRE(block != nullptr && reinterpret_cast<uintptr_t>(block) % pair.alignment == 0);
    pair.release(block, size_bytes);
    pair.release(nullptr, size_bytes);
    truepeak_step_end();
    size_bytes += 1000;
  }
}

int handler_calls = 0;

void GiveUpAtThirdCall() {
  if (++handler_calls == 3) std::set_new_handler(nullptr);
}

// Prints what each pair's new does about a size that cannot be had, then plants one step.
void FailInEveryForm() {
  for (const Pair& pair : kPairs) {
    handler_calls = 0;
    std::set_new_handler(&GiveUpAtThirdCall);
    const char* outcome = "bad_alloc";
    try {
      outcome = pair.allocate(size_t{1} << 62) == nullptr ? "null" : "block";
    } catch (const std::bad_alloc&) {
    }
    Say("%s after %d", outcome, handler_calls);
  }
  truepeak_step_begin("train");
  operator delete(operator new(5000));
  truepeak_step_end();
}

}  // namespace

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  if (std::strcmp(argv[1], "forms") == 0) {
    UseEveryForm();
  } else {
    REQUIRE(std::strcmp(argv[1], "failures") == 0);
    FailInEveryForm();
  }
}
