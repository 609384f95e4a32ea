#pragma once

#include <cstdint>

// The names of ranges and domains. A name's id is its hash, so that handles need no storage and
// every library gets the same handle for the same text.
namespace truepeak::nvtx {

using NameId = uint64_t;

// Wide text has the id of its UTF-8 form. The id is 0 only for a null pointer.
NameId IdOf(const char* text);
NameId IdOf(const wchar_t* text);

// IdOf for the name of a range. The first few names go into the trace, so that a warning can say
// which names the program does use.
NameId RangeIdOf(const char* text);
NameId RangeIdOf(const wchar_t* text);

}  // namespace truepeak::nvtx
