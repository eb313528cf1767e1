// Parts of inputs, and a worker that waits for one.
#include "bench.hpp"
#include "exec/input_part.hpp"
#include "schema/feeding.hpp"
#include "schema/inputs.hpp"

namespace mesh::test::open_items_test {

Result<std::optional<std::string>> item_in_pieces(const Bytes& part, std::uint64_t index) {
  const auto read = [&](std::uint64_t offset, std::size_t length) -> Result<Bytes> {
    const ByteView rest = ByteView{part}.subspan(std::min<std::uint64_t>(offset, part.size()));
    return to_bytes(rest.first(std::min(length, rest.size())));
  };
  return read_part_item(read, index, 100);
}

TEST_CASE("a part gives back any bytes, whole or in pieces, within the size that was foreseen") {
  const std::string large(2 * max_item_bytes, 'x');
  const std::vector<std::string_view> items{"", {"a\0b", 3}, large, "z"};
  const Bytes part = *encode_part("common", items);
  CHECK(part.size() <= part_bytes_for(4, 6 + 3 + large.size() + 1));
  const auto view = PartView::open(part);
  REQUIRE(view);
  CHECK(view->count() == 4);
  CHECK((view->shared() == "common"));
  for (std::size_t at = 0; at < items.size(); ++at) {
    CHECK((view->item(at) == items[at]));
    CHECK((*item_in_pieces(part, at) == (at == 2 ? std::nullopt : std::optional{items[at]})));
  }
  CHECK(!view->item(4));
  CHECK(!item_in_pieces(part, 4));
}

TEST_CASE("a damaged part is refused, or gives only bytes of its own") {
  const std::vector<std::string_view> items{"one", "two"};
  const Bytes sound = *encode_part("common", items);
  std::size_t refused = 0;
  for (std::size_t at = 0; at < sound.size(); ++at) {
    Bytes part = sound;
    part[at] ^= 0xffU;
    const auto view = PartView::open(part);
    const auto item = view ? view->item(1) : std::nullopt;
    refused += item ? 0 : 1;
    if (item) CHECK(item->data() + item->size() <= as_text(part).data() + part.size());
    if (const auto piece = item_in_pieces(part, 1); piece && *piece) {
      CHECK((*piece)->size() <= part.size());
    }
  }
  CHECK(refused >= 24);
}

TEST_CASE("a part that is too large, or of a newer format, is refused by name") {
  const std::string piece(max_item_bytes, 'x');
  const std::vector<std::string_view> items(1024, piece);
  CHECK(mentions(encode_part({}, items).error().message, "limit of 1GiB"));
  const Bytes newer = encode(msg::InputPart{.list = Bytes(8), .format = 2}).copy();
  CHECK(mentions(PartView::open(newer).error().message, "format 2"));
  CHECK(mentions(item_in_pieces(newer, 0).error().message, "format 2"));
}

TEST_CASE_FIXTURE(WorkerBench, "an item that waits for its input has not started") {
  spec.open = true;
  SUBCASE("of a command") {
    spec.command = {"true"};
  }
  SUBCASE("of a program") {
    use_program(MESH_EXAMPLES "/noop.so");
  }
  spawn_ready();
  assign(1, {5, 9});
  const auto want = await<msg::WantPart>();
  CHECK(want.job == start.job);
  CHECK(want.position == 5);
  CHECK(trim(1, 2) == Range{7, 9});
  eventually([&] { return !peek(5).running; });
  tell(msg::WorkerAbort{.batch = 1});
  CHECK(await_end(1).done.empty());
  CHECK(is_empty(await_end(1).lost));
  retire();
}

}  // namespace mesh::test::open_items_test
