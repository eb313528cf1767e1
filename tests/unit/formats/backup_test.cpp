// A backup's file, its frozen rows and its held blobs.
#include <sys/stat.h>

#include <filesystem>

#include "backup_file.hpp"
#include "base/files.hpp"
#include "blobs/blob_disk.hpp"
#include "store/store.hpp"
#include "support/scratch.hpp"
#include "support/stage.hpp"

namespace mesh {
namespace {

Payload chunk_record(std::string_view text) {
  return msg::BackupChunk{.bytes = to_bytes(as_bytes(text))};
}

/// The chunks' text, if the file is sound up to its end.
Result<std::string> text_in_backup(const std::string& path) {
  auto reader = BackupReader::open(path);
  if (!reader) return reader.error();
  for (std::string text;;) {
    const auto record = reader->next();
    if (!record) return record.error();
    if (record->is<msg::BackupEnd>()) return text;
    text += as_text(record->as<msg::BackupChunk>().value().bytes);
  }
}

TEST_CASE("a backup appears only when it is finished, and no flipped bit or cut passes") {
  const test::Scratch scratch;
  const std::string path = scratch / "backup";
  BackupWriter writer(path);
  REQUIRE(writer.open());
  REQUIRE(writer.append(chunk_record("one")));
  const BackupPlace place = writer.place();
  REQUIRE(writer.append(chunk_record("a long mistake")));
  REQUIRE(writer.cut_at(place));
  REQUIRE(writer.append(chunk_record("two")));
  REQUIRE(writer.append(msg::BackupEnd{}));
  CHECK_FALSE(std::filesystem::exists(path));
  REQUIRE(writer.finish());
  CHECK(*text_in_backup(path) == "onetwo");

  const std::string whole = *read_file(path, 4096);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    CAPTURE(at);
    CHECK_FALSE(text_in_backup(scratch.write("cut", whole.substr(0, at))));
    std::string flipped = whole;
    flipped[at] ^= 1;
    CHECK_FALSE(text_in_backup(scratch.write("flipped", flipped)));
  }
}

TEST_CASE("a backup that is not finished leaves nothing") {
  const test::Scratch scratch;
  {
    BackupWriter writer(scratch / "backup");
    REQUIRE(writer.open());
    REQUIRE(writer.append(chunk_record("one")));
  }
  CHECK(std::filesystem::is_empty(scratch.path()));
}

struct BackedUpStore {
  test::Scratch scratch;
  Store store{scratch / "state.db"};
  test::Stage stage{store, remote(MemberId{1}, Role::store)};

  BackedUpStore() { stage.give(msg::Start{}); }

  template <Message Answer>
  Answer ask(const Payload& request) {
    stage.give(request, remote(MemberId{2}, Role::desk), 1);
    stage.pass();
    return stage.take<Answer>().message;
  }
  void put(std::string_view text) {
    ask<msg::Done>(msg::WriteRows{
        .changes = {{.key = {msg::Space::jobs, 1, 0, 0}, .value = to_bytes(as_bytes(text))}}});
  }
  static msg::ReadBackup reading(std::uint64_t backup, bool open) {
    return {.backup = backup, .open = open, .last = {msg::Space::events, 0, 0, 0}};
  }
  std::string read(std::uint64_t backup, bool open) {
    return std::string{as_text(ask<msg::BackupPage>(reading(backup, open)).rows.at(0).value)};
  }
};

TEST_CASE_FIXTURE(BackedUpStore, "a backup sees the rows as they were, also when it asks twice") {
  put("old");
  CHECK(read(7, true) == "old");
  put("new");
  CHECK(read(7, true) == "old");
  CHECK(read(7, false) == "old");
  CHECK(read(8, true) == "new");
  CHECK(ask<msg::Failure>(reading(9, true)).message.starts_with("the limit of 2 backups"));
  ask<msg::Done>(msg::CloseBackup{.backup = 7});
  CHECK(ask<msg::Failure>(reading(7, false)).fault == Fault::unavailable);
  CHECK(read(9, true) == "new");
  CHECK(
      ask<msg::Failure>(msg::ReadBackup{.backup = 9, .last = {msg::Space::raft, 0, 0, 0}}).fault ==
      Fault::bad_input);
}

TEST_CASE_FIXTURE(BackedUpStore, "frozen rows last while they are read, and no longer") {
  const Duration patience = StoreSettings{}.backup_patience;
  put("old");
  read(7, true);
  read(8, true);
  put("new");
  for (int step = 0; step < 5; ++step) {
    stage.pass(patience / 2);
    CHECK(read(7, false) == "old");
  }
  CHECK(ask<msg::Failure>(reading(8, false)).fault == Fault::unavailable);
}

TEST_CASE("a blob disk keeps what a backup holds, until the hold ends") {
  const test::Scratch scratch;
  const StateFolder folder{scratch.path()};
  BlobDisk disk(folder);
  test::Stage stage(disk, remote(MemberId{1}, Role::blob_disk));
  stage.give(msg::Start{});
  const auto store = [&](std::string_view text) {
    stage.give(
        msg::BlobWrite{
            .hash = sha256(as_bytes(text)), .bytes = to_bytes(as_bytes(text)), .last = true},
        local(Role::blobs));
    return stage.take<msg::BlobHere>()->hash;
  };
  const auto outlives = [&](const Payload& order, const std::string& hash) {
    stage.give(order);
    return std::filesystem::exists(folder.blobs() + "/" + hash);
  };
  const auto outlives_drop = [&](const std::string& hash) {
    return outlives(msg::BlobDrop{.hash = hash}, hash);
  };
  const auto outlives_collection = [&](const std::string& hash) {
    stage.pass(1ms);
    return outlives(
        msg::BlobRemove{.hashes = {hash}, .listed_ns = stage.now().time_since_epoch().count()},
        hash);
  };
  const std::string named = store("the checkpoint of the frozen rows");
  const std::string later = store("a later checkpoint");
  const std::string output = store("the output of a job that is forgotten meanwhile");

  stage.give(msg::HoldBlobs{.backup = 7, .hold_ms = 1000, .all = true});
  CHECK(outlives_drop(later));
  stage.give(msg::HoldBlobs{.backup = 7, .hold_ms = 1000, .hashes = {named}});
  CHECK_FALSE(outlives_drop(later));
  CHECK(outlives_drop(named));
  CHECK(outlives_collection(output));
  SUBCASE("it is released") {
    stage.give(msg::HoldBlobs{.backup = 7});
  }
  SUBCASE("its client has died") {
    stage.pass(1s);
  }
  CHECK_FALSE(outlives_drop(named));
  CHECK_FALSE(outlives_collection(output));
}

}  // namespace
}  // namespace mesh
