// Members, jobs, services and events, a line for each. All but events have a heading.
#pragma once

#include <array>
#include <span>

#include "show/record.hpp"
#include "top/line.hpp"

namespace mesh::cli::top {

/// In the list's order.
inline constexpr std::array<std::string_view, 7> job_states{
    "running", "pending", "held", "done", "failed", "cancelled", "deadline"};

Lines member_list(std::span<const Record> members, const Canvas& canvas);
Lines job_list(std::span<const Record> jobs, const Canvas& canvas);
Lines service_list(std::span<const Record> services, const Canvas& canvas);
Lines event_list(std::span<const Record> events, const Canvas& canvas);

/// Its name, or else its command.
std::string label_of(const Record& job);
/// A bar of that width, and a percentage.
Line progress_of(const Record& job, std::size_t width, bool utf8);
/// "12/40", or "12" for an endless job.
std::string tally_of(const Record& job);
/// The time of day.
std::string clock_of(std::uint64_t wall_ms);

}  // namespace mesh::cli::top
