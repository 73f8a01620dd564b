#include "client/cli/progress_line.h"

#include <fmt/core.h>
#include <sys/ioctl.h>

#include <cmath>

#include "base/file_descriptor.h"
#include "client/cli/quantity.h"

namespace kiln::cli {
namespace {

using namespace std::chrono_literals;

// A transfer that ends sooner than this shows nothing.
constexpr auto kQuietTime = 300ms;
constexpr auto kTimeBetweenDrawings = 100ms;
constexpr size_t kUsualColumns = 80;
constexpr size_t kBarColumns = 16;

size_t columns_of(int terminal) {
  winsize size = {};
  return ioctl(terminal, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : kUsualColumns;
}

}  // namespace

std::string progress_text(const client::Progress& progress, double bytes_per_second,
                          size_t columns) {
  const auto [direction, done, total] = progress;
  std::string text =
      fmt::format("{} {:>2}%", direction == client::Direction::kUpload ? "sending" : "receiving",
                  100 * done / total);
  const double seconds_left = std::ceil(static_cast<double>(total - done) / bytes_per_second);
  const std::string bar =
      fmt::format(" [{:<{}}]", std::string(kBarColumns * done / total, '#'), kBarColumns);
  const std::string figures =
      fmt::format(" {} of {}, {}, {} left", size_text(done), size_text(total),
                  rate_text(bytes_per_second / 1e9),
                  seconds_left < 60 ? fmt::format("{} s", seconds_left)
                                    : duration_text(client::Seconds(seconds_left)));
  if (columns >= kUsualColumns) {
    text += bar;
  }
  return (text + figures).substr(0, columns - 1);
}

void ProgressLine::show(const client::Progress& progress) {
  const Clock::time_point now = Clock::now();
  if (progress.done_bytes == progress.total_bytes) {
    first_.reset();
    draw("");
  } else if (!first_) {
    first_ = progress;
    started_ = now;
    next_drawing_ = now + kQuietTime;
  } else if (now >= next_drawing_) {
    next_drawing_ = now + kTimeBetweenDrawings;
    const auto moved = static_cast<double>(progress.done_bytes - first_->done_bytes);
    draw(progress_text(progress, moved / client::Seconds(now - started_).count(),
                       columns_of(terminal_)));
  }
}

void ProgressLine::draw(const std::string& text) {
  if (std::exchange(visible_, !text.empty()) || visible_) {
    const std::string line = "\r" + text + "\x1b[K";
    write_all(terminal_, std::as_bytes(std::span(line)));
  }
}

}  // namespace kiln::cli
