// Freezes the replicated rows for a backup, gives them out a page at a time, and lets go of them.
#include "store/damage.hpp"
#include "store/store.hpp"

namespace mesh {
namespace {

/// The replica numbers its own views below this bit.
std::uint64_t view_of_backup(std::uint64_t backup) {
  return backup | std::uint64_t{1} << 63U;
}

}  // namespace

bool Store::serve_backup(const Request& request, Context& context) {
  if (const auto end = request.payload.as<msg::CloseBackup>()) {
    close_view(view_of_backup(end->backup));
    context.answer(request.asker, msg::Done{});
    return true;
  }
  const auto query = request.payload.as<msg::ReadBackup>();
  if (!query) return false;
  const auto page = read_backup(*query, context);
  if (page) {
    // Heartbeats must not wait behind it.
    context.send_bulk(request.asker.address, *page, request.asker.tag);
  } else {
    context.answer(request.asker, page.error());
    if (tells_of_damage(page.error().message)) context.exit(page.error().message);
  }
  return true;
}

Result<msg::BackupPage> Store::read_backup(const msg::ReadBackup& query, Context& context) {
  if (query.first.space() >= msg::Space::local || query.last.space() >= msg::Space::local) {
    return bad_input("a backup holds only the replicated rows");
  }
  const std::uint64_t view = view_of_backup(query.backup);
  // A request may be repeated, and must then see the same rows.
  const bool opens = !backups_.contains(view);
  if (opens && !query.open) return unavailable("the member no longer holds this backup's state");
  if (opens && backups_.size() >= settings_.max_backups) {
    return failure("the limit of {} backups is being made already; try again when one has ended",
                   settings_.max_backups);
  }
  msg::SpanRows span;
  const auto done = read_span({.first = query.first,
                               .last = query.last,
                               .max_bytes = settings_.backup_page_bytes,
                               .view = view,
                               .open = opens,
                               .strict = opens},
                              span);
  if (!done) {
    close_view(view);
    return done.error();
  }
  backups_[view] = context.now();
  if (!std::exchange(expiry_due_, true)) wake(Alarm::expire, settings_.backup_patience, context);
  return msg::BackupPage{.rows = std::move(span.rows), .more = span.more, .rest = span.rest};
}

void Store::expire_backups(Context& context) {
  for (const auto& [view, last_read] : std::map{backups_}) {
    if (context.now() - last_read >= settings_.backup_patience) close_view(view);
  }
  expiry_due_ = !backups_.empty();
  if (expiry_due_) wake(Alarm::expire, settings_.backup_patience, context);
}

}  // namespace mesh
