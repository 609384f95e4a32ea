#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/status.h"

namespace httplib {
class Server;
}

namespace truepeak {

// Answers requests for /metrics, on threads of its own, until it is destroyed.
class HttpServer {
 public:
  explicit HttpServer(std::function<std::string()> metrics);
  ~HttpServer();

  // Starts to listen at [HOST:]PORT. Call it only once.
  absl::Status Listen(const std::string& address);

  // The address of the metrics, with the real port if port 0 was asked for.
  const std::string& url() const { return url_; }

 private:
  std::unique_ptr<httplib::Server> server_;
  std::thread thread_;
  std::string url_;
};

}  // namespace truepeak
