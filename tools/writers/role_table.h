#pragma once

#include <string>
#include <vector>

#include "analysis/explain/roles.h"
#include "tools/writers/document.h"
#include "tools/writers/words.h"

// A row for each role: its bytes, its share, and the one or two sites that made most of it.
namespace truepeak {

Table RoleTable(const std::vector<RoleShare>& roles, Unit unit);

// The same rows under a title, as the exit report lays out its lists.
Lines RoleList(const std::string& title, const std::vector<RoleShare>& roles);

}  // namespace truepeak
