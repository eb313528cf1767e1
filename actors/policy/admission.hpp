// Decides whether the policy takes a job or a service, and fills in what its queue implies.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/error.hpp"
#include "schema/policy.hpp"
#include "schema/work.hpp"

namespace mesh {

struct AdmissionSettings {
  /// Of a queue, or of a project that is a free label.
  std::size_t name_bytes = 64;
  /// Keeps a refusal to a few lines.
  std::size_t choices_named = 12;
  /// Of --grace under a policy, unless the queue's warning_grace is longer.
  std::int64_t grace_ms = 600'000;
};

constexpr AdmissionSettings admission_settings;

enum class WorkSort : std::uint8_t { job, service };

/// Returns the spec as it is committed: with its queue and that queue's defaults, and its resources
/// in order of name with none of 0. A service has no end, so a queue that bounds run time refuses
/// it.
Result<msg::JobSpec> admit(const msg::Policy& policy, msg::JobSpec spec,
                           WorkSort sort = WorkSort::job);

/// The same for a job that is being changed. While it stays in its queue, only what differs from
/// `before` is judged, and only that gets a default.
Result<msg::JobSpec> readmit(const msg::Policy& policy, const msg::JobSpec& before,
                             msg::JobSpec changed);

}  // namespace mesh
