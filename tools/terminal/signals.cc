#include "tools/terminal/signals.h"

#include <poll.h>
#include <sys/signalfd.h>

#include <csignal>

namespace truepeak {
namespace {

int OpenSignalQueue(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&set, signal);
  }
  const int queue = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
  if (queue >= 0) pthread_sigmask(SIG_BLOCK, &set, nullptr);
  return queue;
}

}  // namespace

Signals::Signals(std::initializer_list<int> signals) : queue_(OpenSignalQueue(signals)) {}

int Signals::Wait(int timeout_ms, int input_fd) {
  pollfd sources[] = {{queue_.get(), POLLIN, 0}, {input_fd, POLLIN, 0}};
  poll(sources, std::size(sources), timeout_ms);
  signalfd_siginfo info{};
  return read(queue_.get(), &info, sizeof info) > 0 ? static_cast<int>(info.ssi_signo) : 0;
}

void Signals::Obey(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  raise(signal);
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
}

}  // namespace truepeak
