// What a reconciler does when its member stops, and finds when it has started again.
#include <algorithm>

#include "services/reconciler.hpp"
#include "services/settings.hpp"

namespace mesh {
namespace {

msg::Key key_of(std::uint64_t instance) {
  return {msg::Space::parked, 0, 0, instance};
}

bool is_stored_for_good(const msg::InstanceReport& report) {
  return !report.stored.empty() && report.stored.front().final;
}

}  // namespace

void Reconciler::on(const msg::StopMember& /*stop*/, Context& context) {
  parting_ = context.asker();
  checkin_at_ = stopped_at_ = context.now();
  part_by_ = context.now() + service_settings.parting_wait;
  for (const auto& [id, copy] : copies_) {
    context.send(local(Role::service, raw(id)), msg::ServicePark{});
  }
}

void Reconciler::on(const msg::Rows& rows, Context& context) {
  if (std::exchange(notes_read_, true)) return;
  store_at_ = context.now();
  for (const msg::Scanned& scan : rows.scans) {
    for (const msg::Row& row : scan.rows) {
      if (row.key == key_of(0)) {
        clean_ = decode<msg::CleanSessions>(row.value).value_or(msg::CleanSessions{});
      } else if (auto report = decode<msg::InstanceReport>(row.value)) {
        notes_.emplace(InstanceId{row.key.c()}, std::move(*report));
      }
    }
  }
}

void Reconciler::on(const msg::Done& /*done*/, Context& context) {
  notes_saved_ = std::max(notes_saved_, context.tag());
  store_at_ = context.now();
}

void Reconciler::note(const msg::InstanceReport& report) {
  if (report.phase != msg::Phase::ended && !is_stored_for_good(report)) return;
  notes_[report.instance] = report;
  ++notes_wanted_;
}

void Reconciler::forget_notes() {
  const auto& earlier = orders_.earlier;
  notes_wanted_ += std::erase_if(notes_, [&](const auto& entry) {
    return !copies_.contains(entry.first) &&
           std::find(earlier.begin(), earlier.end(), entry.first) == earlier.end();
  });
}

/// Reads the notes, or writes them if they have changed. Says when it next has to look.
Instant Reconciler::keep_notes(Context& context) {
  if (notes_read_ && notes_saved_ == notes_wanted_) return Instant::max();
  if (context.now() < store_at_) return store_at_;
  store_at_ = context.now() + service_settings.retry;
  if (!notes_read_) {
    context.send(
        local(Role::store),
        msg::ReadRows{
            .scans = {{.from = key_of(0), .through = UINT64_MAX, .max_bytes = UINT64_MAX}}});
    return store_at_;
  }
  msg::WriteRows write{.changes = {{.erase = true, .key = key_of(0), .last = key_of(UINT64_MAX)}}};
  write.changes.push_back({.key = key_of(0), .value = encode(clean_).copy()});
  for (const auto& [id, report] : notes_) {
    write.changes.push_back({.key = key_of(raw(id)), .value = encode(report).copy()});
  }
  context.send(local(Role::store), write, notes_wanted_);
  return store_at_;
}

/// Lets the member go once every copy has ended and that is noted. While a leader answers, it also
/// waits until the views of all members that are stopping have been committed.
Instant Reconciler::part(Context& context) {
  if (!parting_ || parting_->address.role == Role::none) return Instant::max();
  const bool ended = std::all_of(copies_.begin(), copies_.end(), [](const auto& entry) {
    return entry.second.report.phase == msg::Phase::ended;
  });
  if (!ended) return Instant::max();
  if (orders_.fleet_has_services || !copies_.empty() || !departing_.empty()) {
    auto& sessions = clean_.sessions;
    if (sessions.empty() || sessions.back() != start_.session) {
      if (sessions.size() >= service_settings.clean_sessions) sessions.erase(sessions.begin());
      sessions.push_back(start_.session);
      ++notes_wanted_;
    }
    const bool noted = notes_saved_ == notes_wanted_;
    if (!noted && !copies_.empty()) return Instant::max();
    const bool settled = noted && departing_.empty() && (may_part_ || leader_ == MemberId::none);
    if (!settled && context.now() < part_by_) return part_by_;
  }
  context.answer(std::exchange(*parting_, {}), msg::Done{});
  return Instant::max();
}

}  // namespace mesh
