// What those who stand outside the members are shown.
#pragma once

#include <vector>

#include "base/actor.hpp"
#include "world/host.hpp"

namespace mesh::sim {

/// One message, handled by one actor.
struct Step {
  /// The true time, which the host's clock may not show.
  Instant time;
  const Host& host;
  const Address& self;
  const Actor& actor;
  const Envelope& mail;
  const std::vector<Effect>& effects;

  /// Calls `handler(address, message)` for each message of a type that was sent, or given to a
  /// child.
  template <Message T, class Handler>
  void each_sent(Handler&& handler) const {
    for (const Effect& made : effects) {
      if (const auto* send = std::get_if<effect::Send>(&made)) {
        if (const auto one = send->envelope.payload.as<T>()) handler(send->envelope.to, *one);
      } else if (const auto* spawn = std::get_if<effect::Spawn>(&made)) {
        if (const auto one = spawn->first.as<T>()) handler(spawn->child, *one);
      }
    }
  }
};

enum class Ending : std::uint8_t { succeeded, failed, stopped, lost };

/// One start of one item, on a simulated worker.
struct ItemRun {
  MemberId member = MemberId::none;
  JobId job = JobId::none;
  std::uint64_t position = 0;
  std::uint32_t attempt = 0;
  std::uint32_t cpus = 0;
};

class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  /// These two enclose the actor's own work in a step, and come before `on_step`.
  virtual void on_work_start(const Host& /*host*/) {}
  virtual void on_work_end(const Host& /*host*/) {}
  virtual void on_step(const Step& /*step*/) {}
  virtual void on_crash(const Host& /*host*/) {}
  virtual void on_item_start(const ItemRun& /*run*/) {}
  virtual void on_item_end(const ItemRun& /*run*/, Ending /*ending*/) {}
  /// It starts, or resumes.
  virtual void on_copy_run(const Copy& /*copy*/) {}
  virtual void on_copy_change(const Copy& /*copy*/, const Change& /*change*/) {}
  virtual void on_copy_crash(const Copy& /*copy*/) {}
};

}  // namespace mesh::sim
