#pragma once

namespace truepeak {

// Decides how each form of new and delete is served. It takes the loader's lock, so it is done at
// load and not left to the first use.
void ResolveNewAndDelete();

}  // namespace truepeak
