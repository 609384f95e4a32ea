#pragma once

#include <string_view>

// Labels that must outlive the caller's string, and a fork.
namespace truepeak::stacks {

// A copy that lasts for ever, the same for the same text. Once 16 MiB are taken, it is "...".
const char* Keep(std::string_view name);

// The name that the Python package gave to a layer or a jitted function, or null.
const char* NameOf(const void* object);

// Null takes the name away.
void SetName(const void* object, const char* name);

}  // namespace truepeak::stacks
