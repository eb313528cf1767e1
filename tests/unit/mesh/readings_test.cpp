// What watchers read of a job, its failures and its picture, and of services.
#include <sys/mman.h>

#include "../images/tiles.hpp"
#include "fake_member.hpp"
#include "schema/sums.hpp"
#include "show/interrupt.hpp"
#include "watch/readings.hpp"

namespace mesh::test {
namespace {

struct Readings : CommandLine {
  Readings() {
    member.on<msg::JobImageQuery>([this](const auto& /*query*/) -> Payload {
      if (refused) return failure("job 7 belongs to ada");
      image.spec = encode(spec).copy();
      return image;
    });
    member.on<msg::BlobRead>([this](const auto& read) -> Payload {
      if (!blobs.contains(read.hash)) return FakeMember::silence();
      const std::string_view blob = as_text(blobs[read.hash]);
      const auto part = blob.substr(std::min(read.offset, blob.size()), read.length);
      return msg::BlobBytes{.size = blob.size(), .bytes = to_bytes(as_bytes(part))};
    });
    member.answer<msg::DecisionsQuery>(
        msg::Decisions{.decisions = {{.serial = 1}, {.serial = 2}, {.serial = 3}}});
    member.listen(folder);
    cli::Client once(client.place(), console);
    known = *cli::read_fleet(once);
  }

  static std::string json(const Result<cli::Record>& record) {
    REQUIRE(record);
    return cli::to_json(*record);
  }

  /// Without the mark of a stale answer. The member serves one connection at a time, so this comes
  /// before any reading.
  std::string printed_by(const Words& words) {
    const std::string out = mesh(words).out;
    return out.substr(0, out.rfind(",\"stale\":"));
  }

  void fail(std::uint64_t position, msg::Output output) {
    results.push_back(result_of(position, "", "exit code 1"));
    results.back().notes.front().outputs = {std::move(output)};
    ++view.failed;
  }

  /// Pixel `position` of a picture of 4x1.
  static Bytes pixel(unsigned position) { return flat_tile(header(4, 1, position, 0, 1, 1), 0.5F); }

  void finish_tile(unsigned position) {
    results.push_back(result_of(position, ""));
    results.back().notes.front().outputs = {
        {.stream = msg::Stream::payload, .bytes = pixel(position)}};
    ++image.version;
  }

  std::string picture(JobId job = JobId{7}) const {
    const auto png = cli::read_picture(from, job);
    REQUIRE(png);
    return *png;
  }

  std::string picture_after(const std::string& old) const {
    for (const Instant deadline = cli::now() + 60s; cli::now() < deadline; cli::nap(1ms)) {
      if (std::string png = picture(); png != old) return png;
    }
    FAIL("the picture does not change");
    return old;
  }

  msg::JobImage image{.sum = {msg::ImageSum{}}};
  bool refused = false;
  Descriptor said{::memfd_create("said", MFD_CLOEXEC)};
  cli::Console console{said.get(), said.get()};
  cli::Client client{{.folder = {folder}}, console};
  cli::Fleet known;
  cli::Reading from{client, known};
};

TEST_CASE_FIXTURE(Readings, "a job and a service are read as their commands print them") {
  spec.image = "/out.png";
  services = {{.name = "cache", .state = msg::ServiceState::running},
              {.name = "former", .state = msg::ServiceState::stopped}};
  const std::string job = printed_by({"job", "7", "--json"});
  const std::string service = printed_by({"explain", "cache", "--json"});
  CHECK(json(cli::read_job(from, view.id)) == job + ",\"has_image\":true}\n");
  CHECK(json(cli::read_service(from, "cache")) == service + "}\n");
  CHECK(has(json(cli::read_services(from)), "cache"));
  CHECK_FALSE(has(json(cli::read_services(from)), "former"));
  CHECK_FALSE(cli::read_service(from, "none"));
  console.flush();
  CHECK(content_of(said.get()).empty());
}

TEST_CASE_FIXTURE(Readings, "a limit keeps the newest decisions") {
  CHECK(json(cli::read_decisions(from, 2)).starts_with(R"({"decisions":[{"serial":2,)"));
  CHECK(json(cli::read_decisions(from, 9)).starts_with(R"({"decisions":[{"serial":1,)"));
}

TEST_CASE_FIXTURE(Readings, "failures show the end of each output, and outlast a silent holder") {
  set_items(1'000'000'000);
  const std::string end(4095, 'x');
  blobs["long"] = to_bytes(as_bytes("first \u00e9" + end));
  fail(1, {.stream = msg::Stream::err, .size = blobs["long"].size(), .hash = "long"});
  fail(2, {.size = 9000, .hash = "lost"});
  fail(999'999'999, {.size = 4, .bytes = to_bytes(as_bytes("late"))});
  results.push_back(result_of(0, "fine"));
  const std::string read = json(cli::read_failures(from, view.id, 10));
  CHECK(read.starts_with(R"({"failures":[{"item":2,"value":null,"result":1,"member":"m1",)"));
  CHECK(has(read, R"("stdout":"","stderr":")" + end + R"(","cut":true,"unread":false})"));
  CHECK(has(read, R"("unread":true},{"item":1000000000,)"));
  CHECK(has(read, R"("stdout":"late","stderr":"","cut":false,"unread":false}],"more":false})"));
  CHECK(member.heard<msg::ResultsQuery>().size() <= 8);
}

TEST_CASE_FIXTURE(Readings, "of many failures, few more are fetched than are shown") {
  set_items(500);
  for (std::uint64_t position = 0; position < 500; ++position) fail(position, {});
  const auto read = cli::read_failures(from, view.id, UINT64_MAX);
  CHECK(json(read).ends_with("\"more\":true}\n"));
  CHECK(std::get<cli::Records>(read->front().value).size() == 100);
  CHECK(member.heard<msg::ResultsQuery>().back().wanted.back().end() == 101);
}

TEST_CASE_FIXTURE(Readings, "a picture gains each tile once, and costs nothing while it stands") {
  set_items(4);
  finish_tile(0);
  const std::string first = picture();
  CHECK(first.starts_with("\x89PNG"));
  const std::size_t pages = member.heard<msg::ResultsQuery>().size();
  CHECK(picture() == first);
  CHECK(member.heard<msg::ResultsQuery>().size() == pages);

  finish_tile(1);
  const std::string second = picture_after(first);
  CHECK(member.heard<msg::ResultsQuery>().back().wanted.front().first() == 1);
  CHECK(second == picture(JobId{8}));

  // The fleet folds a tile that the watcher has never seen, and releases all three.
  Canvas sum;
  for (unsigned position = 0; position < 3; ++position) add(sum, position, pixel(position));
  finish_tile(2);
  finish_tile(3);
  image.over = true;
  const std::string whole = picture(JobId{9});
  blobs["sum"] = saved(sum);
  image.sum = {{.serial = 1, .hash = "sum", .folded = {Range{0, 3}}}};
  results.erase(results.begin(), results.begin() + 3);
  CHECK(whole != second);
  CHECK(picture() == whole);

  spec.exposure = 2;
  CHECK(picture() != whole);
}

TEST_CASE_FIXTURE(Readings, "a picture that is kept goes only to whom the fleet would show it") {
  CHECK(has(cli::read_picture(from, view.id).error().message, "no tile has come yet"));
  finish_tile(0);
  image.over = true;
  CHECK(cli::read_picture(from, view.id));
  refused = true;
  CHECK_FALSE(cli::read_picture(from, view.id));
}

}  // namespace
}  // namespace mesh::test
