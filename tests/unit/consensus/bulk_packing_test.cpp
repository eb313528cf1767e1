// What is packed with one copy reads as what is encoded in the ordinary way.
#include "consensus/bulk_packing.hpp"

#include "support/stage.hpp"

namespace mesh::test::bulk_packing_test {
namespace {

TEST_CASE("entries, appends and writes of any size are read back as they were") {
  for (const std::size_t size : {0U, 1U, 7U, 8U, 100'003U}) {
    CAPTURE(size);
    const Entry entry{Term{3}, EntryType::command, 4, 5, Payload{6, Bytes(size, 7)}};
    CHECK((decode<msg::RaftEntry>(pack_entry(entry)) == to_wire(entry)));

    msg::RaftAppend append{.term = Term{1},
                           .prev_index = 2,
                           .prev_term = Term{3},
                           .commit = 4,
                           .everywhere = 5,
                           .round = 6,
                           .poll = true};
    const Payload packed = pack_append(append, std::vector{entry, Entry{}, entry});
    append.entries = {to_wire(entry), to_wire(Entry{}), to_wire(entry)};
    CHECK((packed.as<msg::RaftAppend>() == append));

    const msg::Persist persist{.serial = 1, .changes = {{.value = Bytes(size, 7)}}};
    CHECK((pack_persist(persist).as<msg::Persist>() == persist));
  }
}

}  // namespace
}  // namespace mesh::test::bulk_packing_test
