#pragma once

#include <string_view>

// The program may close descriptor 2 and get that number again for a file of its own, which a
// message would corrupt. So messages go only to the stderr that the program was started with.
namespace truepeak::standard_error {

// Notes which file stderr is. Call it once, before the program's own code runs.
void Remember();

// Does nothing if descriptor 2 is now another file, or was closed from the start.
void Say(std::string_view line);

}  // namespace truepeak::standard_error
