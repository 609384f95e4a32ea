#pragma once

namespace truepeak {

void ResolveMappingCalls();

}  // namespace truepeak
