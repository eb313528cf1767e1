// Each item is in the picture exactly once, whatever happens on the way.
#include <rapidcheck.h>

#include "base/random.hpp"
#include "studio.hpp"

namespace mesh::test {
namespace {

/// Each item has a pixel of its own, so an item that is added twice or never changes the sum.
Bytes payload_of(std::uint64_t position) {
  const auto x = static_cast<unsigned>(position);
  return flat_tile(header(64, 1, x, 0, 1, 1, 1 + x), 0.5F);
}

Bytes sum_of(const RangeSet& items) {
  Canvas canvas;
  for (const Range range : items) {
    for (auto at = range.first(); at < range.end(); ++at) add(canvas, 100 + at, payload_of(at));
  }
  return saved(canvas);
}

struct Rendering : Studio {
  void render(std::uint64_t first_item, std::uint64_t end) {
    for (auto at = first_item; at < end; ++at) finish(at, payload_of(at));
  }
  bool shows(const RangeSet& items) const { return job.picture == sum_of(items); }
  Stage& stage() { return *members[0].stage; }
};

TEST_CASE_FIXTURE(Rendering, "the picture improves, and at the end is noted before it is folded") {
  render(0, 12);
  remind();
  CHECK(shows({{0, 12}}));
  render(12, 20);
  remind(100ms);
  CHECK(shows({{0, 12}}));
  remind(900ms);
  CHECK(shows({{0, 20}}));
  remind();
  CHECK(job.paintings == 2);

  render(20, 30);
  job.over = true;
  tell(0);
  while (job.due()) REQUIRE(step(0));
  CHECK(shows({{0, 30}}));
  CHECK(job.sum.serial == 0);
  settle();
  CHECK(job.sum.folded == std::vector<Range>{{0, 30}});
  CHECK(files == std::map<std::string, Bytes>{{job.sum.hash, sum_of({{0, 30}})}});
  CHECK(canvases.empty());

  remind();
  CHECK(job.paintings == 3);
  CHECK(job.sum.serial == 1);
}

TEST_CASE_FIXTURE(Rendering, "a picture that was slow to write is written less often") {
  meddle = [&](const Payload& request, Payload answer) {
    if (request.is<msg::PaintCanvas>()) stage().pass(100ms);
    return answer;
  };
  for (std::uint64_t second = 0; second < 11; ++second) {
    render(second, second + 1);
    remind();
  }
  CHECK(job.paintings == 3);
}

TEST_CASE_FIXTURE(Rendering, "a new tone is painted at once, also from a sum that was put away") {
  render(0, 3);
  job.over = true;
  SUBCASE("while the job runs") {
    job.over = false;
  }
  SUBCASE("after its end") {}
  remind();
  job.spec.exposure = 2;
  ++job.version;
  remind(1ms);
  CHECK(job.tone.exposure == 2);
  CHECK(shows({{0, 3}}));
  CHECK_FALSE(job.due());
}

TEST_CASE_FIXTURE(Rendering, "a job that goes on is folded by time, and sooner by bytes") {
  render(0, 3);
  for (int second = 0; second < 15; ++second) remind();
  CHECK(job.sum.serial == 0);
  remind();
  CHECK(job.sum.serial == 1);
  CHECK(files.size() == 1);

  const Bytes heavy = joined(payload_of(3), Bytes(std::size_t{17} << 20U));
  finish(3, heavy);
  remind();
  CHECK(job.sum.serial == 1);
  finish(4, heavy);
  remind();
  CHECK(job.sum.folded == std::vector<Range>{{0, 5}});
}

TEST_CASE_FIXTURE(Rendering, "a failed item is in no sum, and joins the picture after a retry") {
  render(0, 4);
  job.results[1].failed = true;
  job.over = true;
  remind();
  CHECK(job.sum.folded == std::vector<Range>{{0, 1}, {2, 4}});
  job.over = false;
  remind();
  render(1, 2);
  job.over = true;
  remind();
  CHECK(shows({{0, 4}}));
  CHECK(job.sum.folded == std::vector<Range>{{0, 4}});
}

TEST_CASE_FIXTURE(Rendering, "the lowest item gives the size, though another comes first") {
  finish(1, flat_tile(header(2, 2, 0, 0, 1, 1), 1));
  remind();
  render(0, 1);
  remind();
  CHECK(job.trouble.starts_with("item 101 is left out"));
  CHECK(job.trouble.find("of a 2x2 picture, but the picture is 64x1") != std::string::npos);
}

TEST_CASE_FIXTURE(Rendering, "a slow first item holds the picture back for only a while") {
  render(1, 5);
  for (int second = 0; second < 6; ++second) remind();
  CHECK(shows({{1, 5}}));
}

TEST_CASE_FIXTURE(Rendering, "a job that ends with no tile is told so, and stores no sum") {
  finish(0, {});
  remind();
  CHECK(job.trouble.empty());
  job.over = true;
  remind();
  CHECK(job.trouble.starts_with("no item returned a tile"));
  CHECK_FALSE(job.due());
  CHECK(job.sum.serial == 0);
}

TEST_CASE_FIXTURE(Rendering, "a file that cannot be written is reported, and the sum is kept") {
  paint_failure = "cannot write /out.png: No space left on device";
  render(0, 3);
  remind();
  CHECK(job.trouble == paint_failure);
  SUBCASE("room comes") {
    paint_failure.clear();
    remind();
    CHECK(shows({{0, 3}}));
  }
  SUBCASE("none does") {}
  job.over = true;
  remind();
  CHECK(job.trouble == paint_failure);
  CHECK(files.at(job.sum.hash) == sum_of({{0, 3}}));
}

TEST_CASE_FIXTURE(Rendering, "a payload out of reach keeps the picture due, and is reported") {
  render(0, 3);
  job.over = true;
  out_of_reach = {job.results[1].outputs.front().hash};
  for (int second = 0; second < 32; ++second) remind();
  CHECK(job.due());
  CHECK(job.trouble.starts_with("a payload is missing: nobody has"));
  out_of_reach.clear();
  remind();
  CHECK(shows({{0, 3}}));
  CHECK(job.trouble.empty());
  CHECK_FALSE(job.due());
}

TEST_CASE_FIXTURE(Rendering, "items that another member has just folded are not taken for empty") {
  render(0, 4);
  job.over = true;
  tell(0);
  while (canvases.empty()) step(0);
  tell(1, false);
  settle(1);
  REQUIRE(job.sum.serial == 1);
  CHECK(job.paintings == 0);
  settle(0);
  CHECK(shows({{0, 4}}));
  CHECK(job.trouble.empty());
}

TEST_CASE_FIXTURE(Rendering, "a job that is not spoken of loses its canvas, and all is quiet") {
  render(0, 3);
  remind();
  CHECK(canvases.size() == 1);
  stage().pass(15s);
  settle();
  CHECK(canvases.empty());
  stage().pass(1h);
  CHECK(stage().outbox.empty());
}

TEST_CASE_FIXTURE(Rendering, "more endless jobs than canvases take turns") {
  for (std::uint64_t second = 0; second < 10; ++second) {
    stage().pass(1s);
    for (std::uint64_t id = 1; id <= 9; ++id) {
      jobs[JobId{id}].spec.image = fmt::format("/{}.png", id);
      finish(second, payload_of(second), false, JobId{id});
      tell(0, true, JobId{id});
    }
    settle();
  }
  CHECK(most_canvases == 4);
  for (const auto& [id, one] : jobs) CHECK(one.paintings > 0);
}

/// Forty items, with every fault that an assembler can meet.
class Ordeal : public Rendering {
 public:
  static constexpr std::uint64_t items = 40;

  explicit Ordeal(std::uint64_t seed) : random_(seed) {
    meddle = [this](const Payload& request, Payload answer) -> Payload {
      if (request.is<msg::FoldImage>() && answer.is<msg::Done>()) {
        RC_ASSERT(files.at(job.sum.hash) == sum_of(RangeSet{job.sum.folded}));
      }
      if (request.is<msg::NotePicture>() && !job.due() && job.trouble.empty()) {
        RC_ASSERT(holds_every_result());
      }
      const bool by_easel = request.is<msg::AddTiles>() || request.is<msg::PaintCanvas>();
      if (!faulty_ || by_easel || !random_.one_in(25)) return answer;
      return unavailable("the leader did not answer");
    };
  }

  void happen() {
    const std::size_t member = random_.below(2);
    const std::uint64_t position = random_.below(items);
    const std::uint64_t dice = random_.below(200);
    if (dice < 20 && !job.results.contains(position)) {
      finish(position, payload_of(position), random_.one_in(4));
      job.results[position].failed = random_.one_in(8);
    } else if (dice < 35) {
      members[member].stage->pass(random_.between(0s, 6s));
      tell(member, member == 0);
    } else if (dice < 38) {
      run_again(position);
    } else if (dice == 38) {
      random_.one_in(2) ? restart_assembler(member) : restart_easel(member);
    } else if (dice == 39 && random_.one_in(3)) {
      lose_sum();
    } else {
      step(member);
    }
  }

  void heal() {
    faulty_ = false;
    for (std::uint64_t position = 0; position < items; ++position) {
      if (!job.results.contains(position) || job.results[position].failed) {
        render(position, position + 1);
      }
    }
    ++job.version;
    job.over = true;
    settle(1);
    for (int second = 0; second < 7; ++second) remind();
  }

 private:
  bool holds_every_result() const {
    BlobWindow stored(job.picture);
    const auto canvas = Canvas::load(stored);
    return std::all_of(job.results.begin(), job.results.end(), [&](const auto& one) {
      return one.second.failed || (canvas && canvas->row(0)[one.first].weight == one.first + 1);
    });
  }

  /// A retry of a failed item, or the loss of a payload.
  void run_again(std::uint64_t position) {
    if (RangeSet{job.sum.folded}.contains(position)) return;
    const auto result = job.results.extract(position);
    if (result) files.erase(result.mapped().outputs.front().hash);
  }

  void lose_sum() {
    const RangeSet folded{job.sum.folded};
    std::erase_if(job.results, [&](const auto& one) { return folded.contains(one.first); });
    files.erase(job.sum.hash);
    job.sum = {.serial = job.sum.serial + 1};
  }

  Random random_;
  bool faulty_ = true;
};

TEST_CASE("each item is added once, through restarts, rivals, lost answers and lost blobs") {
  CHECK(rc::check([](std::uint64_t seed) {
    Ordeal ordeal(seed);
    for (int i = 0; i < 1500; ++i) ordeal.happen();
    ordeal.heal();
    RC_ASSERT(ordeal.shows({{0, Ordeal::items}}));
    RC_ASSERT(!ordeal.job.due());
    RC_ASSERT(ordeal.job.trouble.empty());
    RC_ASSERT(ordeal.job.unfolded() == 0U);
  }));
}

}  // namespace
}  // namespace mesh::test
