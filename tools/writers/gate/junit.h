#pragma once

#include <string>

#include "tools/writers/gate/findings.h"

namespace truepeak::gate {

// A test case for each verdict, named the same from run to run. What cannot be judged is an error,
// so that no reader takes it for a pass.
std::string JUnitXml(const Findings& findings);

}  // namespace truepeak::gate
