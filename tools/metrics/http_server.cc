#include "tools/metrics/http_server.h"

#include <httplib.h>
#include <netdb.h>

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <system_error>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "analysis/model/status_macros.h"

namespace truepeak {
namespace {

struct Address {
  // Without the brackets of an IPv6 address.
  std::string host = "127.0.0.1";
  int port = 0;
};

absl::StatusOr<Address> ParseAddress(const std::string& text) {
  const auto refuse = [&](const char* cause) {
    return absl::InvalidArgumentError(absl::StrCat("--listen '", text, "': ", cause));
  };
  Address address;
  const size_t colon = text.rfind(':');
  const std::string port = colon == std::string::npos ? text : text.substr(colon + 1);
  if (!std::ranges::all_of(port, absl::ascii_isdigit) || !absl::SimpleAtoi(port, &address.port) ||
      address.port > 65535) {
    return refuse("it must end with a port from 0 to 65535, as 127.0.0.1:9464 does");
  }
  if (colon == std::string::npos) return address;
  address.host = text.substr(0, colon);
  if (address.host.starts_with('[') && address.host.ends_with(']')) {
    address.host = address.host.substr(1, address.host.size() - 2);
  } else if (address.host.find(':') != std::string::npos) {
    return refuse("it must be HOST:PORT, with an IPv6 address in brackets, as in [::1]:9464");
  }
  // An unset shell variable must not open the port to the network.
  if (address.host.empty()) {
    return refuse("it has no host. Write 127.0.0.1 for loopback, or 0.0.0.0 for every interface");
  }
  return address;
}

// Resolves the host first, since cpp-httplib does not say why it cannot listen.
absl::Status CheckHost(const std::string& host) {
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, nullptr, &found); error != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot listen on '", host, "': ", gai_strerror(error)));
  }
  freeaddrinfo(found);
  return absl::OkStatus();
}

std::string CauseOfFailure(int error) {
  if (error == EADDRINUSE) return "the port is in use. Name another with --listen";
  if (error == EADDRNOTAVAIL) return "this machine does not have that address";
  return std::strerror(error);
}

// Gives each connection a thread, or answers on the listening thread if none can be started.
// cpp-httplib's own pool ends the process if it cannot start its threads, as under a process limit.
class ConnectionThreads : public httplib::TaskQueue {
 public:
  // The result of enqueue is void in Debian's cpp-httplib, and bool in the wheel's newer version.
  using Accepted = decltype(std::declval<TaskQueue&>().enqueue(nullptr));

  Accepted enqueue(std::function<void()> answer) override {
    std::unique_lock lock(mutex_);
    one_ended_.wait(lock, [this] { return running_ < kMostThreads; });
    try {
      std::thread(&ConnectionThreads::Run, this, answer).detach();
      ++running_;
    } catch (const std::system_error&) {
      lock.unlock();
      answer();
    }
    return static_cast<Accepted>(true);
  }

  void shutdown() override {
    std::unique_lock lock(mutex_);
    one_ended_.wait(lock, [this] { return running_ == 0; });
  }

 private:
  static constexpr int kMostThreads = 8;

  void Run(const std::function<void()>& answer) {
    answer();
    const std::lock_guard lock(mutex_);
    --running_;
    one_ended_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable one_ended_;
  int running_ = 0;
};

}  // namespace

HttpServer::HttpServer(std::function<std::string()> metrics)
    : server_(std::make_unique<httplib::Server>()) {
  // The default is SO_REUSEPORT, with which two servers would share a port and split its scrapes.
  server_->set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  // Each open connection occupies a thread, so keep-alive would let a few scrapers block the rest.
  server_->set_keep_alive_max_count(1);
  server_->set_keep_alive_timeout(2);
  server_->set_payload_max_length(0);
  server_->new_task_queue = [] { return new ConnectionThreads; };
  server_->Get("/metrics", [metrics = std::move(metrics)](const auto&, httplib::Response& reply) {
    reply.set_content(metrics(), "text/plain; version=0.0.4; charset=utf-8");
  });
  server_->Get("/", [](const auto&, httplib::Response& reply) {
    reply.set_content("truepeak's metrics are at /metrics\n", "text/plain");
  });
}

HttpServer::~HttpServer() {
  if (!thread_.joinable()) return;
  server_->stop();
  thread_.join();
}

absl::Status HttpServer::Listen(const std::string& text) {
  ASSIGN_OR_RETURN(const Address address, ParseAddress(text));
  const auto& [host, wanted_port] = address;
  RETURN_IF_ERROR(CheckHost(host));
  const std::string prefix = host.find(':') == std::string::npos ? host + ":" : "[" + host + "]:";

  int port = wanted_port;
  if (wanted_port == 0 ? (port = server_->bind_to_any_port(host.c_str())) < 0
                       : !server_->bind_to_port(host.c_str(), port)) {
    const std::string cause = CauseOfFailure(errno);
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", prefix, wanted_port, ": ", cause));
  }
  url_ = absl::StrCat("http://", prefix, port, "/metrics");
  try {
    thread_ = std::thread([this] { server_->listen_after_bind(); });
  } catch (const std::system_error& error) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot start a thread to listen on: ", error.what(),
                     ". Raise the limit on processes or on memory"));
  }
  // The destructor's stop() has no effect until the server is running.
  while (!server_->is_running()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return absl::OkStatus();
}

}  // namespace truepeak
