// Finds all that is wrong with a policy: for the file's reader, and again for the book.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "schema/policy.hpp"

namespace mesh {

struct PolicyBounds {
  /// The file, and the record with its groups written out: one row, and one message at each change.
  std::size_t source_bytes = 256U << 10U;
  std::size_t record_bytes = 1U << 20U;
  /// The scheduler looks through these for each kind of job and each member.
  std::size_t queues = 256;
  std::size_t projects = 1024;
  std::size_t limits = 1024;
  std::size_t supplies = 4096;
  std::size_t guests = 256;
  std::size_t weights = 1024;
  /// Each is a process on the leader.
  std::size_t plugins = 8;
  std::size_t list_names = 4096;
  std::size_t pattern_bytes = 255;
  /// A description, or a plugin's setup.
  std::size_t text_bytes = 4096;
  std::int64_t priority = 1'000'000;
  std::uint32_t default_cpus = 65'536;
  /// 1 PiB for an item, and 1 EiB for a limit.
  std::uint64_t default_mem_bytes = std::uint64_t{1} << 50U;
  std::uint64_t limit_mem_bytes = std::uint64_t{1} << 60U;
  /// Ten years.
  std::uint64_t time_ms = 3650ULL * 86'400'000;
  /// A day. A preempted item holds its slot for this long.
  std::int64_t grace_ms = 86'400'000;
  /// Work waits for a plugin's verdict.
  std::uint64_t plugin_deadline_ms = 60'000;
  /// Their ratios stay far inside what a double tells apart.
  double least_weight = 0.001;
  double most_weight = 1e6;
};

constexpr PolicyBounds policy_bounds;

enum class PolicyPart : std::uint8_t { top, guests, queues, projects, supplies, limits, plugins };

/// It concerns the entry at `index` of that part, and there the file's `key`, if any.
struct Flaw {
  PolicyPart part = PolicyPart::top;
  std::size_t index = 0;
  std::string key;
  std::string message;
};

std::vector<Flaw> flaws_of(const msg::Policy& policy);

/// A name, or a pattern for names, in one of the policy's lists.
Result<> check_pattern(std::string_view pattern);

Result<> check_weight(double weight);

/// Whether the two say the same, whoever applied them, when, and from what text.
bool same_rules(msg::Policy one, msg::Policy other);

}  // namespace mesh
