#pragma once

namespace truepeak::scopes {

// Once scopes are in use, has PyTorch's OpenMP loops take them along. Call it from a hook of
// PyTorch.
void FollowTorchLoops();

}  // namespace truepeak::scopes
