// Orders requests, turns them into changes of shelves, and answers only for what the disk took.
#include "store/store.hpp"

#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "base/state_folder.hpp"
#include "store/damage.hpp"
#include "store/segmented_disk.hpp"
#include "store/shelves.hpp"
#include "store/sqlite_disk.hpp"

namespace mesh {
namespace {

/// This row exists while the replicated rows are on the second shelf.
constexpr DiskKey second_shelf_mark{.shelf = 3};

using WireChanges = flatbuffers::Vector<flatbuffers::Offset<wire::RowChange>>;

bool is_replicated(const msg::Key& key) {
  return key.space() < msg::Space::local;
}

std::uint8_t other_shelf(std::uint8_t shelf) {
  return shelf == first_shelf ? second_shelf : first_shelf;
}

DiskKey place(const msg::Key& key, std::uint8_t replicated_shelf) {
  return {is_replicated(key) ? replicated_shelf : local_shelf, raw(key.space()), key.a(), key.b(),
          key.c()};
}

msg::Key key_of(const DiskKey& key) {
  return {static_cast<msg::Space>(key.space), key.a, key.b, key.c};
}

DiskChange clearing(std::uint8_t shelf) {
  return {.key = {.shelf = shelf}, .erase_through = end_of_shelf(shelf)};
}

ByteView bytes_of(const flatbuffers::Vector<std::uint8_t>* value) {
  return value == nullptr ? ByteView{} : ByteView{value->data(), value->size()};
}

template <class Table>
const Table& root(const Payload& payload) {
  return *flatbuffers::GetRoot<Table>(payload.bytes().data());
}

bool is_sound(const wire::RowChange* change) {
  if (change->key() == nullptr) return false;
  return !change->erase() ||
         (change->last() != nullptr && change->last()->space() == change->key()->space());
}

template <class Table>
bool is_sound_write(const Payload& payload) {
  flatbuffers::Verifier verifier(payload.bytes().data(), payload.bytes().size());
  if (!verifier.VerifyBuffer<Table>(nullptr)) return false;
  const WireChanges* changes = root<Table>(payload).changes();
  return changes == nullptr || std::all_of(changes->begin(), changes->end(), is_sound);
}

void translate(const WireChanges* changes, std::uint8_t shelf, std::vector<DiskChange>& into) {
  if (changes == nullptr) return;
  for (const wire::RowChange* change : *changes) {
    into.push_back({.key = place(*change->key(), shelf), .value = bytes_of(change->value())});
    if (change->erase()) into.back().erase_through = place(*change->last(), shelf);
  }
}

void translate(const wire::Persist& persist, std::uint8_t& shelf, std::vector<DiskChange>& into) {
  const std::uint8_t stage = other_shelf(shelf);
  if (persist.restage()) into.push_back(clearing(stage));
  if (persist.staged() != nullptr) {
    for (const wire::Row* row : *persist.staged()) {
      if (row->key() == nullptr || !is_replicated(*row->key())) continue;
      into.push_back({.key = place(*row->key(), stage), .value = bytes_of(row->value())});
    }
  }
  if (persist.install()) {
    into.push_back(clearing(shelf));
    into.push_back({.key = second_shelf_mark});
    if (stage == first_shelf) into.back().erase_through = second_shelf_mark;
    shelf = stage;
  }
  translate(persist.changes(), shelf, into);
}

bool changes_replicated_rows(const wire::Persist& persist) {
  if (persist.install()) return true;
  return persist.changes() != nullptr &&
         std::any_of(persist.changes()->begin(), persist.changes()->end(),
                     [](const wire::RowChange* change) { return is_replicated(*change->key()); });
}

}  // namespace

Store::Store(const std::string& path, const StoreSettings& settings)
    : Store(make_segmented_disk(make_sqlite_disk(path), segments_of(path)), settings) {}

Store::Store(std::unique_ptr<Disk> disk, const StoreSettings& settings)
    : disk_(std::move(disk)), settings_(settings) {}

void Store::receive(const Envelope& envelope, Context& context) {
  const Payload& payload = envelope.payload;
  if (payload.is<msg::Start>()) {
    start(context);
  } else if (const auto tick = payload.as<msg::Tick>()) {
    on_alarm(static_cast<Alarm>(tick->serial), context);
  } else {
    enqueue(payload, context);
  }
}

void Store::start(Context& context) {
  shelf_ = first_shelf;
  auto opened = disk_->open();
  if (opened) {
    opened = disk_->read(Disk::live, second_shelf_mark, second_shelf_mark,
                         [this](const DiskKey& /*key*/, ByteView /*value*/) {
                           shelf_ = second_shelf;
                           return false;
                         });
  }
  if (opened) {
    begin_scrub(context);
  } else {
    context.exit(opened.error().message);
  }
}

void Store::enqueue(const Payload& payload, Context& context) {
  if (payload.is<msg::Persist>()) {
    invariant(is_sound_write<wire::Persist>(payload), "each erasure stays within one space");
  } else if (payload.is<msg::WriteRows>() || payload.is<msg::ReadRows>()) {
    if (waiting_.size() >= settings_.max_waiting) {
      context.reply(unavailable("{} requests already wait for this member's disk; try again later",
                                settings_.max_waiting));
      return;
    }
    if (payload.is<msg::WriteRows>() && !is_sound_write<wire::WriteRows>(payload)) {
      context.reply(bad_input("a write is malformed, or erases rows of more than one space"));
      return;
    }
  } else if (!payload.is<msg::ReadSpan>() && !payload.is<msg::CloseView>() &&
             !payload.is<msg::ReadBackup>() && !payload.is<msg::CloseBackup>()) {
    return;
  }
  waiting_.push_back({context.asker(), payload});
  if (!busy_) wake(Alarm::gather, {}, context);
}

void Store::wake(Alarm alarm, Duration delay, Context& context) {
  if (alarm == Alarm::gather || alarm == Alarm::commit) busy_ = true;
  context.after(delay, msg::Tick{.serial = raw(alarm)});
}

void Store::on_alarm(Alarm alarm, Context& context) {
  if (alarm == Alarm::gather) gather(context);
  if (alarm == Alarm::commit) commit(context);
  if (alarm == Alarm::tidy && disk_->untidy()) disk_->tidy();
  if (alarm == Alarm::expire) expire_backups(context);
  if (alarm == Alarm::scrub) scrub(context);
  if (alarm == Alarm::tidy) tidy_due_ = false;
  // In a step of its own, because answers leave only when this step ends.
  if (disk_->untidy() && !std::exchange(tidy_due_, true)) wake(Alarm::tidy, {}, context);
}

void Store::gather(Context& context) {
  for (Request& request : waiting_) {
    const bool persists = request.payload.is<msg::Persist>();
    const bool writes = persists || request.payload.is<msg::WriteRows>();
    if (writes && (!persists || root<wire::Persist>(request.payload).sync())) sync_ = true;
    (writes ? writes_ : reads_).push_back(std::move(request));
  }
  waiting_.clear();
  const Duration latency = writes_.empty() ? Duration{} : disk_->latency(sync_);
  if (latency > Duration{}) {
    wake(Alarm::commit, latency, context);
  } else {
    commit(context);
  }
}

void Store::commit(Context& context) {
  busy_ = false;
  if (!writes_.empty()) {
    const auto written = write_batch();
    if (written) {
      acknowledge(context);
    } else if (written.error().fault == Fault::unavailable) {
      stall(written.error(), context);
    } else {
      context.exit(written.error().message);
      return;
    }
  }
  for (const Request& request : std::exchange(reads_, {})) serve(request, context);
  if (!writes_.empty()) {
    wake(Alarm::gather, settings_.retry, context);
  } else if (!waiting_.empty()) {
    wake(Alarm::gather, {}, context);
  }
}

Result<> Store::write_batch() {
  std::vector<DiskChange> changes;
  std::uint8_t shelf = shelf_;
  for (const Request& request : writes_) {
    if (request.payload.is<msg::Persist>()) {
      translate(root<wire::Persist>(request.payload), shelf, changes);
    } else {
      translate(root<wire::WriteRows>(request.payload).changes(), shelf, changes);
    }
  }
  auto written = disk_->write(changes, sync_);
  if (written) shelf_ = shelf;
  return written;
}

void Store::acknowledge(Context& context) {
  if (trouble_) log::info("the disk takes writes again");
  const Request* latest = nullptr;
  for (const Request& request : writes_) {
    if (request.payload.is<msg::Persist>()) {
      latest = &request;
    } else {
      context.answer(request.asker, msg::Done{});
    }
  }
  if (latest != nullptr) {
    context.answer(latest->asker,
                   msg::Persisted{.serial = root<wire::Persist>(latest->payload).serial()});
  }
  writes_.clear();
  sync_ = false;
  trouble_.reset();
  rows_behind_ = false;
}

void Store::stall(const Error& error, Context& context) {
  if (!trouble_) log::error("{}", error.message);
  trouble_ = error;
  for (Request& request : std::exchange(writes_, {})) {
    if (request.payload.is<msg::Persist>()) {
      if (changes_replicated_rows(root<wire::Persist>(request.payload))) rows_behind_ = true;
      writes_.push_back(std::move(request));
    } else {
      context.answer(request.asker, error);
    }
  }
  if (writes_.empty()) return;
  context.answer(writes_.back().asker, msg::PersistStalled{.why = error.message});
}

void Store::serve(const Request& request, Context& context) {
  if (const auto close = request.payload.as<msg::CloseView>()) {
    close_view(close->view);
    return;
  }
  if (serve_backup(request, context)) return;
  const bool sound =
      dispatch<msg::ReadRows, msg::ReadSpan>(request.payload, [&](const auto& query) {
        const Payload answer = read(query);
        context.answer(request.asker, answer);
        // The replica ends on damage that it is told of. Other readers would go on.
        const auto refusal = answer.as<msg::Failure>();
        if (refusal && tells_of_damage(refusal->message)) context.exit(refusal->message);
      });
  if (!sound) context.answer(request.asker, bad_input("a read is malformed"));
}

Payload Store::read(const msg::ReadRows& query) {
  msg::Rows answer;
  std::uint64_t total_bytes = 0;
  for (const msg::Scan& scan : query.scans) {
    if (trouble_ && rows_behind_ && is_replicated(scan.from)) return *trouble_;
    msg::Scanned& scanned = answer.scans.emplace_back();
    std::uint64_t bytes = 0;
    const DiskKey first = place(scan.from, shelf_);
    DiskKey last = first;
    last.c = UINT64_MAX;
    const auto done = disk_->read(Disk::live, first, last, [&](const DiskKey& key, ByteView value) {
      scanned.rows.push_back({.key = key_of(key), .value = to_bytes(value)});
      bytes += value.size();
      total_bytes += value.size() + row_overhead_bytes;
      if (key.c >= scan.through) return false;
      scanned.stopped_early = bytes >= scan.max_bytes || total_bytes >= settings_.max_answer_bytes;
      return !scanned.stopped_early;
    });
    if (done) continue;
    if (!tells_of_damage(done.error().message)) log::error("{}", done.error().message);
    return done.error();
  }
  return answer;
}

msg::SpanRows Store::read(const msg::ReadSpan& query) {
  msg::SpanRows answer;
  const auto done = read_span(query, answer);
  if (done) return answer;
  return {.failure = done.error().message, .damaged = done.error().fault != Fault::unavailable};
}

Result<> Store::read_span(const msg::ReadSpan& query, msg::SpanRows& answer) {
  if (query.strict && trouble_ && !writes_.empty()) return *trouble_;
  if (query.open) {
    if (views_.size() >= settings_.max_views) {
      return unavailable("{} snapshots are already being sent", settings_.max_views);
    }
    if (auto opened = disk_->open_view(query.view); !opened) return opened;
    views_[query.view] = shelf_;
  }
  const auto view = views_.find(query.view);
  const std::uint8_t shelf = view == views_.end() ? shelf_ : view->second;
  DiskKey last;
  std::uint64_t bytes = 0;
  const Disk::Visitor visit = [&](const DiskKey& key, ByteView value) {
    answer.rows.push_back({.key = key_of(key), .value = to_bytes(value)});
    bytes += value.size() + row_overhead_bytes;
    answer.more = bytes >= query.max_bytes && key != last;
    if (answer.more) answer.rest = key_of(key_after(key));
    return !answer.more;
  };
  for (msg::KeySpan span{.first = query.first, .last = query.last};;) {
    last = place(span.last, shelf);
    auto done = disk_->read(query.view, place(span.first, shelf), last, visit);
    if (!done || answer.more) return done;
    if (++answer.whole > query.further.size() || bytes >= query.max_bytes) return done;
    span = query.further[answer.whole - 1];
  }
}

void Store::close_view(std::uint64_t view) {
  for (auto open = views_.begin(); open != views_.end();) {
    const bool closes = view == 0 || view == open->first;
    if (closes) {
      disk_->close_view(open->first);
      backups_.erase(open->first);
    }
    open = closes ? views_.erase(open) : std::next(open);
  }
}

}  // namespace mesh
