// Which files an item gets and returns, and what becomes of them in a user's folder.
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/files.hpp"
#include "exec/job_files.hpp"
#include "exec/out_folder.hpp"
#include "exec/service_files.hpp"
#include "files/parcel_disk.hpp"
#include "files/settings.hpp"
#include "support/scratch.hpp"
#include "support/stage.hpp"

namespace mesh::test {
namespace {

using Names = std::vector<std::string>;

std::string content(const std::string& path) {
  const auto text = read_file(path, 1U << 24U);
  return text ? *text : "(missing)";
}

std::string listing(const std::string& folder) {
  Names names = names_in(folder);
  std::sort(names.begin(), names.end());
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : " ") + name;
  return text;
}

Bytes stream_of(const FolderSources& sources, const Scratch& scratch,
                FolderPacker::Named named = FolderPacker::Named::followed) {
  const auto packer = FolderPacker::gather(sources, named, scratch.path());
  REQUIRE(packer);
  Bytes bytes(packer->stream_bytes());
  REQUIRE(packer->read(0, bytes));
  return bytes;
}

/// A stream that no packer would make.
struct Forged {
  Bytes bytes;

  Forged() { add(S_IFDIR, ""); }

  Forged& add(mode_t type, const std::string& path, const std::string& body = "") {
    FolderEntry{.mode = type | 0755U, .path_bytes = path.size(), .content_bytes = body.size()}
        .append_to(bytes);
    for (const char letter : path + body) bytes.push_back(static_cast<std::uint8_t>(letter));
    return *this;
  }

  Bytes end() {
    FolderEntry{}.append_to(bytes);
    return bytes;
  }
};

struct Home {
  Scratch scratch;
  std::string out = scratch / "deep/out";
  std::vector<Arrival> arrivals;
  UnsyncedFiles unsynced;

  Result<> take(const Bytes& stream, const std::string& mark = "item1") {
    auto folder = OutFolder::open(out, unsynced);
    REQUIRE(folder);
    arrivals.clear();
    const auto fill = [&](Descriptor empty) {
      FolderUnpacker unpacker(std::move(empty), {"out", false});
      const Result<> fed = unpacker.feed(stream);
      return fed ? unpacker.finish() : fed;
    };
    return folder->take(fill, mark, [&](const Arrival& one) { arrivals.push_back(one); });
  }

  void link(const std::string& target, const std::string& name) const {
    REQUIRE(::symlink(target.c_str(), (scratch / name).c_str()) == 0);
  }
};

msg::JobSpec sending(const Names& each, const Names& fetch = {}) {
  msg::JobSpec spec;
  spec.cwd = "/home/ann";
  spec.send_each = each;
  spec.fetch = fetch;
  return spec;
}

TEST_CASE("a path that leaves the folder arrives inside it, and the item's value follows") {
  const FilePatterns files(sending({"{}", "{.}.srt"}));
  const Item absolute{.number = 1, .cells = {"/videos/a.mp4"}};
  CHECK(files.as_seen(absolute).value() == "./videos/a.mp4");
  CHECK((*files.inputs(absolute) ==
         FolderSources{{"videos/a.mp4", "/videos/a.mp4"}, {"videos/a.srt", "/videos/a.srt"}}));
  CHECK(files.as_seen({.cells = {"../../a/../b"}}).value() == "./b");
  CHECK(files.inputs({.cells = {"../b"}})->at("b") == "/home/ann/../b");
  CHECK(files.as_seen({.cells = {"./a..b//c"}}).value() == "./a..b//c");
  CHECK(!files.inputs({.cells = {""}}));
  CHECK(!files.inputs({.cells = {"/"}}));
}

TEST_CASE("a value that is not what is sent stays as it is") {
  CHECK(FilePatterns(sending({"{/}"})).as_seen({.cells = {"/a/b"}}).value() == "/a/b");
  msg::JobSpec spec = sending({"{input}"});
  spec.columns = {"tool", "input"};
  CHECK(
      (FilePatterns(spec).as_seen({.cells = {"/bin/ls", "/a"}}).cells == Names{"/bin/ls", "./a"}));
}

TEST_CASE("a value is no glob, and no glob reaches outside the item's folder") {
  const Scratch scratch;
  for (const char* name : {"i[1]/a*.out", "i[1]/ab.out", "i[1]/.hidden", "beside.out"}) {
    scratch.write(name, "");
  }
  const auto matches = [&](const std::string& glob, const std::string& value) {
    const auto found =
        FilePatterns(sending({}, {glob})).outputs({.cells = {value}}, scratch / "i[1]");
    std::string names = found ? "" : "(refused)";
    for (const auto& one : found ? *found : FolderSources{}) names += one.first + ";";
    return names;
  };
  CHECK(matches("{}.out", "a*") == "a*.out;");
  CHECK(matches("{}*", "a") == "a*.out;ab.out;");
  CHECK(matches("{}.out", "a?").empty());
  CHECK(matches(".*", "") == ".hidden;");
  CHECK(matches(".*/*.out", "") == "a*.out;ab.out;");
  CHECK(matches("{}.out", "../beside") == "(refused)");
}

TEST_CASE_FIXTURE(Home, "files from several places become one folder, with modes and links") {
  ::chmod(scratch.write("work/run.sh", "script").c_str(), 0750);
  scratch.write("work/sub/a", "a");
  scratch.write("data/model", "weights");
  link("sub/a", "work/inner");
  link("data/model", "named");
  REQUIRE(take(stream_of({{"", scratch / "work"},
                          {"sub/a", scratch / "work/sub/a"},
                          {"sub/far/model", scratch / "named"}},
                         scratch)));
  CHECK(listing(out) == "inner run.sh sub");
  CHECK(content(out + "/sub/far/model") == "weights");
  struct stat status {};
  CHECK((::lstat((out + "/run.sh").c_str(), &status) == 0 && status.st_mode == (S_IFREG | 0750)));
  CHECK((::lstat((out + "/inner").c_str(), &status) == 0 && S_ISLNK(status.st_mode)));

  const auto clash = FolderPacker::gather({{"", scratch / "work"}, {"run.sh", scratch / "named"}},
                                          FolderPacker::Named::followed, scratch.path());
  REQUIRE(!clash);
  CHECK(clash.error().message.find("both arrive") != std::string::npos);
}

TEST_CASE_FIXTURE(Home, "a large folder has the same stream until its files change") {
  for (int number = 0; number < 400; ++number) {
    scratch.write(fmt::format("work/{:0200}", number), std::to_string(number));
  }
  const FolderSources sources{{"w", scratch / "work"}};
  const Bytes first = stream_of(sources, scratch);
  ::unlink(scratch.write("work/passing", "").c_str());
  CHECK((stream_of(sources, scratch) == first));
  REQUIRE(take(first));
  CHECK(unsynced.sync());
  CHECK(content(fmt::format("{}/w/{:0200}", out, 399)) == "399");
  scratch.write("work/new", "");
  CHECK((stream_of(sources, scratch) != first));
}

TEST_CASE_FIXTURE(Home, "no name writes outside its folder") {
  const std::string beside = scratch / "deep";
  for (const std::string& name : {std::string{"../x"}, std::string{"../../../x"}, beside + "/x",
                                  std::string{".."}, std::string{"a/../../x"}}) {
    CHECK(!take(Forged().add(S_IFDIR, "a").add(S_IFREG, name, "bad").end()));
  }
  CHECK(!take(Forged().add(S_IFLNK, "up", beside).add(S_IFREG, "up/x", "bad").end()));
  CHECK(!take(Forged().add(S_IFLNK, "x", beside + "/x").add(S_IFREG, "x", "bad").end()));
  CHECK(listing(beside) == "out");
  CHECK(listing(out).empty());
}

TEST_CASE_FIXTURE(Home, "a link that points outside is left out, however it gets there") {
  REQUIRE(take(Forged()
                   .add(S_IFLNK, "absolute", "/etc")
                   .add(S_IFLNK, "up", "../x")
                   .add(S_IFLNK, "self", ".")
                   .add(S_IFLNK, "roundabout", "self/..")
                   .add(S_IFDIR, "d")
                   .add(S_IFLNK, "d/near", "../self")
                   .add(S_IFLNK, "d/far", "../..")
                   .end()));
  CHECK(listing(out) == "d self");
  CHECK(listing(out + "/d") == "near");
  CHECK(std::count_if(arrivals.begin(), arrivals.end(),
                      [](const auto& one) { return one.fate == Arrival::Fate::left_out; }) == 4);
}

TEST_CASE_FIXTURE(Home, "nothing is written through a link that is there already") {
  scratch.write("deep/out/keep", "");
  scratch.write("elsewhere/f", "mine");
  link(scratch / "elsewhere", "deep/out/d");
  link(scratch / "elsewhere/f", "deep/out/f");
  REQUIRE(take(Forged().add(S_IFDIR, "d").add(S_IFREG, "d/g", "1").add(S_IFREG, "f", "2").end()));
  CHECK(listing(scratch / "elsewhere") == "f");
  CHECK(content(scratch / "elsewhere/f") == "mine");
  CHECK(content(out + "/d.item1/g") == "1");
  CHECK(content(out + "/f.item1") == "2");
}

TEST_CASE_FIXTURE(Home, "a name that is taken gets the item's mark, and a repeat changes nothing") {
  const auto file = [](const char* text) { return Forged().add(S_IFREG, "r.txt", text).end(); };
  for (int round = 0; round < 2; ++round) {
    REQUIRE(take(file("one"), "item1"));
    REQUIRE(take(file("two"), "item2"));
    CHECK(arrivals.at(0).renamed);
    CHECK(arrivals.at(0).fate == (round == 0 ? Arrival::Fate::written : Arrival::Fate::present));
    CHECK(listing(out) == "r.item2.txt r.txt");
  }
  REQUIRE(take(file("six"), "item2"));
  CHECK(content(out + "/r.txt") + content(out + "/r.item2.txt") + content(out + "/r.item2-2.txt") ==
        "onetwosix");

  const std::string longest(255, 'n');
  REQUIRE(take(Forged().add(S_IFREG, longest, "1").end()));
  REQUIRE(take(Forged().add(S_IFREG, longest, "2").end()));
  CHECK(content(out + "/" + arrivals.at(0).path) == "2");
}

TEST_CASE_FIXTURE(Home, "the parcel disk reads an item's input from any chunk, or says why not") {
  scratch.write("spool/files3/left", "");
  const std::string input(file_settings.chunk_bytes + 5, 'v');
  scratch.write("in-20", input);
  ParcelDisk disk({.spool = scratch / "spool"});
  Stage stage(disk, remote(MemberId{1}, Role::parcel_disk));
  stage.give(msg::Start{});
  CHECK(listing(scratch / "spool").empty());

  msg::JobSpec spec = sending({"in-{}"});
  spec.cwd = scratch.path();
  spec.segments = {{10, 10, 2}};
  const auto ask = [&](std::uint64_t position, std::uint64_t offset) {
    stage.give(msg::ReadParcel{.spec = encode(spec).copy(), .position = position, .offset = offset},
               remote(MemberId{2}, Role::courier), position + 1);
  };
  ask(1, file_settings.chunk_bytes);
  const auto second = stage.take<msg::ParcelChunk>();
  ask(1, 0);
  auto first = stage.take<msg::ParcelChunk>().message;
  CHECK(first.version == second->version);
  first.bytes.insert(first.bytes.end(), second->bytes.begin(), second->bytes.end());
  REQUIRE(take(first.bytes));
  CHECK((content(out + "/in-20") == input));

  ask(0, 0);
  CHECK(stage.take<msg::Failure>()->message.find("in-10: No such file") != std::string::npos);
  ask(2, 0);
  CHECK(stage.take<msg::Failure>()->fault == Fault::failed);
}

}  // namespace
}  // namespace mesh::test
