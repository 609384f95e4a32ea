#pragma once

namespace truepeak::scopes {

// Once scopes are in use, has the threads of PyTorch's OpenMP loops run in their caller's scope.
// Call it from a hook of PyTorch, which shows that its libraries are loaded.
void FollowTorchLoops();

}  // namespace truepeak::scopes
