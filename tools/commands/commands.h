#pragma once

#include <array>
#include <filesystem>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "analysis/explain/attribution.h"
#include "analysis/explain/choice.h"
#include "analysis/model/narrow.h"
#include "tools/writers/words.h"

// The subcommands. Each returns the process's exit code.
namespace truepeak {

// Wrong usage, or unreadable input.
inline constexpr int kExitBadInput = 2;

struct RunOptions {
  std::vector<std::string> command;
  std::filesystem::path output;
  std::string run_id;
  std::string steps = "auto";
  std::string stacks = "large";
  std::string max_size = "2GiB";
  bool summary = false;
  bool sync_steps = false;
  bool cupti = false;
  bool quiet = false;
};
int RunCommand(const RunOptions& options);

// What the commands that analyse runs have in common.
struct AnalysisOptions {
  // 0 for one thread on each core.
  uint32_t jobs = 0;
};

struct ReportOptions : AnalysisOptions {
  std::vector<std::filesystem::path> runs;
  // Empty: by the output's extension, or else text.
  std::string format;
  std::filesystem::path output;
  Selection selection;
  Unit unit = kAutoUnit;
  bool no_steps = false;
};
int ReportCommand(const ReportOptions& options);

struct ExplainOptions : AnalysisOptions {
  std::vector<std::filesystem::path> runs;
  Choice choice;
  bool growth = false;
  bool oom = false;
  Grouping grouping = Grouping::kLine;
  bool library_frames = false;
  bool json = false;
  Unit unit = kAutoUnit;
  // 0 for all.
  uint32_t top = 20;
};
int ExplainCommand(const ExplainOptions& options);

// What the gate's commands measure.
struct GateOptions : AnalysisOptions {
  // Empty for all.
  RankSet ranks;
  std::vector<std::string> series;
  std::optional<uint32_t> warmup_steps;
};

struct BaselineOptions : GateOptions {
  // Each is a run of its own.
  std::vector<std::filesystem::path> runs;
  std::filesystem::path output;
};
int BaselineCommand(const BaselineOptions& options);

struct CheckOptions : GateOptions {
  std::vector<std::filesystem::path> runs;
  std::filesystem::path baseline;
  // These four are as they were typed.
  std::vector<std::string> limits;
  std::vector<std::string> growth_limits;
  std::vector<std::string> tolerances;
  std::vector<std::string> growth_tolerances;
  std::filesystem::path junit;
  std::filesystem::path markdown;
};
int CheckCommand(const CheckOptions& options);

struct DiffOptions : GateOptions {
  // Before and after. Each is a run or a baseline.
  std::array<std::filesystem::path, 2> sides;
  std::vector<std::string> phases;
  std::string format = "text";
  // 0 for all.
  uint32_t top = 10;
};
int DiffCommand(const DiffOptions& options);

struct ExportOptions : AnalysisOptions {
  std::vector<std::filesystem::path> runs;
  std::string format;
  std::filesystem::path output;
  Selection selection;
  // These two are only for pprof.
  std::string step;
  std::optional<uint32_t> pid;
};
int ExportCommand(const ExportOptions& options);

struct ReduceOptions {
  std::filesystem::path run;
  std::filesystem::path output;
};
int ReduceCommand(const ReduceOptions& options);

// What the commands for a running job share.
struct FollowOptions {
  std::filesystem::path run;
  // As it was typed.
  std::string window = "2m";
};

struct ServeOptions : FollowOptions {
  std::string listen = "127.0.0.1:9464";
};
int ServeCommand(const ServeOptions& options);

struct WatchOptions : FollowOptions {
  // As it was typed. Empty: by whether the output is a terminal.
  std::string interval;
  Unit unit = kAutoUnit;
};
int WatchCommand(const WatchOptions& options);

int DumpCommand(const std::filesystem::path& run);

struct DoctorOptions {
  // May be empty.
  std::vector<std::string> command;
  int timeout_seconds = 30;
};
int DoctorCommand(const DoctorOptions& options);

// Prints the error, and returns kExitBadInput.
int Refuse(const absl::Status& error);

void PrintWarnings(const std::vector<Warning>& warnings);

// The exit code of a command that has written all of its output to `out`.
int FinishOutput(std::ostream& out, const std::string& name);

}  // namespace truepeak
