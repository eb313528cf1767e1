// A gang's output and signals in the replicated state.
#include "gangs/stream_book.hpp"

#include <tuple>

#include "gangs/stream_settings.hpp"
#include "support/stage.hpp"

namespace mesh::stream_book_test {

constexpr JobId job{1};
constexpr Address desk = local(Role::desk);

/// A gang of two ranks in its first launch, with the rows in a map.
struct Kept : Actor {
  Kept() {
    const msg::JobSpec spec{.segments = {{0, 1, 2}}, .command = {"x"}, .ranks = 2};
    REQUIRE(apply(msg::SubmitJob{.spec = encode(spec).copy()}).is<msg::Submitted>());
    change();
  }

  void receive(const Envelope& mail, Context& context) override {
    if (book.handle(mail.payload, context.asker(), true, context)) return;
    std::vector<msg::RowChange> changes;
    Applying applying{.context = context, .index = ++index, .changes = changes};
    if (const auto next = mail.payload.as<msg::ChangeGang>()) book.on_change(*next, applying);
    answer = book.apply(mail.payload, applying);
    if (!answer) answer = jobs.apply(mail.payload, applying);
    for (msg::RowChange& one : changes) {
      if (one.erase) {
        rows.erase(rows.lower_bound(order(one.key)), rows.upper_bound(order(one.last)));
      } else {
        rows[order(one.key)] = {.key = one.key, .value = std::move(one.value)};
      }
    }
  }

  Payload apply(const Payload& command) {
    stage.give(command);
    return answer.value();
  }
  void change() { stage.give(msg::ChangeGang{.record = {record}}); }
  void print(std::uint32_t rank, std::uint64_t offset, std::string_view text) {
    append.pieces = {{.rank = rank,
                      .launch = record.launch,
                      .offset = offset,
                      .bytes = to_bytes(as_bytes(text))}};
    apply(append);
  }
  void restart() {
    book.clear();
    for (const auto& [key, row] : rows) {
      if (row.key.space() == book.space()) REQUIRE(book.restore(row));
    }
  }

  void ask(std::uint64_t from) {
    stage.give(msg::GangOutputQuery{.job = job, .from = from, .wait_ms = 1000}, desk);
  }
  /// The store gives one row at a time.
  std::optional<msg::GangOutput> page() {
    if (const auto read = stage.maybe<msg::ReadRows>()) {
      const msg::Row& row = rows.lower_bound(order(read->message.scans.at(0).from))->second;
      stage.give(msg::Rows{.scans = {{.rows = {row}}}}, local(Role::store), read->tag);
    }
    const auto sent = stage.maybe<msg::GangOutput>();
    return sent ? std::optional{sent->message} : std::nullopt;
  }
  /// Reads on from `position`, and leaves a question waiting.
  std::string read() {
    std::string text;
    ask(position);
    while (const auto one = page()) {
      for (const msg::OutputPiece& piece : one->rows.at(0).pieces) {
        text += piece.event + std::string{as_text(piece.bytes)};
      }
      ask(position = one->next);
    }
    return text;
  }

  using Order = std::tuple<msg::Space, std::uint64_t, std::uint64_t, std::uint64_t>;
  static Order order(const msg::Key& key) { return {key.space(), key.a(), key.b(), key.c()}; }

  BlobBook blobs;
  PolicyBook policy{blobs};
  JobBook jobs{blobs, policy};
  StreamBook book{jobs};
  msg::GangRecord record{.job = job, .launch = 1, .running = true, .last_id = 2, .ranks = {{}, {}}};
  msg::AppendOutput append{.job = job};
  std::map<Order, msg::Row> rows;
  std::uint64_t index = 0;
  std::uint64_t position = 0;
  std::optional<Payload> answer;
  test::Stage stage{*this, remote(MemberId{1}, Role::replica)};
};

TEST_CASE_FIXTURE(Kept, "what a rank prints again is dropped, also after a restart of the book") {
  print(0, 0, "a\nb\n");
  print(1, 0, "x\n");
  restart();
  print(0, 0, "a\n");
  print(0, 2, "b\nc\n");
  CHECK(read() == "a\nb\nx\nc\n");
}

TEST_CASE_FIXTURE(Kept, "events stand in their place, once, and a new launch prints anew") {
  print(0, 0, "a\n");
  record.events = {{.serial = 1, .text = "[lost]"}};
  change();
  record.events.push_back({.serial = 2, .text = "[again]"});
  record.launch = 2;
  change();
  print(0, 0, "a\n");
  CHECK(read() == "a\n[lost][again]a\n");
}

TEST_CASE_FIXTURE(Kept, "an event of the gang's actor stands among the output") {
  append.pieces = {{.launch = 1, .event = "cut;"}};
  apply(append);
  print(0, 0, "a\n");
  CHECK(read() == "cut;a\n");
}

TEST_CASE_FIXTURE(Kept, "a question waits for news, or until its time is up") {
  read();
  print(1, 0, "news\n");
  position = page().value().next;
  ask(position);
  CHECK_FALSE(page());
  stage.pass(1s);
  CHECK(page().value().rows.empty());
}

TEST_CASE_FIXTURE(Kept, "a cancelled gang's output is over only when its actor has gone") {
  read();
  apply(msg::CancelJob{.job = job});
  CHECK_FALSE(page());
  print(0, 0, "last words\n");
  const msg::GangOutput words = page().value();
  CHECK_FALSE(words.over);
  ask(words.next);
  CHECK(stage.watched.back() == local(Role::gang, 1));
  stage.give(msg::Exited{.role = Role::gang, .key = 1});
  CHECK(page().value().over);

  apply(msg::ForgetJob{.job = job});
  for (const auto& [key, row] : rows) {
    CHECK(row.key.space() != msg::Space::gang_output);
    CHECK(row.key.space() != book.space());
  }
}

TEST_CASE_FIXTURE(Kept, "the oldest output is dropped, but not while its follower wants it") {
  const std::string line(stream_settings.max_line_bytes, 'x');
  std::uint64_t printed = 0;
  const auto oldest_after = [&](std::uint64_t bytes) {
    for (const auto end = printed + bytes; printed < end; printed += line.size()) {
      print(0, printed, line);
    }
    ask(0);
    return page().value().rows.at(0).first;
  };
  CHECK(oldest_after(stream_settings.kept_bytes + 4 * line.size()) == 0);
  append.read = 2 * line.size();
  const std::uint64_t unread = oldest_after(1);
  CHECK(unread > 0);
  CHECK(unread <= append.read);
  append.abandoned = true;
  const std::uint64_t oldest = oldest_after(1);
  CHECK(printed - oldest <= stream_settings.kept_bytes + line.size());
  CHECK(printed - oldest >= stream_settings.kept_bytes - line.size());
}

TEST_CASE_FIXTURE(Kept, "a signal is for the ranks that run, and is refused when none does") {
  CHECK(apply(msg::SignalGang{.job = job, .signal = 10}).is<msg::Done>());
  const auto news = stage.take<msg::StreamsState>();
  CHECK(news.to == local(Role::gang, 1));
  CHECK(news->signals.at(0).last_incarnation() == 2);
  CHECK(apply(msg::SignalGang{.job = job, .signal = 999}).is<msg::Failure>());
  apply(msg::CancelJob{.job = job});
  CHECK(apply(msg::SignalGang{.job = job, .signal = 10}).is<msg::Failure>());
}

}  // namespace mesh::stream_book_test
