#pragma once

#include <link.h>

#include <span>

// Where the loader looks first for a library's imports. No interface tells, so this reads a private
// part of glibc's link_map, which it finds by its shape.
namespace truepeak::plugins {

// False if that part of link_map was not found. Every library then seems ordinary.
bool KnowsSearchOrder();

// The library whose dependencies are searched ahead of the program's, and so ahead of our hooks:
// the one that was opened with RTLD_DEEPBIND or dlmopen, and brought `library` in. Null for an
// ordinary library. The result may have been unloaded since, unless it is `library` itself.
link_map* DeepRootOf(const link_map& library);

// DeepRootOf for the library that holds this code. Null if the root is no longer loaded.
link_map* DeepRootAround(const void* code);

// A result of DeepRootOf and all of its dependencies, in the order in which they are searched.
std::span<link_map* const> SearchListOf(const link_map& root);

}  // namespace truepeak::plugins
