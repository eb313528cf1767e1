// The collector and the blob disk together, with the leader and the pins played by hand.
#include "blobs/collector.hpp"

#include <functional>

#include "blob_disk/memory_blobs.hpp"
#include "blobs/blob_disk.hpp"
#include "schema/consensus.hpp"
#include "support/stage.hpp"

namespace mesh::collector_test {

constexpr MemberId ada{1};
constexpr MemberId leader{2};
constexpr Duration grace = BlobLimits{}.grace;

using msg::BlobStanding;

class Keeper {
 public:
  explicit Keeper(std::optional<std::uint64_t> quota = {}) {
    files->limits.quota_bytes = quota;
    disk_actor_ = sim::make_blob_disk(files);
    disk.emplace(*disk_actor_, remote(ada, Role::blob_disk));
    disk->give(msg::Start{});
    collector.give(msg::Start{});
    collector.give(msg::FleetView{.term = Term{1}, .leader = leader});
  }

  std::string adopt(const std::string& content, BlobStanding standing) {
    files->spool["out"] = to_bytes(as_bytes(content));
    disk->give(msg::BlobAdoptOutput{.path = "out"});
    std::string hash = disk->take<msg::BlobHere>()->hash;
    book[hash] = standing;
    if (standing == BlobStanding::held) listed.insert(hash);
    return hash;
  }
  void upload(const std::string& content) {
    const Bytes bytes = to_bytes(as_bytes(content));
    disk->give(msg::BlobWrite{.hash = sha256(bytes), .bytes = bytes, .last = true});
  }
  bool has(const std::string& hash) const { return files->blobs.contains(hash); }

  void pass(Duration time) {
    for (; time > 0s; time -= 500ms) {
      disk->pass(500ms);
      collector.pass(500ms);
      while (deliver()) disk->pass();
    }
  }

  std::shared_ptr<sim::MemoryBlobs> files = std::make_shared<sim::MemoryBlobs>();
  std::optional<test::Stage> disk;
  Collector collector_actor;
  test::Stage collector{collector_actor, remote(ada, Role::collector)};

  std::map<std::string, BlobStanding> book;
  std::set<std::string> listed;
  std::map<Role, std::vector<std::string>> pins;
  bool leads = true;
  int reads = 0;
  std::function<void()> after_verdict = [] {};

 private:
  bool deliver() {
    const auto for_collector =
        std::find_if(disk->outbox.begin(), disk->outbox.end(),
                     [](auto& one) { return one.to.role == Role::collector; });
    if (for_collector != disk->outbox.end()) {
      collector.give(for_collector->payload, local(Role::blob_disk), for_collector->tag);
      disk->outbox.erase(for_collector);
      return true;
    }
    if (collector.outbox.empty()) return false;
    const Envelope mail = collector.outbox.front();
    collector.outbox.pop_front();
    if (mail.to.role == Role::blob_disk) {
      disk->give(mail.payload, mail.from, mail.tag);
    } else if (mail.to.role == Role::replica) {
      collector.give(leads ? answer(mail.payload) : encode(msg::NotLeader{}), mail.to, mail.tag);
    } else if (mail.payload.is<msg::BlobPinsQuery>()) {
      collector.give(msg::BlobPins{.hashes = pins[mail.to.role]}, mail.to, mail.tag);
    }
    return true;
  }

  Payload answer(const Payload& request) {
    if (const auto proposal = request.as<msg::Propose>()) {
      const auto noted = decode<msg::NoteCopies>(proposal->body);
      for (const msg::BlobCopy& copy : noted->copies) {
        listed.erase(copy.hash);
        if (copy.held) listed.insert(copy.hash);
      }
      return msg::Done{};
    }
    const auto read = request.as<msg::Read>();
    REQUIRE_FALSE(read->stale);
    ++reads;
    const auto query = Payload{read->kind, read->body}.as<msg::BlobStandingsQuery>();
    if (!query) return msg::HeldBlobs{.hashes = {listed.begin(), listed.end()}};
    msg::BlobStandings found;
    for (const std::string& hash : query->hashes) found.standings.push_back(book[hash]);
    after_verdict();
    return found;
  }

  std::unique_ptr<Actor> disk_actor_;
};

TEST_CASE("an unnamed blob goes after its grace, a spare one much later, and a held one never") {
  Keeper member;
  const std::string unnamed = member.adopt("a", BlobStanding::unnamed);
  const std::string spare = member.adopt("b", BlobStanding::spare);
  const std::string held = member.adopt("c", BlobStanding::held);
  member.pass(grace - 1s);
  CHECK(member.has(unnamed));
  member.pass(grace);
  CHECK_FALSE(member.has(unnamed));
  CHECK(member.has(spare));
  member.pass(6 * grace);
  CHECK_FALSE(member.has(spare));
  CHECK(member.has(held));
  CHECK(member.reads < 12);
  member.disk->give(msg::BlobUsageQuery{});
  CHECK(member.disk->take<msg::BlobUsage>()->bytes == 1);
}

TEST_CASE("a blob that may be about to be named stays") {
  Keeper member;
  const std::string hash = member.adopt("a", BlobStanding::unnamed);
  SUBCASE("a result that is not yet committed has it") {
    member.pins[Role::executor] = {hash};
  }
  SUBCASE("a service uses it") {
    member.pins[Role::blobs] = {hash};
  }
  SUBCASE("it is uploaded again between the verdict and the removal") {
    member.after_verdict = [&] { member.upload("a"); };
  }
  SUBCASE("the leader no longer leads") {
    member.leads = false;
  }
  member.pass(5 * grace);
  CHECK(member.has(hash));

  member.pins.clear();
  member.after_verdict = [] {};
  member.leads = true;
  member.pass(3 * grace);
  CHECK_FALSE(member.has(hash));
}

TEST_CASE("no grace runs out while there is no leader, or just after") {
  Keeper member;
  const std::string hash = member.adopt("a", BlobStanding::unnamed);
  member.collector.give(msg::FleetView{.term = Term{2}});
  member.pass(3 * grace);
  member.collector.give(msg::FleetView{.term = Term{2}, .leader = leader});
  member.pass(grace - 1s);
  CHECK(member.has(hash));
}

TEST_CASE("a timer that fires early is set again") {
  Collector collector;
  const Address self = remote(ada, Role::collector);
  const auto timers_after = [&](const Payload& mail, Duration time) {
    Context context(self, Instant{time}, 0, {self});
    collector.receive({self, self, 0, mail}, context);
    std::vector<Payload> timers;
    for (const Effect& made : context.effects()) {
      if (const auto* timer = std::get_if<effect::Timer>(&made)) timers.push_back(timer->payload);
    }
    return timers;
  };
  timers_after(msg::Start{}, 0s);
  const Payload tick = timers_after(msg::FleetView{.leader = leader}, 0s).at(0);
  CHECK(timers_after(tick, CollectorSettings{}.first_pause - 1ms).size() == 1);
}

TEST_CASE("a disk of more than one page is collected whole") {
  Keeper member;
  for (std::size_t i = 0; i <= 2 * BlobDiskSettings{}.page_blobs; ++i) {
    member.adopt(std::to_string(i), BlobStanding::unnamed);
  }
  member.pass(grace + 1min);
  CHECK(member.files->blobs.empty());
}

TEST_CASE("the book hears of copies that are missing or have decayed, and of those that return") {
  Keeper member;
  const std::string missing = member.adopt("a", BlobStanding::held);
  const std::string decayed = member.adopt("b", BlobStanding::held);
  member.files->blobs.erase(missing);
  member.files->blobs[decayed] = {'x'};
  member.pass(5s);
  CHECK(member.listed == std::set{decayed});
  member.pass(7 * grace);
  CHECK(member.listed.empty());
  member.upload("a");
  member.pass(1s);
  CHECK(member.listed == std::set{missing});
}

TEST_CASE("a copy that the book needs and does not list is offered, if it is sound") {
  Keeper member;
  const std::string sound = member.adopt("a", BlobStanding::held);
  member.files->blobs[member.adopt("b", BlobStanding::held)] = {'x'};
  member.adopt("c", BlobStanding::spare);
  member.listed.clear();
  member.pass(5s);
  CHECK(member.listed == std::set{sound});
}

TEST_CASE("an upload waits while spare copies make room, and is refused when there are none") {
  Keeper member(100);
  const std::string held = member.adopt(std::string(50, 'h'), BlobStanding::held);
  const std::string spare = member.adopt(std::string(30, 's'), BlobStanding::spare);
  member.pass(1min);
  REQUIRE(member.has(spare));
  member.upload(std::string(40, 'u'));
  CHECK(member.disk->none<msg::BlobHere>());
  member.pass(2s);
  const std::string uploaded = member.disk->take<msg::BlobHere>()->hash;
  CHECK_FALSE(member.has(spare));

  member.pass(1min);
  member.upload(std::string(40, 'v'));
  member.pass(5s);
  CHECK(member.disk->take<msg::Failure>()->message ==
        "blobs take 90B of the member's quota of 100B, which leaves no room for 40B more; free "
        "some with `mesh forget JOB`, or raise `mesh-node --blob-quota`");
  CHECK(member.has(held));
  CHECK(member.has(uploaded));
}

TEST_CASE("outputs and kept copies leave the last tenth of the quota to reads") {
  Keeper member(100);
  member.adopt(std::string(85, 'h'), BlobStanding::held);
  test::Stage& disk = *member.disk;
  member.files->spool["out"] = Bytes(10);
  disk.give(msg::BlobAdoptOutput{.path = "out"});
  CHECK(disk.take<msg::Failure>()->fault == Fault::unavailable);
  CHECK(member.files->spool.contains("out"));
  disk.give(msg::BlobUsageQuery{});
  CHECK_FALSE(disk.take<msg::BlobUsage>()->trouble.empty());

  disk.give(msg::BlobResume{.hash = sha256({}), .size = 10, .kept = true},
            local(Role::transfer, 1));
  CHECK(disk.take<msg::Failure>()->fault == Fault::unavailable);
  disk.give(msg::BlobResume{.hash = sha256({}), .size = 10}, local(Role::transfer, 2));
  disk.take<msg::BlobResumed>();

  member.files->spool["out"] = Bytes(91);
  disk.give(msg::BlobAdoptOutput{.path = "out"});
  CHECK(disk.take<msg::Failure>()->fault == Fault::failed);
  CHECK(member.files->spool.empty());
}

TEST_CASE("under the default quota an output never waits for the room that it takes itself") {
  Keeper member;
  member.files->spool["out"] = Bytes(3500);
  SUBCASE("it fits") {
    member.files->free_bytes = 6500;
    member.disk->give(msg::BlobAdoptOutput{.path = "out"});
    CHECK(member.disk->take<msg::BlobHere>()->size == 3500);
  }
  SUBCASE("it never could") {
    member.files->free_bytes = 1000;
    member.disk->give(msg::BlobAdoptOutput{.path = "out"});
    CHECK(member.disk->take<msg::Failure>()->fault == Fault::failed);
  }
}

TEST_CASE("a use that has been forgotten counts as later than it was, never as earlier") {
  BlobUses uses(4);
  const auto hash = [](int number) { return sha256(as_bytes(std::to_string(number))); };
  for (int i = 1; i <= 20; ++i) uses.note(hash(i), BlobUse::expected, Instant{i * 1s});
  for (int i = 1; i <= 20; ++i) CHECK(uses.of(hash(i)).expected >= Instant{i * 1s});
  CHECK(uses.of(hash(1)).expected < Instant{19s});
  CHECK(uses.of(hash(20)).uploaded == Instant{});
}

}  // namespace mesh::collector_test
