// A command's folder and output: on their way, and on the service disk.
#include <sys/stat.h>

#include "base/files.hpp"
#include "exec/service_files.hpp"
#include "exec/view_chunk.hpp"
#include "runner_bench.hpp"

namespace mesh::test {
namespace {

/// Fills an empty folder, and then prints all about it.
constexpr const char* furnish_and_list = R"sh(cd {state}
if [ ! -e large ]; then
  mkdir -p a/b/c empty many locked
  head -c 3000000 /dev/urandom > large
  truncate -s 2500000 holes
  echo deep > a/b/c/file; : > nothing; echo x > locked/in
  printf odd > "$(printf 'new\nline \377 *')"; echo dash > ./-n
  for i in $(seq 100); do echo $i > many/$i; done
  ln -s "$OLDPWD" a/outside; ln -s gone dangling; mkfifo pipe
  chmod 751 a/b/c/file; chmod 500 locked; chmod 750 .
  touch -h -d '2001-02-03 04:05:06.789' a/b large dangling
fi
find . ! -type p -printf '%p %y %m %T@ %l\n' | sort
find . -type f -exec cksum {} + | sort
echo listed; exec sleep 999)sh";

struct Folders : RunnerBench {
  Folders() { work.command = {"sleep", "999"}; }
  Folders(const Folders&) = delete;
  Folders& operator=(const Folders&) = delete;
  ~Folders() {
    halt();
    CHECK(remove_tree(services()));
  }

  void furnish() {
    work.command.clear();
    work.shell = furnish_and_list;
    launch();
  }

  std::string listing() {
    eventually([&] { return printed().ends_with("listed\n"); });
    return printed();
  }

  /// As an earlier member left it.
  void leave_folder(const std::string& name) const {
    REQUIRE(ServiceFiles{services()}.prepare());
    ::mkdir((services() + "/folders/" + name).c_str(), S_IRWXU);
    state.write("services/folders/" + name + "/data", name);
  }

  std::vector<std::string> names(const std::string& part) const {
    std::vector<std::string> found = names_in(services() + "/" + part);
    std::sort(found.begin(), found.end());
    return found;
  }
};

using Names = std::vector<std::string>;

/// A chunk of hand-made entries, each a mode, a path and a link's target.
Payload chunk_of(const std::vector<std::tuple<mode_t, std::string, std::string>>& entries) {
  Bytes stream;
  for (const auto& [mode, path, target] : entries) {
    const std::array<std::uint64_t, 5> numbers{htole64(mode), 0, 0, htole64(path.size()),
                                               htole64(target.size())};
    const std::string whole =
        std::string(reinterpret_cast<const char*>(numbers.data()), sizeof numbers)
            .append(path)
            .append(target);
    stream.insert(stream.end(), whole.begin(), whole.end());
  }
  ChunkDraft draft(std::array<std::uint64_t, 1>{}, stream.size());
  std::copy(stream.begin(), stream.end(), draft.bytes().begin());
  return std::move(draft).finish();
}

TEST_CASE_FIXTURE(Folders, "a folder arrives as it was, but for its pipes") {
  furnish();
  const std::uint64_t source = key;
  const std::string before = listing();
  CHECK(mentions(before, "./a/outside l 777"));
  SUBCASE("by a move") {
    load(msg::Origin::move);
    CHECK(hand_over(std::exchange(key, source), true).view_bytes > 5500000);
    CHECK(!exists(folder_of(source)));
  }
  SUBCASE("by a checkpoint") {
    freeze();
    start.checkpoint = expect<msg::RunnerSaved>(msg::RunnerSave{.traffic = {4}}).path;
    CHECK(load(msg::Origin::checkpoint).traffic == Bytes{4});
    run();
  }
  CHECK(listing() == before);
  CHECK(!exists(folder_of(key) + "/pipe"));
}

TEST_CASE_FIXTURE(Folders, "any chunk can be read again, and they are taken only in order") {
  furnish();
  listing();
  freeze();
  CHECK(expect<msg::RunnerRoundBegun>(msg::RunnerRound{.first = true}).chunks == 6);
  const auto third = expect<msg::ViewChunk>(msg::RunnerRead{.index = 2});
  auto first = expect<msg::ViewChunk>(msg::RunnerRead{});
  CHECK((expect<msg::ViewChunk>(msg::RunnerRead{.index = 2}) == third));
  expect<msg::Failure>(msg::RunnerRead{.index = 6});

  load(msg::Origin::move);
  CHECK(expect<msg::Failure>(third).fault == Fault::failed);
  first.sum ^= 1U;
  CHECK(expect<msg::Failure>(first).fault == Fault::unavailable);
  first.sum ^= 1U;
  expect<msg::Done>(first);
  CHECK(mentions(expect<msg::RunnerFailed>(msg::RunnerRestore{}).why, "cut short"));
  CHECK(names("folders") == Names{"1"});
}

TEST_CASE_FIXTURE(Folders, "no stream writes outside its folder") {
  const std::string outside = folder / "made";
  for (const std::string& path : {outside, std::string{"../made"}, std::string{"link/made"},
                                  std::string{"link"}, std::string{".."}, std::string{"/made"}}) {
    load(msg::Origin::move);
    const auto refusal = expect<msg::Failure>(chunk_of(
        {{S_IFDIR | 0700, "", ""}, {S_IFLNK, "link", folder.path()}, {S_IFREG | 0600, path, ""}}));
    CHECK(refusal.fault == Fault::failed);
    end();
  }
  CHECK(!exists(outside));
  CHECK(names("folders").empty());
}

TEST_CASE_FIXTURE(Folders, "a copy takes up the folder of an earlier one, once that has gone") {
  work.command = {"sh", "-c", "echo $$ >> pids; exec sleep 999"};
  launch();
  const std::vector<pid_t> ids = await_pids(1);
  spawn(msg::Origin::folder);
  eventually([&] { return exists(services() + "/output/2.out"); });
  CHECK(!has_heard(kind_of<msg::RunnerLoaded>));
  key = 1;
  end({.at_once = true});
  key = 2;
  await<msg::RunnerLoaded>();
  CHECK(none_alive(ids));
  end({.remove_folder = true});
  CHECK(names("folders").empty());
  CHECK(names("locks").empty());

  leave_folder("1.part");
  spawn(msg::Origin::folder);
  CHECK(failure().trouble == msg::Trouble::no_view);
}

TEST_CASE_FIXTURE(Folders, "a folder that is in the way is set aside") {
  leave_folder("1");
  load();
  CHECK(names("folders/1").empty());
  CHECK(*read_file(services() + "/lost/1-1/data", SIZE_MAX) == "1");
}

TEST_CASE_FIXTURE(Folders, "a sweep sets aside the folders of no copy, and keeps three of them") {
  load();
  for (const char* name : {"2", "3", "4", "5", "6", "7.part", "8"}) leave_folder(name);
  tell_disk(msg::SweepFolders{.keep = {msg::InstanceId{3}}, .through = msg::InstanceId{7}});
  output();
  CHECK((names("folders") == Names{"1", "3", "8"}));
  CHECK((names("lost") == Names{"2-4", "3-5", "4-6"}));
}

TEST_CASE_FIXTURE(Folders, "output is bounded, and its offsets count what has been dropped") {
  settings.output_segment_bytes = disk_settings.output_segment_bytes = 1000;
  work.command = {"sh", "-c", "seq 100000 100499; exec sleep 999"};
  CHECK(output().bytes.empty());
  launch();
  eventually([&] { return as_text(output(msg::Stream::out, 3493).bytes) == "100499\n"; });
  CHECK((names("output") == Names{"1.err", "1.out.2", "1.out.3"}));
  const msg::ServiceOutput oldest = output();
  CHECK(oldest.offset == 2000);
  CHECK(as_text(oldest.bytes).starts_with("5\n100286\n"));
  CHECK(output(msg::Stream::out, 3500).offset == 3500);
  CHECK(output(msg::Stream::out, 3500).bytes.empty());
}

TEST_CASE_FIXTURE(Folders, "the output of the oldest copies goes, but never that of a live one") {
  load();
  for (int count = 0; count < 3; ++count) {
    load();
    end();
  }
  SUBCASE("by their number") {
    disk_settings.kept_instances = 1;
  }
  SUBCASE("by their size") {
    state.write("services/output/3.out", "eleven long");
    disk_settings.kept_bytes = 10;
  }
  output();
  CHECK((names("output") == Names{"1.err", "1.out", "4.err", "4.out"}));
}

}  // namespace
}  // namespace mesh::test
