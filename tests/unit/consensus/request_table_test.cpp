// The table of answered requests, beside the rows from which it is rebuilt.
#include "consensus/request_table.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>

namespace mesh::test::request_table_test {

constexpr std::uint64_t pack = RequestTable::full_pack.entries;

/// In no order.
std::uint64_t id_of(std::uint64_t number) {
  return number * 0x9E3779B97F4A7C15U;
}

/// The requests are numbered from 1.
struct Answered {
  Payload answer_of(std::uint64_t number) const {
    return {static_cast<Kind>(number),
            Bytes(least_bytes + number % 4, static_cast<std::uint8_t>(number))};
  }

  void add(std::uint64_t count) {
    Context context({}, {}, 0);
    for (; count > 0; --count) {
      changes.clear();
      Applying applying{.context = context, .index = ++last, .changes = changes};
      table.record(id_of(last), answer_of(last), applying);
      for (const msg::RowChange& change : changes) write(change);
    }
  }

  void write(const msg::RowChange& change) {
    const auto place = [](const msg::Key& key) { return std::array{key.a(), key.b(), key.c()}; };
    if (change.erase) {
      rows.erase(rows.lower_bound(place(change.key)), rows.upper_bound(place(change.last)));
    } else {
      rows[place(change.key)] = {.key = change.key, .value = change.value};
    }
  }

  void restart() {
    table = {};
    for (const auto& [place, row] : rows) REQUIRE(table.restore(row));
  }

  /// How many of the latest it has the right answers to. It must have no other.
  std::uint64_t remembered() const {
    std::uint64_t known = 0;
    std::uint64_t wrong = 0;
    for (std::uint64_t number = last; number > 0; --number) {
      const auto answer = table.answer_to(id_of(number));
      if (!answer) continue;
      const Payload right = answer_of(number);
      const bool in_turn = number == last - known++;
      if (!in_turn || answer->kind() != right.kind() || answer->copy() != right.copy()) ++wrong;
    }
    CHECK(wrong == 0);
    CHECK_FALSE(table.answer_to(id_of(last + 1)));
    return known;
  }

  std::size_t least_bytes = 0;
  std::uint64_t last = 0;
  RequestTable table;
  std::vector<msg::RowChange> changes;
  std::map<std::array<std::uint64_t, 3>, msg::Row> rows;
};

TEST_CASE_FIXTURE(Answered, "answers are packed into few rows, and come back from them") {
  add(pack - 1);
  CHECK(rows.size() == pack - 1);
  add(1);
  CHECK(rows.size() == 1);
  add(pack + 7);
  CHECK(rows.size() == 2 + 7);
  CHECK(remembered() == last);
  restart();
  CHECK(remembered() == last);
}

TEST_CASE_FIXTURE(Answered, "a pack of answers is forgotten only when the rest reach the limit") {
  add(RequestTable::limit.entries + pack - 1);
  CHECK(remembered() == last);
  add(1);
  CHECK(remembered() == RequestTable::limit.entries);
  CHECK(rows.size() == RequestTable::limit.entries / pack);
  add(1);
  CHECK(changes.size() == 1);
}

TEST_CASE_FIXTURE(Answered, "large answers are bounded by their bytes") {
  least_bytes = 1000;
  add(6000);
  const std::uint64_t known = remembered();
  CHECK(known * (least_bytes + 3) >= RequestTable::limit.bytes);
  CHECK(known * least_bytes <= RequestTable::limit.bytes + 3 * RequestTable::full_pack.bytes);
  for (const auto& [place, row] : rows) CHECK(row.value.size() < 2 * RequestTable::full_pack.bytes);

  least_bytes = RequestTable::limit.bytes;
  add(1);
  CHECK(rows.size() == 1);
  CHECK(table.answer_to(id_of(last)));
}

TEST_CASE("a table that is rebuilt packs and forgets as one that never stopped") {
  Answered steady{.least_bytes = 900};
  Answered restarted{.least_bytes = 900};
  for (int round = 0; round < 5; ++round) {
    steady.add(1234);
    restarted.add(1234);
    restarted.restart();
  }
  CHECK(restarted.remembered() == steady.remembered());
  CHECK(steady.remembered() < steady.last);
  CHECK((restarted.rows == steady.rows));
}

TEST_CASE_FIXTURE(Answered, "a pack whose parts disagree is refused") {
  add(pack);
  msg::Row row = rows.begin()->second;
  msg::AnswerPack stored = decode<msg::AnswerPack>(row.value).value();
  SUBCASE("its requests are out of order") {
    std::swap(stored.requests.front(), stored.requests.back());
  }
  SUBCASE("a kind is missing") {
    stored.kinds.pop_back();
  }
  SUBCASE("an answer ends too late") {
    stored.ends.front() = UINT32_MAX;
  }
  SUBCASE("its bytes are cut short") {
    stored.bodies.pop_back();
  }
  SUBCASE("it is empty") {
    stored = {};
  }
  row.value = encode(stored).copy();
  CHECK_FALSE(RequestTable{}.restore(row));
}

}  // namespace mesh::test::request_table_test
