// Hands log lines to spdlog, whose headers are too heavy to include everywhere.
#include "base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <atomic>

#include "base/escape.hpp"

namespace mesh::log {
namespace {

std::atomic<Level> lowest = Level::off;

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("mesh", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%Y-%m-%d %H:%M:%S.%e %l: %v");
    made.set_level(spdlog::level::debug);
    return made;
  }();
  return instance;
}

}  // namespace

void set_level(Level level) {
  lowest = level;
}

void write(Level level, fmt::string_view format, fmt::format_args args) {
  if (level < lowest) return;
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err};
  const std::string line = escape_controls(fmt::vformat(format, args));
  logger().log(levels.at(static_cast<std::size_t>(level)), spdlog::string_view_t{line});
}

}  // namespace mesh::log
