#include <csignal>
#include <memory>
#include <mutex>
#include <set>

#include "analysis/follow/job_follower.h"
#include "base/clock.h"
#include "tools/commands/commands.h"
#include "tools/commands/follow_options.h"
#include "tools/metrics/http_server.h"
#include "tools/metrics/metrics.h"
#include "tools/terminal/signals.h"

namespace truepeak {
namespace {

struct ServeOptions : FollowOptions {
  std::string listen = "127.0.0.1:9464";
};

// The follower's latest snapshot. Scrapes only read it, so they never wait for the follower.
class LatestSnapshot {
 public:
  void Set(JobSnapshot snapshot) {
    auto shared = std::make_shared<const JobSnapshot>(std::move(snapshot));
    const std::lock_guard lock(mutex_);
    snapshot_.swap(shared);
  }

  std::shared_ptr<const JobSnapshot> Get() const {
    const std::lock_guard lock(mutex_);
    return snapshot_;
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const JobSnapshot> snapshot_;
};

// Prints the warnings that are not in `said`, which holds the messages of the previous call. The
// metrics give only the warnings' codes, so stderr is the only place for their messages.
void PrintNewWarnings(const JobSnapshot& job, std::set<std::string>& said) {
  std::set<std::string> standing;
  std::vector<Warning> unsaid;
  for (const Warning& warning : job.report.warnings) {
    if (standing.insert(warning.message).second && !said.contains(warning.message)) {
      unsaid.push_back(warning);
    }
  }
  PrintWarnings(unsaid);
  said = std::move(standing);
}

int ServeCommand(const ServeOptions& options) {
  const absl::StatusOr<uint64_t> window_ns = WindowOf(options);
  if (!window_ns.ok()) return Refuse(window_ns.status());
  Signals signals{SIGHUP, SIGINT, SIGTERM};
  FollowSettings settings{*window_ns};
  // The metrics show neither growth nor ended processes that lost their names, so save that work.
  settings.retention.wants_growth = false;
  settings.nameless_kept = 16;
  JobFollower follower(options.run, std::move(settings));
  LatestSnapshot latest;
  latest.Set(follower.Snapshot());
  HttpServer server([&latest] { return FormatMetrics(*latest.Get(), ClockNs()); });
  if (const absl::Status status = server.Listen(options.listen); !status.ok()) {
    return Refuse(status);
  }
  const std::string run = Printable(options.run.string());
  std::cerr << "truepeak: serving " + run + " at " + server.url() + "\n";
  if (!sys::Exists(options.run.c_str())) {
    std::cerr << "truepeak: waiting for " + run + ", which does not exist yet\n";
  }

  std::set<std::string> said;
  bool keeps_up = true;
  do {
    keeps_up = follower.Update();
    latest.Set(follower.Snapshot());
    PrintNewWarnings(*latest.Get(), said);
  } while (signals.Wait(keeps_up ? JobFollower::kPollMs : 0) == 0);
  return 0;
}

}  // namespace

Subcommand AddServe(CLI::App& app) {
  const auto options = std::make_shared<ServeOptions>();
  CLI::App& command = *app.add_subcommand("serve", "Give Prometheus the memory of a running job");
  AddFollowOptions(command, *options);
  command.add_option("--listen", options->listen, "A port alone is on loopback; 0 is any free one")
      ->capture_default_str()
      ->type_name("[HOST:]PORT");
  command.footer(R"(
It answers at /metrics until it is stopped, and may be started before the job.

Examples:
  truepeak serve truepeak-run
  truepeak serve runs/server --listen 0.0.0.0:9464 --window 30s)");
  return {&command, [options] { return ServeCommand(*options); }};
}

}  // namespace truepeak
