#pragma once

// Copies CUPTI's memory records into the trace, if TRUEPEAK_CUPTI=1. The analyzer compares them
// with the hooks' events.
namespace truepeak::monitors::cupti {

// Only the first call does anything.
void Start();

// Asks for the records so far, unless that has taken too much time lately.
void Flush();

}  // namespace truepeak::monitors::cupti
