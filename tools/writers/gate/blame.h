#pragma once

#include <optional>
#include <string>

#include "analysis/gate/verdicts.h"
#include "tools/writers/document.h"

// Says what is to blame for a failed verdict.
namespace truepeak::gate {

// The end of a failure's message, or "" if nothing is known:
//
//   ": +128 MiB at train.py:32"
//   ": +221 MiB of activations, 174 in blocks.*.mlp (under train.py:9)", if the line runs a model
std::string BlameText(const Verdict& verdict, const char* per_step);

// The blamed lines of the failures, with their source, role and layer. Nothing if none is known.
std::optional<Table> BlamedSourceTable(const std::vector<Verdict>& verdicts);

}  // namespace truepeak::gate
