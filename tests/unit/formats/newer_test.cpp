// Each stored format, as a later mesh would write it, is refused by name.
#include <fcntl.h>
#include <sqlite3.h>

#include <filesystem>
#include <map>

#include "base/files.hpp"
#include "base/formats.hpp"
#include "consensus/outdated.hpp"
#include "consensus/snapshot.hpp"
#include "exec/folder_stream.hpp"
#include "exec/input_part.hpp"
#include "images/canvas.hpp"
#include "net/client_folder.hpp"
#include "net/token.hpp"
#include "schema/inputs.hpp"
#include "store/sqlite_disk.hpp"
#include "support/scratch.hpp"
#include "support/stage.hpp"

namespace mesh {
namespace {

template <class T>
void check_newer(const Result<T>& outcome, const std::string& what) {
  REQUIRE_FALSE(outcome);
  CHECK(outcome.error().message ==
        what + " has format 2, and this mesh reads 1; use the newer mesh that wrote it");
}

std::map<std::string, std::string> files_in(const std::string& folder) {
  std::map<std::string, std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    files[entry.path()] = *read_file(entry.path(), 1U << 24U);
  }
  return files;
}

TEST_CASE("a newer database is found out with no file changed or made, also after a crash") {
  const test::Scratch scratch;
  const std::string path = scratch / "state.db";
  REQUIRE(make_sqlite_disk(path)->open());
  CHECK(check_database_format(path));
  CHECK(check_database_format(scratch / "missing"));

  sqlite3* database = nullptr;
  REQUIRE(sqlite3_open(path.c_str(), &database) == SQLITE_OK);
  REQUIRE(sqlite3_exec(database, "PRAGMA user_version=2", nullptr, nullptr, nullptr) == SQLITE_OK);
  std::size_t files = 1;
  SUBCASE("it was closed") {
    sqlite3_close(database);
  }
  SUBCASE("only its write-ahead log has the version") {
    sqlite3_db_config(database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
    sqlite3_close(database);
    files = 3;
    SUBCASE("with that log's index") {}
    SUBCASE("without it") {
      REQUIRE(::unlink((path + "-shm").c_str()) == 0);
      files = 2;
    }
  }
  const auto before = files_in(scratch.path());
  REQUIRE(before.size() == files);
  check_newer(check_database_format(path), path);
  CHECK((files_in(scratch.path()) == before));
}

TEST_CASE("a follower stages nothing of a snapshot with a newer state, and asks for an upgrade") {
  constexpr MemberId self{2};
  constexpr MemberId leader{1};
  for (const std::uint32_t format : {state_format, state_format + 1}) {
    Context context(remote(self, Role::replica), {}, 0, {remote(leader, Role::replica)});
    Raft raft(self, {}, {}, 1, {});
    Journal journal(0);
    const Payload applied = msg::RaftApplied{.index = 9, .term = Term{1}, .format = format};
    SnapshotReceiver{}.on(leader,
                          {.term = Term{1},
                           .transfer = 1,
                           .rows = {{.key = raft_key::applied(), .value = applied.copy()}}},
                          raft, journal, context);
    const bool newer = format > state_format;
    CHECK(journal.backlog().entries == (newer ? 0 : 1));
    REQUIRE(context.effects().size() == 1);
    const auto* end = std::get_if<effect::Exit>(&context.effects().front());
    CHECK((end != nullptr && asks_for_upgrade(end->failure)) == newer);
  }
}

TEST_CASE("a folder's stream gives its format, and a newer one makes nothing") {
  const test::Scratch from;
  const test::Scratch to;
  from.write("file", "text");
  const auto packer = FolderPacker::survey(from.path(), to / "list");
  REQUIRE(packer);
  Bytes stream(packer->stream_bytes());
  REQUIRE(packer->read(0, stream));
  REQUIRE(FolderEntry::read(stream).content_bytes == 1);
  stream[FolderEntry::encoded_bytes - sizeof(std::uint64_t)] = 2;
  FolderUnpacker unpacker(std::move(*open_file(to.path(), O_RDONLY | O_DIRECTORY)));
  check_newer(unpacker.feed(stream), "the copy of the folder");
  CHECK(files_in(to.path()).empty());
}

TEST_CASE("a stored sum gives its format, and a newer one is refused") {
  Bytes sum;
  REQUIRE(Canvas{}.save([&](ByteView part) {
    sum.insert(sum.end(), part.begin(), part.end());
    return Result<>{};
  }));
  constexpr std::size_t length_bytes = 4;
  REQUIRE(decode<msg::CanvasFacts>(ByteView{sum}.subspan(length_bytes)).value().format == 1);
  const Bytes newer = encode(msg::CanvasFacts{.format = 2}).copy();
  REQUIRE(newer.size() == sum.size() - length_bytes);
  std::copy(newer.begin(), newer.end(), sum.begin() + length_bytes);
  BlobWindow stored([&](std::uint64_t offset, std::size_t /*length*/) -> Result<Bytes> {
    return to_bytes(ByteView{sum}.subspan(offset));
  });
  check_newer(Canvas::load(stored), "the stored sum of its tiles");
}

TEST_CASE("newer inputs of an open job are refused") {
  const Bytes part = encode(msg::InputPart{.format = 2}).copy();
  check_newer(PartView::open(part), "a part of the job's inputs");
}

TEST_CASE("a newer token is told from a word that is none") {
  check_newer(read_token("mesh2_AAAA"), "the token");
  CHECK(read_token("mesh2AAAA").error().message.starts_with("that is not a join token"));
}

TEST_CASE("a laptop's newer certificate file is refused") {
  const test::Scratch scratch;
  const ClientFolder folder{{scratch.path()}};
  REQUIRE(replace_file(folder.identity(), encode(msg::ClientIdentity{.format = 2}).bytes()));
  check_newer(folder.load(), folder.identity());
}

}  // namespace
}  // namespace mesh
