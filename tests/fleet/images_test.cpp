// Pictures from real members: the same bytes whoever rendered them, and whoever was lost meanwhile.
#include <csignal>
#include <filesystem>

#include "story.hpp"

namespace mesh::test::images_test {

namespace fs = std::filesystem;

Words tiles(const std::string& file) {
  return {"--program", test_program("tiler"), "--image", file};
}

struct Gallery : Story {
  /// The picture of those items from one member, with no fault.
  std::string reference(const std::string& items, const Words& flags = {}) {
    output(Words{"run", "-a", items, "--on", running_members().front()} + flags +
           tiles("reference.png"));
    std::string picture = read("reference.png");
    REQUIRE(picture.starts_with("\x89PNG"));
    return picture;
  }

  void await_file(const std::string& name, const std::string& content = {}) {
    eventually(name + " is as expected", [&] {
      const std::string found = read(name);
      return content.empty() ? !found.empty() : found == content;
    });
  }

  std::uint64_t stored_bytes(const std::string& name) const {
    std::uint64_t bytes = 0;
    std::error_code gone;
    for (const auto& entry : fs::directory_iterator(folder(name) + "/blobs")) {
      const auto size = entry.file_size(gone);
      if (!gone) bytes += size;
    }
    return bytes;
  }
};

struct One : Gallery {
  One() { add("a", {"--cpus", "2", "--blob-grace", "1s"}); }
};

struct Three : Gallery {
  Three() {
    add_three();
    leader = await_leader();
    followers = running_members();
    std::erase(followers, leader);
  }

  /// Stops half way, with every member in the middle of an item.
  static Words half_held() { return Words{"-a", "0-159", "--op", "79"} + tiles("out.png"); }

  std::string leader;
  Words followers;
};

TEST_CASE_FIXTURE(Three, "three members with the leader killed make one member's picture") {
  const std::string expected = reference("0-159");
  Process running(client(Words{"run"} + half_held(), followers[0]));
  await_lines("waiting", 3);
  await_file("out.png");
  CHECK((read("out.png") != expected));
  kill(leader);
  open_gate();
  const Ended ended = running.wait();
  CHECK_MESSAGE(ended.code == 0, ended.err);
  CHECK(ended.out.empty());
  CHECK((read("out.png") == expected));
}

TEST_CASE_FIXTURE(Three, "a picture outlives its origin, which writes it when it returns") {
  const std::string expected = reference("0-159");
  const std::string id = submit(half_held(), followers[0]);
  await_lines("waiting", 3);
  await_file("out.png");
  kill(followers[0]);
  open_gate();
  output({"wait", id});
  eventually("the leader has folded it", [&] { return job(id)["unfetched"].number() == 0; });
  CHECK((read("out.png") != expected));

  SUBCASE("the origin returns") {
    resume(followers[0]);
    await_file("out.png", expected);
  }
  SUBCASE("another member fetches it") {
    output({"fetch", id, "--out", "elsewhere"}, followers[1]);
    CHECK((read("elsewhere/out.png") == expected));
  }
}

TEST_CASE_FIXTURE(One, "an endless job lets go of its payloads, and Ctrl-C leaves its picture") {
  constexpr std::uint64_t payload_bytes = 256 * 256 * 12;
  Process running(
      client(Words{"run", "--endless", "--setup", "whole", "--op", "149"} + tiles("out.png")));
  await_lines("waiting", 2);
  const std::string id = newest_job();
  eventually("most of the payloads have left the disk", [&] {
    return job(id)["done"].number() >= 60 && stored_bytes("a") < 50 * payload_bytes;
  });
  running.signal(SIGINT);
  const Ended ended = running.wait();
  CHECK(ended.code == 130);
  CHECK_MESSAGE(mentions(ended.err, "wrote " + scratch() / "out.png"), ended.err);
  // Results that were on their way at the cancel are still recorded, and painted.
  eventually("the file is what the sum and the payloads make", [&] {
    output({"fetch", id, "--out", "again"});
    return read("out.png") == read("again/out.png");
  });
}

TEST_CASE_FIXTURE(One, "a submitted job keeps its file current, also in a new tone") {
  const std::string id = submit(Words{"-a", "0-31"} + tiles("out.png"));
  const std::string plain = reference("0-31");
  await_file("out.png", plain);
  const Words tone{"--exposure", "-1.5", "--curve", "reinhard"};
  const std::string darker = reference("0-31", tone);
  REQUIRE((darker != plain));
  output(Words{"modify", id} + tone);
  await_file("out.png", darker);
}

TEST_CASE_FIXTURE(One, "what keeps a picture from being whole is said, and fails the run") {
  const Ended spoilt = mesh(Words{"run", "-a", "0-31", "--setup", "spoilt"} + tiles("out.png"));
  CHECK(spoilt.code == 1);
  CHECK_MESSAGE(mentions(spoilt.err, "item 7 is left out"), spoilt.err);
  CHECK((read("out.png") == reference("0-6,8-31")));

  const Ended blank = mesh({"run", "--program", example("noop"), "--image", "none.png"});
  CHECK(blank.code == 1);
  CHECK_MESSAGE(mentions(blank.err, "no item returned a tile"), blank.err);
  CHECK_FALSE(fs::exists(scratch() / "none.png"));
}

TEST_CASE_FIXTURE(One, "a picture that could never be written is refused at once") {
  check_refused({"run", "--image", "out.png", "--", "true"}, {"--image", "--program"});
  check_refused(Words{"run"} + tiles("out.jpg"), {"out.jpg", ".png"});
  check_refused(Words{"run"} + tiles("missing/out.png"), {"missing/", "make that folder"});
  check_refused(Words{"run", "--exposure", "nan"} + tiles("out.png"), {"--exposure", "-32 to 32"});
  check_refused(Words{"run", "--curve", "gamma"} + tiles("out.png"), {"--curve", "reinhard"});
  check_refused(Words{"run", "--out", "here"} + tiles("out.png"), {"--image", "--out"});
  check_refused({"run", "--curve", "aces", "--", "true"}, {"--image"});
}

}  // namespace mesh::test::images_test
