// Turns Ctrl-C into a stop request. A second Ctrl-C ends the program at once.
#pragma once

#include <stop_token>
#include <thread>

namespace kiln::cli {

// Make it before any other thread exists, so that they all inherit its signal mask.
class Interrupt {
 public:
  Interrupt();
  Interrupt(const Interrupt&) = delete;
  Interrupt& operator=(const Interrupt&) = delete;
  ~Interrupt();

  std::stop_token token() const { return pressed_.get_token(); }

 private:
  std::stop_source pressed_;
  std::jthread watcher_;
};

}  // namespace kiln::cli
