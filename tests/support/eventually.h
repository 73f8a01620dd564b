// Waits for something that another thread or process does.
#pragma once

#include <chrono>
#include <thread>

namespace kiln {

// False if `holds` is still false after a time that no working run comes near.
template <class Condition>
bool eventually(Condition holds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

}  // namespace kiln
