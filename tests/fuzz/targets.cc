#include "tests/fuzz/targets.h"

#include <google/protobuf/text_format.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <sstream>

#include "analysis/follow/job_follower.h"
#include "analysis/gate/baseline.h"
#include "analysis/job/analyze.h"
#include "tests/fuzz/run_folder.h"
#include "tools/commands/command_line.h"
#include "tools/terminal/messages.h"
#include "tools/writers/formats.h"
#include "tools/writers/overview.h"

namespace truepeak::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr char kRun[] = "input/run";
constexpr char kBaseline[] = "input/baseline.json";

// What baselines are compared with: two lines in six steps, of which one keeps its blocks.
constexpr char kFixedRun[] = "fixed";
constexpr char kFixedProcess[] = R"(
  process { host: "node1" pid: 100 stacks: LARGE_STACKS }
  end { kind: EXITED }
  rows { event { sample { ticks: 1 time_ns: 1 resident_bytes: 4096 } } }
  rows { event { text { id: 1 part: "train.py" } } }
  rows { event { text { id: 2 part: "main" } } }
  rows { event { code_file { id: 1 path: 1 } } }
  rows { event { call { id: 1 kind: PYTHON_CALL name: 2 file: 1 position: 11 } } }
  rows { event { call { id: 2 kind: PYTHON_CALL name: 2 file: 1 position: 12 } } }
  rows { event { call_path { first_id: 1 calls: [1, 2] } } })";
constexpr char kFixedStep[] = R"(
  rows { event { step_begin { phase: "train" source: EXPLICIT } } }
  rows { stack: 1 heap { kind: ALLOCATE size_bytes: 10000000 } }
  rows { stack: 2 event { cuda_allocate { address: 4096 size_bytes: 300000000 } } }
  rows { event { cuda_free { address: 4096 } } })";

void Require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", promise);
  std::abort();
}

void WriteFixedRun() {
  Run run;
  Trace& trace = *run.add_traces();
  bool parsed = google::protobuf::TextFormat::ParseFromString(kFixedProcess, &trace);
  for (int step = 0; step < 6; ++step) {
    parsed &= google::protobuf::TextFormat::MergeFromString(kFixedStep, &trace);
    trace.mutable_rows(trace.rows_size() - 3)->mutable_heap()->set_address(step + 1);
  }
  Require(parsed, "the fixed run is valid");
  WriteRunFolder(run, kFixedRun);
}

// A new folder, which is removed at the end of the process.
class Scratch {
 public:
  Scratch() : path_(fs::temp_directory_path() / "truepeak-fuzz-XXXXXX") {
    Require(mkdtemp(path_.data()) != nullptr, "a scratch folder can be made");
    google::protobuf::SetLogHandler(nullptr);
  }
  ~Scratch() { fs::remove_all(path_); }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// While it lives, the working folder has an empty input/ and the standard streams go nowhere.
class Sandbox {
 public:
  Sandbox() {
    static const Scratch scratch;
    fs::current_path(scratch.path());
    if (!fs::exists(kFixedRun)) WriteFixedRun();
    fs::remove_all("input");
    fs::create_directory("input");
  }
  ~Sandbox() {
    std::cout.rdbuf(out_);
    std::cerr.rdbuf(errors_);
    fs::current_path(origin_);
  }

 private:
  fs::path origin_ = fs::current_path();
  std::stringbuf sink_;
  std::streambuf* out_ = std::cout.rdbuf(&sink_);
  std::streambuf* errors_ = std::cerr.rdbuf(&sink_);
};

// Runs a command that takes --jobs, on one thread.
int Truepeak(std::vector<std::string> arguments) {
  arguments.emplace_back("--jobs=1");
  return RunCommandLine(arguments);
}

int Reduce() {
  const int code = RunCommandLine({"reduce", kRun, "-o", "input/reduced"});
  return code != 0 ? code : Truepeak({"report", "input/reduced", "--format=json"});
}

// What `truepeak run` prints at the end, keeping only landmark steps as for a large job.
int ExitReportOfLargeJob() {
  const fs::path folder = kRun;
  const absl::StatusOr<RunFiles> run = OpenRuns({&folder, 1});
  if (!run.ok()) return kExitBadInput;
  const Report report = Analyze(*run, ParallelRunner(), {.job_steps = 4});
  Symbols symbols(*run);
  WriteText(ExitReport(report, symbols, folder), std::cout);
  WriteJson(report, /*with_steps=*/true, std::cout);
  return 0;
}

// It refuses nothing, so it is no sign that the input was readable.
int Follow() {
  JobFollower follower(kRun, {.window_ns = 1'000'000'000});
  for (int update = 0; update < 3; ++update) follower.Update();
  follower.Snapshot();
  return kExitBadInput;
}

int Check(const char* run, std::vector<std::string> rules) {
  rules.insert(rules.begin(),
               {"check", run, "--junit=input/junit.xml", "--markdown=input/page.md"});
  return Truepeak(rules);
}

int CheckAgainstBaseline(const char* run) { return Check(run, {"--baseline", kBaseline}); }

int LearnBaseline(const char* run) {
  const int code = Truepeak({"baseline", run, "-o", kBaseline});
  Require(code != 0 || gate::ReadBaseline(kBaseline).ok(), "a baseline that is written is valid");
  return code;
}

// An input chooses its command by the index in this list.
std::vector<std::function<int()>> RunCommands() {
  std::vector<std::function<int()>> commands = {
      [] {
        return RunCommandLine({"dump", kRun});
      },
      [] {
        return Truepeak({"report", kRun, "--format=markdown", "--no-steps"});
      },
      [] {
        return Check(kRun, {"--max=host.heap=1MiB", "--max=cuda.used=1MiB"});
      },
      [] { return LearnBaseline(kRun) == 0 ? CheckAgainstBaseline(kRun) : kExitBadInput; },
      [] {
        return Truepeak({"diff", kFixedRun, kRun});
      },
      Reduce,
      ExitReportOfLargeJob,
      Follow};
  const auto add = [&](const std::vector<std::string>& arguments) {
    commands.emplace_back([=] { return Truepeak(arguments); });
  };
  for (const char* format : {"text", "json", "csv", "html"})
    add({"report", kRun, "--format", format});
  for (const std::string format : {"pprof", "perfetto", "tensorboard"}) {
    add({"export", kRun, "--to", format, "-o", "input/" + format});
  }
  add({"explain", kRun, "--by=line"});
  add({"explain", kRun, "--by=layer", "--format=json"});
  add({"explain", kRun, "--by=stack"});
  add({"explain", kRun, "--by=scope", "--format=json"});
  add({"explain", kRun, "--growth"});
  add({"explain", kRun, "--oom"});
  add({"explain", kRun, "--growth", "--by=scope", "--format=json"});
  add({"explain", kRun, "--oom", "--by=scope", "--format=json"});
  return commands;
}

}  // namespace

bool FuzzRun(std::string_view input, Commands commands) {
  static const std::vector<std::function<int()>> all = RunCommands();
  const Sandbox sandbox;
  Run run;
  if (!run.ParseFromArray(input.data(), static_cast<int>(input.size()))) return false;
  WriteRunFolder(run, kRun);
  if (commands == Commands::kOne) return all[run.command() % all.size()]() != kExitBadInput;
  bool was_read = false;
  for (const std::function<int()>& command : all) was_read |= command() != kExitBadInput;
  return was_read;
}

bool FuzzBaseline(std::string_view input) {
  const Sandbox sandbox;
  std::ofstream(kBaseline) << input;
  if (!gate::ReadBaseline(kBaseline).ok()) return false;
  CheckAgainstBaseline(kFixedRun);
  Truepeak({"diff", kBaseline, kFixedRun});
  Truepeak({"diff", kFixedRun, kBaseline, "--format=json"});
  LearnBaseline(kFixedRun);
  return true;
}

}  // namespace truepeak::fuzz
