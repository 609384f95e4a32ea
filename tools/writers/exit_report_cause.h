#pragma once

#include <optional>
#include <string>

#include "analysis/model/report.h"
#include "analysis/symbols/symbols.h"
#include "tools/writers/document.h"

namespace truepeak {

// The part of a summary that says why: the top holders at the peak, the account of running out of
// memory if that ended the program, or both if it carried on.
struct SummaryCause {
  // The summary's first lines, some of which name a holder too.
  Lines answer;
  // What grows from step to step. Empty if nothing does.
  Document growth;
  Document document;
  // The options with which `truepeak explain` says more. Nothing if it has no more to say.
  std::optional<std::string> explain_options;
};

SummaryCause SummarizeCause(const Report& report, Symbols& symbols);

}  // namespace truepeak
