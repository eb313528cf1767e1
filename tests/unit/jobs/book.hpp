// A job book and its blob book, with their rows in a map and the real reader over them.
#pragma once

#include <algorithm>
#include <deque>
#include <tuple>

#include "fleet/register.hpp"
#include "jobs/job_book.hpp"
#include "jobs/reader.hpp"
#include "jobs/runs.hpp"
#include "jobs/usage_book.hpp"
#include "support/stage.hpp"

namespace mesh::book_test {

using msg::JobState;

constexpr JobId job{1};
constexpr MemberId ada{1};
constexpr MemberId bob{2};

inline msg::JobSpec spec_of(std::uint64_t items) {
  return {.segments = {{1, 1, items}}, .command = {"true"}};
}

/// Each item's value is its position times ten, plus the attempt.
inline msg::Run run_of(const Range& range, const std::vector<std::uint64_t>& failed = {},
                       std::uint32_t attempt = 1) {
  msg::Run run{.range = range, .attempt = attempt};
  for (auto item = range.first(); item < range.end(); ++item) {
    run.values.push_back(static_cast<std::int64_t>(item * 10 + attempt));
  }
  for (const auto item : failed)
    run.notes.push_back({.position = item, .failed = true, .why = "no"});
  return run;
}

class Book final : public Actor {
 public:
  explicit Book(const msg::JobSpec& spec, BlobBookSettings settings = {},
                const DormancySettings& dormancy = {})
      : blobs(settings), book_(blobs, policy, &usage_, dormancy) {
    apply(msg::SubmitJob{.spec = encode(spec).copy()});
  }

  void receive(const Envelope& mail, Context& context) override {
    recall_for(mail.payload);
    if (book_.handle(mail.payload, context.asker(), leading, context)) return;
    if (blobs.handle(mail.payload, context.asker(), true, context)) return;
    if (usage_.handle(mail.payload, context.asker(), true, context)) return;
    std::vector<msg::RowChange> changes;
    Applying applying{
        .context = context, .index = 1, .wall_ms = context.wall_ms(), .changes = changes};
    auto answer = book_.apply(mail.payload, applying);
    if (!answer) answer = policy.apply(mail.payload, applying);
    answer_ = answer ? *answer : blobs.apply(mail.payload, applying).value();
    for (const auto& change : changes) {
      if (change.erase) {
        rows_.erase(rows_.lower_bound(order(change.key)), rows_.upper_bound(order(change.last)));
      } else {
        rows_[order(change.key)] = {.key = change.key, .value = change.value};
      }
    }
  }

  Payload apply(const Payload& command) {
    stage.give(command);
    return answer_;
  }

  void report(MemberId member, const msg::Run& run) {
    apply(msg::Report{.member = member,
                      .session = 1,
                      .serial = ++serials_[member],
                      .leases = {{.job = job, .runs = {pack(run)}}}});
  }

  void restart() {
    restart_without_blobs();
    fill(SIZE_MAX);
  }

  /// The blob book gets its rows from `fill`, as they are now, and what it recalls.
  void restart_without_blobs() {
    for (Machine* machine : std::initializer_list<Machine*>{&book_, &policy, &blobs, &usage_}) {
      machine->clear();
      for (const msg::Space space : machine->restores_from()) {
        for (const auto& [key, row] : rows_) {
          if (row.key.space() == space) REQUIRE(machine->restore(row));
        }
      }
    }
    read(book_, book_.also_restores());
    Context context({}, {}, 0);
    book_.restored(context);
    unfilled_.clear();
    for (const msg::Space space : blobs.fills_from()) {
      for (const auto& [key, row] : rows_) {
        if (row.key.space() == space) unfilled_.push_back(row);
      }
    }
  }

  void fill(std::size_t rows) {
    for (; rows > 0 && !unfilled_.empty(); --rows) {
      REQUIRE(blobs.restore(unfilled_.front()));
      unfilled_.pop_front();
    }
    if (unfilled_.empty() && !blobs.is_whole()) REQUIRE(blobs.filled());
  }

  msg::JobView view() { return book_.jobs().at(job).view(true, test::Stage::start_wall_ms); }
  msg::JobChore chore() const { return book_.jobs().at(job).chore(); }
  const std::map<JobId, Job>& jobs() const { return book_.jobs(); }
  bool has_job() const { return book_.jobs().contains(job); }
  JobBook& job_book() { return book_; }
  std::size_t rows() const { return rows_.size(); }
  std::ptrdiff_t rows_in(msg::Space space) const {
    return std::ranges::count_if(rows_, [&](auto& row) { return row.second.key.space() == space; });
  }
  bool has_rows_of(const Book& other) const { return rows_ == other.rows_; }

  /// The store that it reads from gives one row for each scan.
  msg::Results page(const RangeSet& wanted, bool only_failed = false) {
    stage.give(
        msg::ResultsQuery{.job = job, .wanted = wanted.ranges(), .only_failed = only_failed});
    if (const auto empty = stage.maybe<msg::Results>()) return empty->message;
    Reader reader;
    test::Stage reading(reader, local(Role::reader));
    reading.give(stage.take<msg::ReadResults>().message);
    const auto read = reading.take<msg::ReadRows>();
    msg::Rows found;
    for (const auto& scan : read->scans) {
      msg::Scanned& scanned = found.scans.emplace_back();
      const auto row = rows_.lower_bound(order(scan.from));
      if (row == rows_.end() || row->second.key.space() != scan.from.space() ||
          row->second.key.b() != scan.from.b()) {
        continue;
      }
      scanned = {.rows = {row->second}, .stopped_early = row->second.key.c() < scan.through};
    }
    reading.give(found, {}, read.tag);
    return reading.take<msg::Results>().message;
  }

  /// What the reader answers, from a store that gives all the rows that it is asked for.
  Payload inputs(std::uint64_t position) {
    stage.give(msg::InputsQuery{.job = job, .position = position});
    if (const auto refusal = stage.maybe<msg::Failure>()) return refusal->message;
    Reader reader;
    test::Stage reading(reader, local(Role::reader));
    reading.give(stage.take<msg::InputsQuery>().message);
    const auto read = reading.take<msg::ReadRows>();
    const msg::Key from = read->scans.at(0).from;
    const msg::Key last{from.space(), from.a(), from.b(), read->scans.at(0).through};
    msg::Scanned scanned;
    for (auto row = rows_.lower_bound(order(from)); row != rows_.upper_bound(order(last)); ++row) {
      scanned.rows.push_back(row->second);
    }
    reading.give(msg::Rows{.scans = {scanned}}, {}, read.tag);
    return reading.outbox.back().payload;
  }

  std::vector<std::int64_t> values() {
    std::vector<std::int64_t> all;
    RangeSet wanted{Range{0, view().items}};
    for (bool more = true; more;) {
      const msg::Results results = page(wanted);
      for (const auto& run : results.runs)
        all.insert(all.end(), run.values.begin(), run.values.end());
      wanted.erase(RangeSet{results.covered});
      more = results.more;
    }
    return all;
  }

  bool leading = true;
  bool is_disk_stalled = false;
  int recalls = 0;
  std::size_t recalled_blob_rows = 0;
  BlobBook blobs;
  PolicyBook policy{blobs};
  test::Stage stage{*this, remote(ada, Role::replica)};

 private:
  using Order = std::tuple<msg::Space, std::uint64_t, std::uint64_t, std::uint64_t>;
  static Order order(const msg::Key& key) { return {key.space(), key.a(), key.b(), key.c()}; }

  std::size_t read(Machine& machine, const std::vector<msg::KeySpan>& spans) {
    std::size_t rows = 0;
    for (const msg::KeySpan& span : spans) {
      const auto end = rows_.upper_bound(order(span.last));
      for (auto row = rows_.lower_bound(order(span.first)); row != end; ++row, ++rows) {
        REQUIRE(machine.restore(row->second));
      }
    }
    return rows;
  }

  /// As a replica does.
  void recall_for(const Payload& message) {
    while (!blobs.is_whole()) {
      const bool has_job_names = book_.prepare(message);
      if (blobs.prepare(message) && has_job_names) return;
      const auto blob_spans = blobs.begin_recall(0);
      const auto job_spans = book_.begin_recall(1);
      if (blob_spans.empty() && job_spans.empty()) fill(SIZE_MAX);
      recalled_blob_rows += read(blobs, blob_spans);
      read(book_, job_spans);
      REQUIRE(blobs.end_recall());
      REQUIRE(book_.end_recall());
    }
    const bool was_ready = book_.prepare(message);
    read(book_, book_.begin_recall(is_disk_stalled ? 0 : 1));
    REQUIRE(book_.end_recall());
    if (was_ready) return;
    ++recalls;
    REQUIRE(book_.prepare(message));
  }

  Register members_;
  UsageBook usage_{members_};
  JobBook book_;
  Payload answer_;
  std::map<Order, msg::Row> rows_;
  std::deque<msg::Row> unfilled_;
  std::map<MemberId, std::uint64_t> serials_;
};

}  // namespace mesh::book_test
