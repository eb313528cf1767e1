// Item numbers, item lists, and placeholders in a command's arguments.
#include "base/files.hpp"
#include "bench.hpp"
#include "exec/numbering.hpp"
#include "exec/placeholders.hpp"

namespace mesh::test {
namespace {

using Words = std::vector<std::string>;

TEST_CASE("positions and numbers map to each other across segments") {
  const Numbering numbering({{1, 2, 3}, {10, 1, 2}, {100, 7, 1'000'000'000'000}});
  CHECK(numbering.count() == 1'000'000'000'005);
  CHECK(numbering.number_at(2) == 5);
  CHECK(numbering.number_at(3) == 10);
  CHECK(numbering.number_at(1'000'005) == 7'000'100);
  CHECK((numbering.from(1) == msg::Segment{3, 2, 2}));
  CHECK((numbering.positions_of({3, 11}) == Range{1, 4}));
  CHECK((numbering.positions_of({0, item_limit}) == Range{0, numbering.count()}));
  CHECK(is_empty(numbering.positions_of({6, 10})));
  CHECK(is_empty(numbering.positions_of({101, 107})));
}

TEST_CASE("segments that overlap, stand still or pass the limit are not sound") {
  CHECK(Numbering::sound({}));
  CHECK(Numbering::sound({{0, 1, item_limit}}));
  CHECK(Numbering::sound({{1, 2, 3}, {6, 1, 1}}));
  CHECK(!Numbering::sound({{1, 2, 3}, {5, 1, 1}}));
  CHECK(!Numbering::sound({{1, 0, 3}}));
  CHECK(!Numbering::sound({{1, 1, 0}}));
  CHECK(!Numbering::sound({{1, 1, item_limit}}));
  CHECK(!Numbering::sound({{0, item_limit, 3}}));
}

ReadBlob reader_of(const std::string& blob) {
  return [&blob](std::uint64_t offset, std::size_t size) -> Result<Bytes> {
    return offset > blob.size() ? Bytes{} : to_bytes(as_bytes(blob.substr(offset, size)));
  };
}

TEST_CASE("a list gives back every item, held whole or read in parts") {
  for (const std::size_t count : {0, 1, 4096, 9000}) {
    std::vector<Cells> items;
    items.reserve(count);
    for (std::size_t index = 0; index < count; ++index) {
      items.emplace_back(index % 3 + 1, std::string(index % 50, '\0') + std::to_string(index));
    }
    const Scratch folder;
    const std::string blob = *read_file(write_list(folder, items), SIZE_MAX);
    const auto list = ItemList::open(as_bytes(blob));
    REQUIRE(list);
    CHECK(list->count() == count);
    std::size_t right = 0;
    for (std::size_t at = 0; at < count; ++at) {
      if (*list->at(at) == items[at] && *read_item(reader_of(blob), at) == items[at]) ++right;
    }
    CHECK(right == count);
    CHECK(!list->at(count));
    CHECK(!read_item(reader_of(blob), count));
  }
}

TEST_CASE("a list that is cut short is refused, and one with a wrong byte stays in bounds") {
  const Scratch folder;
  const std::string blob = *read_file(write_list(folder, {{"a", "bb"}, {"c"}}), SIZE_MAX);
  for (std::size_t at = 0; at < blob.size(); ++at) {
    CHECK(!ItemList::open(as_bytes(blob).first(at)));
    std::string damaged = blob;
    damaged[at] = '\xff';
    const auto cells = read_item(reader_of(damaged), 0);
    CHECK((!cells || cells->size() == 2));
  }
}

TEST_CASE("an item over the limit is refused") {
  ItemListWriter writer(-1);
  const auto added = writer.add_line(std::string(max_item_bytes, 'x'));
  REQUIRE(!added);
  CHECK(mentions(added.error().message, "1MiB"));
}

Words expand(const Words& command, const Cells& cells, const Words& columns = {}) {
  return CommandTemplate({.columns = columns, .command = command}).argv({12, cells});
}

TEST_CASE("placeholders have GNU parallel's meanings") {
  const Words all{"{}", "{#}", "{.}", "{/}", "{//}", "{/.}"};
  CHECK((expand(all, {"a/b.tar.gz"}) ==
         Words{"a/b.tar.gz", "12", "a/b.tar", "b.tar.gz", "a", "b.tar"}));
  CHECK((expand(all, {"a.d/b"}) == Words{"a.d/b", "12", "a.d/b", "b", "a.d", "b"}));
  CHECK((expand(all, {"/b"}) == Words{"/b", "12", "/b", "b", "/", "b"}));
  CHECK((expand(all, {}) == Words{"12", "12", "12", "12", ".", "12"}));
}

TEST_CASE("other braces stay, a value is not expanded again, and nothing is appended") {
  CHECK((expand({"{a,b}", "{{}}", "x{}y{#}", "{", ""}, {"{#}"}) ==
         Words{"{a,b}", "{{#}}", "x{#}y12", "{", ""}));
  CHECK((expand({"true"}, {"x"}) == Words{"true"}));
}

TEST_CASE("a column is its cell, and the whole row is a CSV line") {
  CHECK((expand({"{name}", "{Size}", "{}"}, {"a,\"b\"", "007"}, {" Name ", "Size"}) ==
         Words{"a,\"b\"", "007", "\"a,\"\"b\"\"\",007"}));
  CHECK((expand({"{}"}, {"a,b"}, {"only"}) == Words{"a,b"}));
}

TEST_CASE("a word in braces that is no column is listed for a warning") {
  const CommandTemplate command(
      {.columns = {"column"},
       .command = {"{colum}", "{colum}{column}", "{a,b}", "${HOME}", "{3}"}});
  CHECK((command.unknown_columns() == Words{"colum"}));
  CHECK(CommandTemplate({.command = {"{colum}"}}).unknown_columns().empty());
}

}  // namespace
}  // namespace mesh::test
