// The processes of one instance of a service, as they truly are, whatever any member believes.
#pragma once

#include <cstring>
#include <memory>
#include <optional>

#include "base/ids.hpp"
#include "base/time.hpp"
#include "schema/runner.hpp"
#include "world/view.hpp"

namespace mesh::sim {

using msg::ChannelId;
using msg::InstanceId;
using msg::MoveId;
using msg::ServiceId;

struct Copy {
  InstanceId instance = InstanceId::none;
  MemberId member = MemberId::none;
  bool is_command = false;
  /// A command's is its folder, which the host also holds.
  std::shared_ptr<View> view;
  /// It has taken up its whole view.
  bool whole = false;
  bool running = false;
  /// On its host's clock: when it stops by itself, even if its member is frozen.
  Instant until;
  /// A command whose whole host was paused while its permit ran out.
  bool overslept = false;
  /// What it keeps busy, and what it needs to have set aside.
  double cpus = 0;
  std::uint32_t reserved_cpus = 0;
  /// Of a rank of a lockstep group.
  std::optional<msg::LockstepSeat> seat;

  bool acts_at(Instant host_time) const { return running && host_time < until; }
};

/// What a copy has just done to its view: a call, a delivery, or else a step or a write.
struct Change {
  /// The view's chain before it.
  std::uint64_t before = 0;
  /// The number that the caller gave, or 0.
  std::uint64_t call = 0;
  ChannelId input = ChannelId::none;
  /// A channel's messages are numbered from 0, in the order in which they were truly sent.
  std::uint64_t message = 0;
  /// What a rank's step was given; and whether it was taken with an output full.
  const msg::RunnerStep* step = nullptr;
  bool overfills = false;
};

/// A call is its number. Its answer is that, and the chain after it. A message is its number.
inline Bytes from_words(const std::vector<std::uint64_t>& words) {
  return to_bytes(
      {reinterpret_cast<const std::uint8_t*>(words.data()), words.size() * sizeof(std::uint64_t)});
}

/// 0 past the end.
inline std::uint64_t word_at(ByteView bytes, std::size_t index) {
  std::uint64_t word = 0;
  if ((index + 1) * sizeof word <= bytes.size()) {
    std::memcpy(&word, &bytes[index * sizeof word], sizeof word);
  }
  return word;
}

/// A simulated program refuses these calls, after it has applied them.
constexpr bool is_refused(std::uint64_t call) {
  return call % 16 == 0;
}

}  // namespace mesh::sim
