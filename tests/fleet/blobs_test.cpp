// Blobs on real disks: damage, lost holders, collection and the quota.
#include <filesystem>

#include "base/sha256.hpp"
#include "story.hpp"

namespace mesh::test {
namespace {

/// What `seq` prints: from about 3,500 on, too much to travel inside a result.
std::string count_to(int last) {
  std::string text;
  for (int number = 1; number <= last; ++number) text += std::to_string(number) + "\n";
  return text;
}

struct BlobStory : Story {
  static std::string file_of(const std::string& member, const std::string& content) {
    return "members/" + member + "/blobs/" + sha256(as_bytes(content));
  }
  Words holders_of(const std::string& content) {
    Words holders = running_members();
    std::erase_if(holders, [&](auto& name) { return read(file_of(name, content)) != content; });
    return holders;
  }
  void add_three_with(const Words& flags) {
    for (const char* name : {"a", "b", "c"}) add(name, Words{"--cpus", "1"} + flags);
    await_voters(3);
  }
};

TEST_CASE_FIXTURE(BlobStory, "a blob whose bytes change on disk is fetched from another holder") {
  add_three();
  const std::string text = count_to(200'000);
  const std::string id = complete({"--on", "b", "--", "seq", "200000"});
  REQUIRE(holders_of(text).size() == 2);
  std::string changed = text;
  changed[text.size() / 2] = 'x';
  write(file_of("b", text), changed);
  SUBCASE("by the member that has the damaged copy") {
    CHECK((output({"logs", id}, "b") == text));
    CHECK((read(file_of("b", text)) == text));
  }
  SUBCASE("by a member that has none, and asks that one first") {
    add("d", {"--cpus", "0"});
    CHECK((output({"logs", id}, "d") == text));
  }
  eventually("b has noticed",
             [&] { return mentions(process("b").err(), "does not match its hash"); });
}

TEST_CASE_FIXTURE(BlobStory, "a blob is copied again when a holder has lost it, or is removed") {
  add_three_with({"--blob-grace", "1s"});
  const std::string text = count_to(50'000);
  const std::string id = complete({"--on", "b", "--", "seq", "50000"});
  SUBCASE("lost") {
    std::filesystem::remove(scratch() / file_of("b", text));
  }
  SUBCASE("removed") {
    kill("b");
    await_leader();
    output({"remove", "b"});
  }
  eventually("there are two copies", [&] { return holders_of(text).size() == 2; });
  CHECK((output({"logs", id}) == text));
}

TEST_CASE_FIXTURE(BlobStory, "a forgotten job's blobs go, unless another job names them") {
  add_three_with({"--blob-grace", "1s"});
  const std::string first = complete({"--array", "10000,20000", "--", "seq", "{}"});
  const std::string second = complete({"--", "seq", "20000"});
  CHECK(holders_of(count_to(10'000)).size() == 2);
  output({"forget", first});
  eventually("its own blob has gone", [&] { return holders_of(count_to(10'000)).empty(); });
  CHECK(holders_of(count_to(20'000)).size() >= 2);
  output({"forget", second});
  for (const std::string& name : running_members()) {
    eventually("no blob is left",
               [&] { return json({"status"}, name)["blob_bytes"].number() == 0; });
  }
}

TEST_CASE_FIXTURE(BlobStory, "at the quota outputs wait and say why, until a job is forgotten") {
  add("a", {"--cpus", "1", "--blob-quota", "1M", "--blob-grace", "1s"});
  const std::string first = complete({"--", "seq", "100000"});
  const std::string second = submit({"--", "seq", "100001"});
  await_explanation(second, "quota of 1MiB");
  const Ended status = mesh({"status"});
  CHECK(mentions(status.err, "mesh forget"));
  CHECK(json({"status"})["blob_quota_bytes"].number() == 1 << 20);
  SUBCASE("the first") {
    output({"forget", first});
    output({"wait", second});
    CHECK((output({"logs", second}) == count_to(100'001)));
  }
  SUBCASE("or the one that waits is cancelled") {
    output({"cancel", second});
    CHECK(output({"run", "--", "echo", "free"}) == "free\n");
    eventually("its output is discarded",
               [&] { return std::filesystem::is_empty(folder("a") + "/spool"); });
  }
}

TEST_CASE_FIXTURE(BlobStory, "an upload past the quota is refused, and the quota is remembered") {
  add("a", {"--cpus", "1", "--blob-quota", "100K"});
  stop("a");
  resume("a");
  write("lines", count_to(50'000));
  const Ended refused = mesh({"submit", "--each-line", "lines", "--", "true"});
  INFO(refused.err);
  CHECK(refused.code == 1);
  CHECK(mentions(refused.err, "quota of 100KiB"));
  CHECK(mentions(refused.err, "mesh forget"));

  const Ended too_large = mesh({"run", "--", "seq", "50000"});
  CHECK(too_large.code == 1);
  CHECK(mentions(too_large.err, "--blob-quota"));
}

}  // namespace
}  // namespace mesh::test
