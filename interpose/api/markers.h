#pragma once

namespace truepeak {

// Brings the sampled series up to date. Call it before recording a step's marker.
void SampleAtStepBoundary();

}  // namespace truepeak
