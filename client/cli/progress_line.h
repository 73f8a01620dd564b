// Shows a long transfer on one line of a terminal, and takes the line away afterwards.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "kiln/options.h"

namespace kiln::cli {

class ProgressLine {
 public:
  explicit ProgressLine(int terminal) : terminal_(terminal) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { draw(""); }

  void show(const client::Progress& progress);

 private:
  using Clock = std::chrono::steady_clock;

  void draw(const std::string& text);

  int terminal_;
  bool visible_ = false;
  std::optional<client::Progress> first_;  // Of the transfer under way.
  Clock::time_point started_;
  Clock::time_point next_drawing_;
};

// Shorter than `columns`, so that it never wraps.
std::string progress_text(const client::Progress& progress, double bytes_per_second,
                          size_t columns);

}  // namespace kiln::cli
