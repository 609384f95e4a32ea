#pragma once

#include <cstdint>
#include <tuple>

#include "ledger/model/series.h"
#include "ledger/model/stack_id.h"

namespace truepeak {

// The file or memory behind a shared mapping. Each anonymous mapping gets an identity of its own.
struct SharedObject {
  bool anonymous = false;
  uint64_t device = 0;
  uint64_t inode = 0;

  bool operator<(const SharedObject& other) const {
    return std::tie(anonymous, device, inode) <
           std::tie(other.anonymous, other.device, other.inode);
  }
};

// Hears what each event does to a process's series. Aggregators implement this.
class MemoryListener {
 public:
  virtual ~MemoryListener() = default;

  // Called only with levels that the series really had. A series is measured from its first call.
  virtual void OnLevel(Series series, int64_t bytes) = 0;

  // The level of the part of a series that a scope holds, nested scopes included. It is called only
  // in a process that has scopes.
  virtual void OnScopeLevel(ScopeId /*scope*/, Series /*series*/, int64_t /*bytes*/) {}

  // A request that would have added to the series was refused for lack of memory.
  virtual void OnFailure(Series /*series*/, uint64_t /*size_bytes*/) {}

  // A part of an object began or ceased to count towards `host.shared`.
  virtual void OnSharedView(const SharedObject& /*object*/, uint64_t /*offset*/,
                            uint64_t /*size_bytes*/, bool /*added*/) {}
};

}  // namespace truepeak
