#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/explain/attribution.h"

// What a moment's memory is made of: parameters, gradients, activations and so on.
namespace truepeak {

// Where some of a role's bytes were allocated. All layers of one pattern are one site.
struct Site {
  // Reads on from a size: "in blocks.*.attn", "in cross_entropy", "at train.py:30".
  std::string phrase;
  int64_t bytes = 0;
};

struct RoleShare {
  Role role = Role::kOther;
  int64_t bytes = 0;
  // Largest first. Blocks without a stack are in no site.
  std::vector<Site> sites;
};

// Largest first, and adding up to the snapshot's bytes. Empty unless HasRoles(snapshot).
std::vector<RoleShare> RolesOf(const Snapshot& snapshot, Attribution& attribution);

}  // namespace truepeak
