#include "client/cli/interrupt.h"

#include <pthread.h>

#include <csignal>
#include <cstdlib>

namespace kiln::cli {

Interrupt::Interrupt() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  watcher_ = std::jthread([this, signals](const std::stop_token& closing) {
    int received = 0;
    while (sigwait(&signals, &received) == 0 && !closing.stop_requested()) {
      if (!pressed_.request_stop()) {
        std::_Exit(EXIT_FAILURE);
      }
    }
  });
}

Interrupt::~Interrupt() {
  watcher_.request_stop();
  pthread_kill(watcher_.native_handle(), SIGINT);
}

}  // namespace kiln::cli
