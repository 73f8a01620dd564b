#include "server/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include <algorithm>
#include <atomic>
#include <random>

namespace kiln {

struct Log::Shared {
  spdlog::logger logger{"kiln", std::make_shared<spdlog::sinks::stderr_color_sink_mt>()};
  uint32_t instance = std::random_device()() & 0xffffff;
  std::atomic<uint64_t> requests = 0;
};

Log::Log(const std::string& level) : shared_(std::make_shared<Shared>()) {
  shared_->logger.set_pattern("%Y-%m-%d %T.%e %^%-7l%$ %v");
  shared_->logger.set_level(spdlog::level::from_str(level));
}

Log Log::for_request() const {
  Log log = *this;
  log.id_ = fmt::format("{:06x}-{}", shared_->instance, ++shared_->requests);
  return log;
}

void Log::write(Level level, fmt::string_view format, fmt::format_args args) const {
  const auto severity = static_cast<spdlog::level::level_enum>(level);
  if (!shared_->logger.should_log(severity)) {
    return;
  }
  // Messages quote clients' text, which must not be able to start a line of its own.
  std::string message = fmt::vformat(format, args).substr(0, 2000);
  std::ranges::replace_if(message, [](unsigned char code) { return code < ' '; }, ' ');
  shared_->logger.log(severity, "[{}] {}", id_, message);
}

}  // namespace kiln
