// The blob book's names, beside the rows from which they are rebuilt.
#include "blobs/blob_book.hpp"

#include <doctest/doctest.h>

#include <tuple>

#include "base/sha256.hpp"

namespace mesh::test::blob_book_test {

Namer job(std::uint64_t id) {
  return {msg::NamerSort::job, id};
}

struct Named {
  /// Returns how many rows it was rebuilt from.
  std::size_t restart(msg::Space lost = msg::Space::none) {
    const auto place = [](const msg::Key& key) {
      return std::tuple{key.space(), key.a(), key.b(), key.c()};
    };
    std::map<decltype(place({})), msg::Row> rows;
    for (const msg::RowChange& change : changes) {
      if (change.erase) {
        rows.erase(rows.lower_bound(place(change.key)), rows.upper_bound(place(change.last)));
      } else {
        rows[place(change.key)] = {.key = change.key, .value = change.value};
      }
    }
    book.clear();
    for (const auto& [key, row] : rows) {
      if (row.key.space() != lost) REQUIRE(book.restore(row));
    }
    CHECK(static_cast<bool>(book.filled()) == (lost == msg::Space::none));
    return rows.size();
  }

  std::set<Namer> namers() const {
    const BlobBook::Entry* entry = book.find(hash);
    return entry == nullptr ? std::set<Namer>{} : entry->namers;
  }

  std::string hash = sha256(as_bytes("program"));
  BlobBook book;
  Context context{{}, {}, 0};
  std::vector<msg::RowChange> changes;
  Applying applying{.context = context, .changes = changes};
};

TEST_CASE_FIXTURE(Named, "a blob that many jobs name has few rows, which go with its names") {
  std::set<Namer> expected;
  for (std::uint64_t id = 1; id <= 200; ++id) {
    book.name(job(id), {.hash = hash, .upkeep = msg::Upkeep::voters}, applying);
    expected.insert(job(id));
  }
  CHECK(restart() == 2 + 4);
  CHECK((namers() == expected));

  for (std::uint64_t id = 60; id <= 130; ++id) {
    book.name_only(job(id), {}, applying);
    expected.erase(job(id));
  }
  CHECK(restart() == 2 + 3);
  CHECK((namers() == expected));

  for (const Namer& namer : expected) book.release(namer, hash, applying);
  CHECK(restart() == 0);
}

TEST_CASE_FIXTURE(Named, "names that share a row keep their own upkeep and items") {
  const RangeSet items{std::vector<msg::Range>{{3, 9}}};
  const Namer service{msg::NamerSort::service, 2};
  book.name(job(1), {.hash = hash, .items = items}, applying);
  book.name(job(2), {.hash = hash, .upkeep = msg::Upkeep::voters}, applying);
  book.name(job(3), {.hash = hash, .items = items}, applying);
  book.name(service, {.hash = hash}, applying);
  CHECK(book.take_items(job(3), hash, applying).count() == 6);
  restart();
  CHECK((namers() == std::set{job(1), job(2), job(3), service}));
  CHECK(book.tally(job(1)).degraded == 1);
  CHECK(book.tally(job(2)).degraded == 0);
  CHECK(book.take_items(job(1), hash, applying).count() == 6);
  CHECK(book.take_items(job(2), hash, applying).empty());
  CHECK(book.take_items(job(3), hash, applying).empty());
}

TEST_CASE_FIXTURE(Named, "a book that lacks any sort of its rows says that it is damaged") {
  book.name(job(1), {.hash = hash}, applying);
  using msg::Space;
  for (const Space lost : {Space::blob_count, Space::blobs, Space::blob_names}) restart(lost);
}

}  // namespace mesh::test::blob_book_test
