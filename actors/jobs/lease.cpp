// A lease's conversation with its holder.
#include "jobs/lease.hpp"

#include <algorithm>

#include "jobs/settings.hpp"

namespace mesh {

void Lease::receive(const Envelope& mail, Context& context) {
  dispatch<msg::LeaseHeard, msg::LeaseStart, msg::EndLease, msg::Cut, msg::Tick, msg::Exited>(
      mail.payload, [&](const auto& message) { this->on(message, context); });
}

void Lease::on(const msg::LeaseStart& start, Context& context) {
  holder_ = remote(start.holder, Role::executor);
  patience_ =
      3 * std::min<Duration>(from_ms(start.expected_ms), forever / 4) + job_settings.loss_timeout;
  if (!start.grant.empty()) {
    unanswered_grant_ = start.grant.front();
    msg::Grant first = start.grant.front();
    if (start.has_spec) first.spec.clear();
    context.send(holder_, first);
  }
  context.watch(local(Role::member, start.member_actor));
  context.after(job_settings.resend, msg::Tick{});
}

void Lease::on(const msg::LeaseHeard& heard, Context& /*context*/) {
  silence_ = {};
  unanswered_grant_.reset();
  if (unanswered_cut_ && heard.cut >= unanswered_cut_->serial) unanswered_cut_.reset();
}

void Lease::on(const msg::Cut& cut, Context& context) {
  unanswered_cut_ = cut;
  context.send(holder_, cut);
}

void Lease::on(const msg::EndLease& end, Context& context) {
  context.send(holder_, end);
  context.exit();
}

void Lease::on(const msg::Exited& /*exited*/, Context& context) {
  context.exit(std::string{holder_lost});
}

void Lease::on(const msg::Tick& tick, Context& context) {
  // The first tick after a sign of life may follow it at once, so it does not count.
  if (silence_ >= patience_) {
    context.exit(std::string{expired});
    return;
  }
  silence_ += job_settings.resend;
  if (unanswered_grant_) context.send(holder_, *unanswered_grant_);
  if (unanswered_cut_) context.send(holder_, *unanswered_cut_);
  context.after(job_settings.resend, tick);
}

}  // namespace mesh
