// Random calls, one at a time but from several threads.

#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "random/family.h"
#include "scenarios.h"
#include "step.h"

namespace cuda_programs {
namespace {

using Families = std::vector<std::unique_ptr<Family>>;

constexpr std::pair<const char*, std::unique_ptr<Family> (*)(World&)> kFamilies[] = {
    {"arrays", RandomArrays},   {"blocks", RandomBlocks},     {"graphs", RandomGraphs},
    {"imports", RandomImports}, {"mappings", RandomMappings}, {"pools", RandomPools},
    {"waits", RandomWaits},
};

void Call(World& world, Families& families) {
  world.SwitchContext();
  const std::size_t choice = world.Below(100);
  if (choice < 97) {
    world.Pick(families)->Call();
  } else if (choice < 98) {
    world.AddContext();
  } else {
    for (const auto& family : families) family->LeaveContext(world.Current().handle);
    world.TearDownCurrentContext();
  }
}

}  // namespace

void Random(const Driver& cuda, const std::string& argument) {
  World world(cuda, std::stoull(argument));
  Families families;
  for (const auto& [name, make] : kFamilies) {
    if (argument.find(':') == std::string::npos || argument.find(name) != std::string::npos) {
      families.push_back(make(world));
    }
  }
  Require(!families.empty(), "no family is named in " + argument);

  const auto call = [&](int count) {
    for (int index = 0; index < count; ++index) Call(world, families);
  };
  for (int index = 0; index < 60; ++index) {
    call(10);
    const Step step(cuda.ledger, index % 5 == 4 ? "validation" : "train");
    call(20);
    std::thread(call, 30).join();
    call(20);
  }
}

}  // namespace cuda_programs
