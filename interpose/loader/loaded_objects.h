#pragma once

#include <link.h>

#include <cstdint>
#include <optional>

// The list of loaded files. glibc guards it with a lock that it does not reset at fork, so a child
// that was forked during a listing would hang at its first dlopen. Ours therefore keep out of
// forks.
namespace truepeak::loaded_objects {

// As dl_iterate_phdr.
void Iterate(int (*visit)(dl_phdr_info* object, size_t, void* argument), void* argument);

// Calls `visit(object)` for each, until it returns true. It may not call dlopen.
template <typename Visit>
void Find(Visit visit) {
  Iterate([](dl_phdr_info* object, size_t,
             void* argument) { return (*static_cast<Visit*>(argument))(*object) ? 1 : 0; },
          &visit);
}

// How many have been unloaded so far.
uint64_t UnloadCount();

bool Holds(const dl_phdr_info& object, const void* address);

// The one that holds `address`. After PrepareLookups() it takes no lock, from glibc 2.35 on.
std::optional<dl_phdr_info> Around(const void* address);
void PrepareLookups();

// For pthread_atfork.
void BeforeFork();
void AfterForkInParent();
void AfterForkInChild();

}  // namespace truepeak::loaded_objects
