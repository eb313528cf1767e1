// The shell around every plain class: it owns the mailbox and the monitors, and performs effects.
#pragma once

#include <exception>
#include <map>
#include <utility>

#include "base/directory.hpp"

namespace mesh {

/// `Base` is CAF's scheduled actor or its broker.
template <class Base>
class Shell : public Base {
 public:
  Shell(caf::actor_config& config, ShellSeed seed) : Base(config), seed_(std::move(seed)) {}

  using Base::enqueue;
  void enqueue(caf::mailbox_element_ptr mail, caf::execution_unit* unit) override {
    if (mail->content().match_elements<Envelope>()) ++seed_.counts->mailbox;
    Base::enqueue(std::move(mail), unit);
  }

  void on_exit() override {
    for (const auto& tap : seed_.directory->taps()) tap->ended(actor(), seed_.address);
    // Whatever the class owns, such as a database or a child process, goes before anyone hears.
    seed_.actor.reset();
    seed_.directory->erase(seed_.address, this->id());
    if (seed_.on_exit) seed_.on_exit(failure_);
    // CAF keeps a monitor, and with it this actor's memory, for as long as the other one lives.
    for (const auto& [id, other] : watched_) this->demonitor(other.handle);
    if (seed_.parent) this->demonitor(seed_.parent.address());
    seed_.parent = nullptr;
  }

 protected:
  Actor& actor() { return *seed_.actor; }

  /// Sets the shell up, delivers the first message, and returns the handler for all later ones.
  auto begin() {
    this->set_default_handler(caf::drop);
    this->set_error_handler([](caf::error&) {});
    this->set_down_handler([this](caf::down_msg& down) { on_down(down); });
    if (seed_.parent) this->monitor(seed_.parent);
    deliver(std::exchange(seed_.first, {}));
    return [this](const Envelope& envelope) {
      --seed_.counts->mailbox;
      deliver(envelope);
    };
  }

  template <class Step>
  void step(const Asker& asker, Step&& run) {
    if (ended_ || seed_.directory->halted()) return;
    Context context(seed_.address, seed_.directory->now(), seed_.directory->wall_ms(), asker);
    try {
      run(context);
    } catch (const std::exception& thrown) {
      context.effects().clear();
      context.exit(thrown.what());
    }
    for (Effect& effect : context.effects()) {
      std::visit([this](auto& one) { this->perform(one); }, effect);
    }
    seed_.counts->handled.fetch_add(1, std::memory_order_relaxed);
    seed_.counts->busy_ns.fetch_add((seed_.directory->now() - context.now()).count(),
                                    std::memory_order_relaxed);
    stepped();
  }

  void deliver(const Envelope& envelope) {
    step({envelope.from, envelope.tag},
         [&](Context& context) { run_step(actor(), envelope, context, seed_.directory->taps()); });
  }

  bool has_ended() const { return ended_; }

  /// The way of all mail that a step sends without delay.
  virtual void pass(const caf::actor& to, Envelope envelope) {
    this->send(to, std::move(envelope));
  }
  /// After the effects of each step.
  virtual void stepped() {}

 private:
  struct Watched {
    Address address;
    caf::actor_addr handle;
  };

  Envelope to_self(Payload payload, std::uint64_t cause = 0) const {
    return {seed_.address, seed_.address, 0, std::move(payload), false, cause};
  }

  void on_down(const caf::down_msg& down) {
    if (seed_.parent && down.source == seed_.parent.address()) {
      end({});
      return;
    }
    const auto watched = watched_.extract(down.source.id());
    if (!watched) return;
    const Address& address = watched.mapped().address;
    msg::Exited exited{.role = address.role, .key = address.key};
    const caf::message& detail = down.reason.context();
    if (down.reason && detail.match_elements<std::string>()) {
      exited.failure = detail.get_as<std::string>(0);
    }
    deliver(to_self(exited));
  }

  void end(std::string failure) {
    ended_ = true;
    failure_ = std::move(failure);
    this->quit(failure_.empty() ? caf::error{}
                                : caf::make_error(caf::sec::runtime_error, failure_));
  }

  void watch(const caf::actor& other, const Address& address) {
    if (watched_.emplace(other.id(), Watched{address, other.address()}).second)
      this->monitor(other);
  }

  void perform(effect::Send& send) {
    if (const caf::actor to = seed_.directory->find(send.envelope.to)) {
      pass(to, std::move(send.envelope));
    }
  }

  void perform(effect::Timer& timer) {
    const auto self = caf::actor_cast<caf::actor>(this);
    if (timer.delay <= Duration::zero()) {
      pass(self, to_self(std::move(timer.payload), timer.cause));
    } else {
      this->delayed_send(self, timer.delay, to_self(std::move(timer.payload), timer.cause));
    }
  }

  void perform(effect::Spawn& spawn) {
    const caf::actor child = seed_.directory->spawn(
        {.address = spawn.child,
         .first = {seed_.address, spawn.child, 0, std::move(spawn.first), false, spawn.cause},
         .parent = caf::actor_cast<caf::actor>(this)});
    if (child) watch(child, spawn.child);
  }

  void perform(effect::Watch& wanted) {
    if (const caf::actor other = seed_.directory->find(wanted.other)) {
      watch(other, wanted.other);
    } else {
      this->send(caf::actor_cast<caf::actor>(this),
                 to_self(msg::Exited{.role = wanted.other.role, .key = wanted.other.key}));
    }
  }

  void perform(effect::Stop& stop) {
    if (const caf::actor other = seed_.directory->find(stop.other)) {
      this->send_exit(other, caf::exit_reason::user_shutdown);
    }
  }

  void perform(effect::Exit& exit) { end(std::move(exit.failure)); }

  ShellSeed seed_;
  std::map<caf::actor_id, Watched> watched_;
  bool ended_ = false;
  std::string failure_;
};

}  // namespace mesh
