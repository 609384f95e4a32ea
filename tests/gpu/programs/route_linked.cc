#include "scenarios.h"

namespace gpu {

Driver OpenDriver(const std::string& route) {
  if (route != "symbols") Fail("no route is called " + route);
#define GPU_ADDRESS(name) &::name,
  return {GPU_FUNCTIONS(GPU_ADDRESS)};
}

std::map<std::string, Scenario> OwnScenarios() { return {}; }

}  // namespace gpu
