// Reads the live figures as python/truepeak/_ledger.py does, for programs without Python.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

// The last step as JSON, shaped like a step of a report; "null" if there is none. The text lasts
// until the next call. Nothing is taken from the heap.
const char* LastStepAsJson(void);

#ifdef __cplusplus
}
#endif
