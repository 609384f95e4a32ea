#pragma once

#include <span>
#include <string>

#include "analysis/explain/cause.h"

// Finds out whether the user's line only hands a model over to a library, as `trainer.train()`
// does. Such a line holds nearly everything, so the layer or the library's function must lead
// instead.
//
// No trainer is known by name. A line hands over if the block is a framework's, and another package
// stands between the line and that framework:
//
//   the user's line       packages under it            leads
//   self.head(hidden)     torch                        the line
//   pandas.read_csv(...)  pandas, and no framework     the line
//   trainer.train()       transformers, then torch     the layer, or `cross_entropy`
namespace truepeak {

// `frames` are those under the user's innermost line, outermost first, in both functions.
bool HandsOver(std::span<const StackFrame* const> frames);

// The innermost function with a public name, in the innermost layer if there is a layer. Empty if
// the layer's own method made the block, or if the layer is a standard one of PyTorch or Keras.
std::string PublicFunctionIn(std::span<const StackFrame* const> frames);

// Whether the frame is a layer's `forward`, or in Keras its `call`.
bool IsLayerMethod(const StackFrame& frame);

}  // namespace truepeak
