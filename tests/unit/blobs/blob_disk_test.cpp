// The blob disk on real files.
#include "blobs/blob_disk.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/files.hpp"
#include "support/scratch.hpp"
#include "support/stage.hpp"

namespace mesh::blob_disk_test {

constexpr Address self = remote(MemberId{1}, Role::blob_disk);
constexpr std::size_t slice = BlobDiskSettings{}.slice_bytes;

std::string hash_of(std::string_view text) {
  return sha256(as_bytes(text));
}

bool exists(const std::string& path) {
  return ::access(path.c_str(), F_OK) == 0;
}

struct Disk {
  test::Scratch scratch;
  StateFolder folder{scratch.path()};
  BlobDisk disk;
  test::Stage stage{disk, self};
  std::string first_draft = folder.blobs() + "/drafts/1";

  explicit Disk(BlobLimits limits = {}) : disk(folder, limits) {
    ::mkdir(folder.spool().c_str(), 0700);
    stage.give(msg::Start{});
  }
  void write(std::string_view whole, std::uint64_t offset, std::string_view part, bool last,
             Address from = local(Role::blobs)) {
    stage.give(msg::BlobWrite{.hash = hash_of(whole),
                              .offset = offset,
                              .bytes = to_bytes(as_bytes(part)),
                              .last = last},
               from);
  }
};

TEST_CASE("an upload becomes a file named by its hash, only when it is whole") {
  Disk one;
  one.write("hello", 0, "hel", false);
  one.stage.take<msg::Done>();
  one.stage.give(msg::BlobFind{.hash = hash_of("hello")});
  one.stage.take<msg::Failure>();
  one.write("hello", 3, "lo", true);
  const auto here = one.stage.take<msg::BlobHere>();
  CHECK(here->path == one.folder.blobs() + "/" + hash_of("hello"));
  CHECK(*read_file(here->path, 100) == "hello");

  one.stage.give(msg::BlobPull{.hash = here->hash, .offset = 1, .length = 100});
  CHECK(one.stage.outbox.back().bulk);
  CHECK(as_text(one.stage.take<msg::BlobChunk>()->bytes) == "ello");
  one.stage.give(msg::BlobPull{.hash = here->hash, .offset = ~std::uint64_t{0}, .length = 1});
  CHECK(one.stage.take<msg::BlobChunk>()->bytes.empty());
}

TEST_CASE("a start takes over the last run's total, unless files have come or gone since") {
  Disk one;
  for (const char* text : {"hello", "abc", "z"}) one.write(text, 0, text, true);
  one.stage.give(msg::BlobDrop{.hash = hash_of("z")});
  // Only a look at each file shows this.
  REQUIRE(::truncate((one.folder.blobs() + "/" + hash_of("hello")).c_str(), 1) == 0);

  BlobDisk disk(one.folder);
  test::Stage next{disk, self};
  const auto used_bytes = [&] {
    next.give(msg::BlobUsageQuery{});
    return next.take<msg::BlobUsage>()->bytes;
  };
  SUBCASE("nothing has, and the first scrub measures") {
    next.give(msg::Start{});
    CHECK(used_bytes() == 8);
    next.give(msg::BlobAudit{.scrub = true, .last = true});
    next.give(msg::BlobListQuery{.first = true});
    CHECK(used_bytes() == 4);
  }
  SUBCASE("one has gone") {
    const auto changed_at = [&] { return std::filesystem::last_write_time(one.folder.blobs()); };
    const auto before = changed_at();
    std::filesystem::remove(one.folder.blobs() + "/" + hash_of("abc"));
    // A file system's clock may tick only every few milliseconds.
    while (changed_at() == before) ::utimensat(AT_FDCWD, one.folder.blobs().c_str(), nullptr, 0);
    next.give(msg::Start{});
    CHECK(used_bytes() == 1);
  }
}

TEST_CASE("bytes that do not match their hash are refused and leave nothing behind") {
  Disk one;
  one.write("hello", 0, "jello", true);
  CHECK(one.stage.take<msg::Failure>()->fault == Fault::bad_input);
  CHECK_FALSE(exists(one.folder.blobs() + "/" + hash_of("hello")));
  CHECK_FALSE(exists(one.first_draft));
}

TEST_CASE("text that is not a hash never becomes a path") {
  Disk one;
  for (const std::string& name :
       {std::string{"../identity"}, std::string(64, 'A'), std::string{}}) {
    one.stage.give(msg::BlobWrite{.hash = name, .last = true});
    one.stage.give(msg::BlobPull{.hash = name});
    one.stage.give(msg::BlobFind{.hash = name});
    CHECK(one.stage.take_all<msg::Failure>().size() == 3);
  }
}

TEST_CASE("two clients can send the same blob at once, also after a wrong start by a third") {
  Disk one;
  one.write("abcdef", 0, "xx", false);
  one.write("abcdef", 0, "ab", false);
  one.write("abcdef", 2, "cd", false);
  one.write("abcdef", 0, "abc", false);
  one.write("abcdef", 4, "ef", true);
  one.write("abcdef", 3, "def", true);
  CHECK(one.stage.take_all<msg::BlobHere>().size() == 2);
  CHECK(one.stage.none<msg::Failure>());
}

TEST_CASE("a draft goes when its client falls silent or the member restarts") {
  Disk one;
  SUBCASE("client") {
    one.write("hello", 0, "hel", false);
    CHECK(exists(one.first_draft));
    one.stage.pass(2min);
    one.write("hello", 3, "lo", true);
    one.stage.take<msg::Failure>();
  }
  SUBCASE("restart") {
    one.write("hello", 0, "hel", false);
    BlobDisk successor(one.folder);
    test::Stage(successor, self).give(msg::Start{});
  }
  CHECK_FALSE(exists(one.first_draft));
}

TEST_CASE("what a transfer has written outlasts it and the member, for an hour") {
  Disk one;
  const msg::BlobResume resume{.hash = hash_of("hello"), .size = 5};
  const std::string partial = one.folder.blobs() + "/drafts/" + resume.hash;
  one.stage.give(resume, local(Role::transfer, 7));
  CHECK(one.stage.take<msg::BlobResumed>()->offset == 0);
  one.write("hello", 0, "hel", false, local(Role::transfer, 7));
  SUBCASE("the member restarts") {
    BlobDisk successor(one.folder);
    test::Stage stage(successor, self);
    stage.give(msg::Start{});
    stage.give(msg::BlobUsageQuery{});
    CHECK(stage.take<msg::BlobUsage>()->bytes == 3);
    stage.give(resume, local(Role::transfer, 8));
    CHECK(stage.take<msg::BlobResumed>()->offset == 3);
    stage.give(msg::BlobWrite{.hash = resume.hash, .offset = 3, .bytes = {'l', 'o'}, .last = true},
               local(Role::transfer, 8));
    CHECK(*read_file(stage.take<msg::BlobHere>()->path, 100) == "hello");
  }
  SUBCASE("nobody comes") {
    one.stage.give(msg::Exited{.role = Role::transfer, .key = 7});
    one.stage.pass(59min);
    CHECK(exists(partial));
    one.stage.pass(2min);
  }
  CHECK_FALSE(exists(partial));
}

TEST_CASE("the blobs are measured when their room first matters, and each counts once") {
  Disk one;
  one.scratch.write("blobs/" + hash_of("found"), "found");
  one.scratch.write("blobs/" + hash_of("dropped"), "dropped");
  one.stage.give(msg::BlobDrop{.hash = hash_of("dropped")});
  one.write("hello!", 0, "hello!", true);
  one.stage.give(msg::BlobUsageQuery{});
  CHECK(one.stage.take<msg::BlobUsage>()->bytes == 11);
}

TEST_CASE("only the newest partial copies are kept") {
  Disk one;
  const std::size_t most = BlobDiskSettings{}.max_partials;
  for (std::uint64_t key = 1; key <= most + 1; ++key) {
    const std::string content = "blob " + std::to_string(key);
    one.stage.give(msg::BlobResume{.hash = hash_of(content), .size = content.size()},
                   local(Role::transfer, key));
    one.write(content, 0, "b", false, local(Role::transfer, key));
    one.stage.give(msg::Exited{.role = Role::transfer, .key = key});
    one.stage.pass(1s);
  }
  CHECK_FALSE(exists(one.folder.blobs() + "/drafts/" + hash_of("blob 1")));
  one.stage.give(msg::BlobUsageQuery{});
  CHECK(one.stage.take<msg::BlobUsage>()->bytes == most);
}

TEST_CASE("a large spool file is adopted in slices, between which other requests are served") {
  Disk one;
  const std::string content(2 * slice + 5, 'x');
  const std::string path = one.scratch.write("spool/out", content);
  one.stage.give(msg::BlobAdopt{.path = path});
  one.write("", 0, "", true);
  CHECK(one.stage.take<msg::BlobHere>()->size == 0);
  one.stage.pass();
  const auto here = one.stage.take<msg::BlobHere>();
  CHECK(here->hash == hash_of(content));
  CHECK(here->size == content.size());
  CHECK_FALSE(exists(path));
}

TEST_CASE("checkpoints pass the quota, and hurry the collection of those that they replace") {
  Disk one({.quota_bytes = 100});
  for (const char letter : {'a', 'b'}) {
    CHECK(one.stage.none<msg::BlobPressure>());
    one.stage.give(msg::BlobAdopt{.path = one.scratch.write("spool/out", std::string(60, letter))});
    one.stage.take<msg::BlobHere>();
  }
  CHECK(one.stage.take<msg::BlobPressure>().to.role == Role::collector);
}

TEST_CASE("only plain files of the spool folder are adopted") {
  Disk one;
  const std::string outside = one.scratch.write("identity", "secret");
  const std::string link = one.scratch / "spool/link";
  REQUIRE(::symlink(outside.c_str(), link.c_str()) == 0);
  for (const std::string& path : {outside, one.scratch / "spool/../identity", link}) {
    one.stage.give(msg::BlobAdopt{.path = path});
    CHECK(one.stage.take<msg::Failure>()->fault == Fault::bad_input);
  }
  CHECK(exists(outside));
}

TEST_CASE("a blob whose bytes change on disk is noticed, removed and never served") {
  Disk one;
  one.write("hello", 0, "hello", true);
  const auto here = one.stage.take<msg::BlobHere>();
  one.scratch.write("blobs/" + here->hash, "hell");
  one.stage.give(msg::BlobPull{.hash = here->hash, .length = 5});
  one.stage.take<msg::Failure>();
  CHECK_FALSE(exists(here->path));
  CHECK(one.stage.take<msg::BlobFates>().message == msg::BlobFates{.hashes = {here->hash}});
}

TEST_CASE("a large blob of an earlier run is checked before it is served") {
  Disk one;
  const std::string content(slice + 1, 'x');
  one.scratch.write("blobs/" + hash_of(content), content);
  one.stage.give(msg::BlobPull{.hash = hash_of(content)});
  one.stage.take<msg::BlobBusy>();
  one.stage.pass();
  one.stage.give(msg::BlobPull{.hash = hash_of(content)});
  CHECK(one.stage.take<msg::BlobChunk>()->size == content.size());
}

}  // namespace mesh::blob_disk_test
