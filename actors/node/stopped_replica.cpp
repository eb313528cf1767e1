// Drives a store by hand, so that rows are read and written just as a replica would.
#include "node/stopped_replica.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <deque>

#include "consensus/journal.hpp"
#include "consensus/loader.hpp"
#include "schema/roster.hpp"
#include "store/store.hpp"

namespace mesh {
namespace {

/// Checked before a start, in a few milliseconds. The store's scrub reads the rest.
constexpr Amount checked_at_start{1024, 1U << 20U};
/// Small, so that the check ends close to its limit.
constexpr std::uint64_t checked_page_bytes = 32U << 10U;
constexpr std::uint64_t page_bytes = 512U << 10U;

msg::Key last_key_of(msg::Space space) {
  return {space, UINT64_MAX, UINT64_MAX, UINT64_MAX};
}

class StoppedStore {
 public:
  explicit StoppedStore(const std::string& path) : store_(path) {}

  Result<> open() {
    const auto answer = ask(msg::Start{});
    return answer ? Result<>{} : answer.error();
  }

  /// Runs the store until it has nothing more to do, which includes its housekeeping.
  Result<Payload> ask(const Payload& request) {
    std::optional<Payload> answer;
    for (std::deque<Payload> mail{request}; !mail.empty(); mail.pop_front()) {
      Context context(local(Role::store), {}, 0, {local(Role::replica)});
      store_.receive({.from = local(Role::replica), .payload = mail.front()}, context);
      for (const Effect& one : context.effects()) {
        if (const auto* sent = std::get_if<effect::Send>(&one)) answer = sent->envelope.payload;
        if (const auto* end = std::get_if<effect::Exit>(&one)) return failure("{}", end->failure);
        if (const auto* timer = std::get_if<effect::Timer>(&one)) mail.push_back(timer->payload);
      }
    }
    return answer.value_or(Payload{});
  }

  Result<> write(const msg::WriteRows& rows) {
    const auto answer = ask(rows);
    if (!answer) return answer.error();
    if (const auto refusal = answer->as<msg::Failure>()) return *refusal;
    if (!answer->is<msg::Done>()) broken("the store answers a write");
    return {};
  }

  Result<msg::SpanRows> read(const msg::ReadSpan& span) {
    const auto answer = ask(span);
    if (!answer) return answer.error();
    auto page = answer->as<msg::SpanRows>();
    if (!page) broken("the store answers a read");
    if (!page->failure.empty()) return failure("{}", page->failure);
    return std::move(*page);
  }

  /// The store checks each row that it reads.
  Result<> scan(const Amount& limit) {
    Amount checked;
    // The log comes first: it is what the member has promised its peers to keep.
    for (const auto& [first, last] : {std::pair{msg::Space::local, msg::Space::roster},
                                      std::pair{msg::Space::none, last_replicated}}) {
      msg::ReadSpan span{
          .first = {first, 0, 0, 0}, .last = last_key_of(last), .max_bytes = checked_page_bytes};
      while (!checked.reaches(limit)) {
        const auto page = read(span);
        if (!page) return page.error();
        checked.entries += page->rows.size();
        for (const msg::Row& row : page->rows) checked.bytes += row.value.size();
        if (!page->more) break;
        span.first = page->rest;
      }
    }
    return {};
  }

  /// `wall_ms` becomes the time of the last command.
  Result<RaftState> load_raft(std::uint64_t& wall_ms) {
    RaftRestorer restorer;
    Loader loader;
    loader.add(msg::Space::replica);
    loader.add(msg::Space::raft);
    const auto take = [&](const msg::Row& row) {
      const auto entry = row.key == raft_key::entry(row.key.c()) ? entry_in(row) : std::nullopt;
      if (entry && entry->wall_ms != 0) wall_ms = entry->wall_ms;
      return restorer.take(row);
    };
    while (!loader.done()) {
      const auto page = read(loader.next_read(page_bytes));
      if (!page) return page.error();
      if (const auto taken = loader.take(*page, take); !taken) return taken.error();
    }
    auto state = restorer.finish();
    if (!state) return failure("the database is damaged: its log and its state disagree");
    return std::move(*state);
  }

 private:
  static constexpr auto last_replicated = static_cast<msg::Space>(raw(msg::Space::local) - 1);

  Store store_;
};

bool is_missing(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 ? status.st_size == 0 : errno == ENOENT;
}

}  // namespace

Result<> check_database(const std::string& path, bool must_exist) {
  if (must_exist && is_missing(path)) return failure("{} is damaged: it is missing or empty", path);
  StoppedStore store(path);
  if (auto opened = store.open(); !opened) return opened;
  return store.scan(checked_at_start);
}

Result<bool> holds_services(const std::string& path) {
  if (is_missing(path)) return false;
  StoppedStore store(path);
  if (const auto opened = store.open(); !opened) return opened.error();
  const auto page = store.read({.first = {msg::Space::services, 0, 0, 0},
                                .last = last_key_of(msg::Space::services),
                                .max_bytes = page_bytes});
  if (!page) return page.error();
  return !page->rows.empty();
}

Result<LogEnd> find_log_end(const std::string& path) {
  if (is_missing(path)) return LogEnd{};
  StoppedStore store(path);
  if (const auto opened = store.open(); !opened) return opened.error();
  if (const auto sound = store.scan({UINT64_MAX, UINT64_MAX}); !sound) return sound.error();
  std::uint64_t wall_ms = 0;
  const auto state = store.load_raft(wall_ms);
  if (!state) return state.error();
  return LogEnd{state->log.last(), state->log.term(state->log.last()), wall_ms};
}

Result<> seat_alone(const std::string& path, const msg::MemberRecord& survivor,
                    std::uint64_t wall_ms) {
  StoppedStore store(path);
  if (auto opened = store.open(); !opened) return opened;
  const auto state = store.load_raft(wall_ms);
  if (!state) return state.error();
  const Index last = state->log.last();
  const Term term = next(std::max(state->ballot.term, state->log.term(last)));
  const Entry seats{
      .term = term, .type = EntryType::seats, .command = Seats{.voters = {survivor.id}}};
  const Entry removals{.term = term,
                       .wall_ms = wall_ms,
                       .command = msg::RecoverFleet{.survivor = survivor.id, .record = {survivor}}};

  msg::WriteRows write;
  const auto put = [&](const msg::Key& key, const Payload& value) {
    write.changes.push_back({.key = key, .value = value.copy()});
  };
  put(raft_key::ballot(), msg::RaftBallot{.term = term, .vote = survivor.id});
  put(raft_key::entry(last + 1), to_wire(seats));
  put(raft_key::entry(last + 2), to_wire(removals));
  // The roster's copy of the records may be ahead of this log, and would outrank what follows.
  write.changes.push_back({.erase = true,
                           .key = {msg::Space::roster, 0, 0, 0},
                           .last = last_key_of(msg::Space::roster)});
  return store.write(write);
}

Result<> make_database(const std::string& path, const RowSource& next_rows) {
  StoppedStore store(path);
  if (auto opened = store.open(); !opened) return opened;
  while (true) {
    auto rows = next_rows();
    if (!rows) return rows.error();
    if (rows->empty()) return {};
    msg::WriteRows write;
    for (msg::Row& row : *rows) {
      const auto applied =
          row.key == raft_key::applied() ? decode<msg::RaftApplied>(row.value) : std::nullopt;
      if (applied) {
        const Payload base = msg::RaftBase{.index = applied->index, .term = applied->term};
        write.changes.push_back({.key = raft_key::base(), .value = base.copy()});
      }
      write.changes.push_back({.key = row.key, .value = std::move(row.value)});
    }
    if (auto written = store.write(write); !written) return written;
  }
}

}  // namespace mesh
