// The blobs actor and a transfer by hand, and three members' blobs together in virtual time.
#include "blobs/blobs.hpp"

#include <functional>

#include "base/runtime.hpp"
#include "base/sha256.hpp"
#include "blob_disk/memory_blobs.hpp"
#include "blobs/transfer.hpp"
#include "support/stage.hpp"

namespace mesh::blobs_test {

constexpr MemberId ada{1};
constexpr MemberId bob{2};
constexpr MemberId cy{3};

msg::FleetView three_voters() {
  msg::FleetView view;
  for (const MemberId id : {ada, bob, cy}) {
    view.members.push_back({.record = {{.id = id, .name = "m" + std::to_string(raw(id))}},
                            .presence = msg::Presence::alive,
                            .voter = true});
  }
  return view;
}

bool fails_with(const Payload& answer, std::string_view words) {
  const auto refusal = answer.as<msg::Failure>();
  return refusal && refusal->message.find(words) != std::string::npos;
}

class Listener final : public Actor {
 public:
  explicit Listener(std::function<void(const Envelope&)> hear) : hear_(std::move(hear)) {}
  void receive(const Envelope& mail, Context& /*context*/) override { hear_(mail); }

 private:
  std::function<void(const Envelope&)> hear_;
};

/// Member 1 asks. The blob is three chunks long, and nobody has it yet.
class Trio {
 public:
  Trio() {
    for (const MemberId id : {ada, bob, cy}) {
      disks[id] = std::make_shared<sim::MemoryBlobs>();
      sites_[id] = runtime_->add_site(id, [this](const Address& address) { return make(address); });
      for (const Role role : {Role::link, Role::desk, Role::blob_disk, Role::blobs}) {
        sites_[id]->start(local(role), msg::Start{});
      }
      sites_[id]->post({.to = local(Role::blobs), .payload = three_voters()});
    }
  }

  Payload ask(const Payload& request, Duration limit = 100ms) {
    answer_.reset();
    const Instant deadline = runtime_->now() + limit;
    sites_[ada]->post({remote(ada, Role::desk), local(Role::blobs), 5, request});
    do {
      while (runtime_->runnable() > 0) runtime_->run_one(0);
    } while (!answer_ && runtime_->fire_next_timer() && runtime_->now() <= deadline);
    REQUIRE(answer_.has_value());
    return answer_.value();
  }
  void put(MemberId member) { disks[member]->blobs[hash] = content; }
  bool has(MemberId member) {
    const auto found = disks[member]->blobs.find(hash);
    return found != disks[member]->blobs.end() && found->second == content;
  }

  Bytes content = Bytes(2 * TransferSettings{}.chunk_bytes + 7, 'x');
  std::string hash = sha256(content);
  std::map<MemberId, std::shared_ptr<sim::MemoryBlobs>> disks;
  std::function<bool(const Envelope&)> drops = [](const Envelope& /*mail*/) { return false; };

 private:
  std::unique_ptr<Actor> make(const Address& address) {
    if (address.role == Role::blobs) return std::make_unique<Blobs>();
    if (address.role == Role::transfer) return std::make_unique<Transfer>();
    if (address.role == Role::blob_disk) return sim::make_blob_disk(disks[address.member]);
    return std::make_unique<Listener>([this, address](const Envelope& mail) {
      if (mail.payload.is<msg::Start>()) return;
      if (address.role == Role::desk) answer_ = mail.payload;
      if (address.role == Role::link && !drops(mail)) sites_[mail.to.member]->post(mail);
    });
  }

  std::optional<Payload> answer_;
  std::unique_ptr<SteppedRuntime> runtime_ = SteppedRuntime::make();
  std::map<MemberId, std::shared_ptr<Site>> sites_;
};

TEST_CASE("a read fetches the blob from whoever has it, when the named holder does not") {
  Trio trio;
  SUBCASE("of several chunks") {}
  SUBCASE("that is empty") {
    trio.content.clear();
    trio.hash = sha256({});
  }
  trio.put(cy);
  const auto read = trio.ask(msg::BlobRead{.hash = trio.hash, .holders = {bob}, .length = 4});
  CHECK(read.as<msg::BlobBytes>().value().size == trio.content.size());
  CHECK(trio.has(ada));
}

TEST_CASE("a chunk that is lost is asked for again") {
  Trio trio;
  trio.put(bob);
  int chunks = 0;
  trio.drops = [&](const Envelope& mail) { return mail.bulk && ++chunks == 2; };
  CHECK(trio.ask(msg::BlobFetch{.hash = trio.hash}, 3s).is<msg::BlobHere>());
  CHECK(trio.has(ada));
}

TEST_CASE("a holder that stops half way gives way to the next, which sends only the rest") {
  Trio trio;
  trio.put(bob);
  trio.put(cy);
  int chunks = 0;
  std::vector<std::uint64_t> from_the_next;
  trio.drops = [&](const Envelope& mail) {
    if (mail.bulk && mail.from.member == cy) {
      from_the_next.push_back(mail.payload.as<msg::BlobChunk>().value().offset);
    }
    return mail.bulk && mail.from.member == bob && ++chunks > 1;
  };
  CHECK(trio.ask(msg::BlobFetch{.hash = trio.hash, .holders = {bob}}, 11s).is<msg::BlobHere>());
  CHECK(trio.has(ada));
  CHECK(trio.disks[ada]->drafts.empty());
  const std::uint64_t chunk = TransferSettings{}.chunk_bytes;
  CHECK(from_the_next == std::vector{chunk, 2 * chunk});
}

TEST_CASE(
    "a copy that failed is taken up where it stopped, or from the start if that part is bad") {
  Trio trio;
  trio.put(bob);
  int chunks = 0;
  trio.drops = [&](const Envelope& mail) { return mail.bulk && ++chunks > 2; };
  CHECK(fails_with(trio.ask(msg::BlobFetch{.hash = trio.hash}, 20s), "m2: stopped sending"));
  int expected = 1;
  SUBCASE("sound") {}
  SUBCASE("bad") {
    trio.disks[ada]->drafts.at(trio.hash)[3] = 'y';
    expected = 1 + 3;
  }
  chunks = 0;
  trio.drops = [&](const Envelope& mail) {
    chunks += mail.bulk ? 1 : 0;
    CHECK_FALSE(mail.payload.is<msg::BlobDoubt>());
    return false;
  };
  CHECK(trio.ask(msg::BlobFetch{.hash = trio.hash}).is<msg::BlobHere>());
  CHECK(trio.has(ada));
  CHECK(chunks == expected);
}

TEST_CASE("a damaged copy is replaced, and damaged bytes from a holder are not accepted") {
  Trio trio;
  for (const MemberId member : {ada, bob, cy}) trio.put(member);
  trio.disks[ada]->blobs[trio.hash][9] = 'y';
  // Member 2's copy decays after it was checked.
  trio.drops = [&](const Envelope& mail) {
    if (mail.from.member == bob) trio.disks[bob]->blobs[trio.hash].back() = 'y';
    return false;
  };
  CHECK(trio.ask(msg::BlobFetch{.hash = trio.hash, .holders = {bob}}).is<msg::BlobHere>());
  CHECK(trio.has(ada));
  CHECK_FALSE(trio.disks[bob]->blobs.contains(trio.hash));
}

TEST_CASE("a blob that nobody has fails in bounded time, naming who was asked") {
  Trio trio;
  trio.drops = [](const Envelope& mail) { return mail.to.member == cy; };
  const Payload answer = trio.ask(msg::BlobFetch{.hash = trio.hash}, 4s);
  CHECK(fails_with(answer, "m2: has no sound copy; m3: did not answer"));
  CHECK(found_no_holder(answer.as<msg::Failure>().value()));
}

TEST_CASE("a blob that arrives from a client during a fruitless search is found after all") {
  Trio trio;
  trio.drops = [&](const Envelope& /*mail*/) {
    trio.put(ada);
    return false;
  };
  CHECK(trio.ask(msg::BlobFetch{.hash = trio.hash}).is<msg::BlobHere>());
}

TEST_CASE("a majority is reached without a silent voter, and not without two") {
  Trio trio;
  trio.put(ada);
  const msg::BlobSecure request{.hash = trio.hash, .spread = msg::Copies::majority};
  trio.drops = [](const Envelope& /*mail*/) { return true; };
  CHECK(trio.ask(request, 9s).as<msg::Failure>().value().fault == msg::Fault::unavailable);

  trio.drops = [](const Envelope& mail) { return mail.to.member == bob; };
  CHECK(trio.ask(request).as<msg::BlobSecured>().value().holders == std::vector{ada, cy});
  CHECK(trio.has(cy));
}

TEST_CASE("full disks give no false acknowledgement, and take copies again when there is room") {
  Trio trio;
  trio.put(ada);
  trio.disks[bob]->full = trio.disks[cy]->full = true;
  CHECK(fails_with(trio.ask(msg::BlobSecure{.hash = trio.hash}, 2s), "No space left"));
  const msg::BlobSecure pair{.hash = trio.hash, .spread = msg::Copies::pair};
  CHECK(trio.ask(pair, 3s).as<msg::BlobSecured>().value().holders == std::vector{ada});

  trio.disks[cy]->full = false;
  CHECK(trio.ask(pair, 3s).as<msg::BlobSecured>().value().holders == std::vector{ada, cy});
}

TEST_CASE("requests for one blob share a transfer, and only so many transfers run at once") {
  Blobs blobs;
  test::Stage stage(blobs, remote(ada, Role::blobs));
  stage.give(three_voters());
  const std::size_t most = BlobsSettings{}.max_transfers;
  for (std::size_t i = 0; i <= 2 * most + 1; ++i) {
    stage.give(msg::BlobFetch{.hash = sha256(as_bytes(std::to_string(i / 2)))}, {}, i);
  }
  for (const auto& find : stage.take_all<msg::BlobFind>()) stage.give(msg::Failure{}, {}, find.tag);
  CHECK(stage.spawned.size() == most);

  stage.give(msg::BlobHere{}, stage.spawned[0], stage.spawned[0].key);
  CHECK(stage.take_all<msg::BlobHere>().size() == 2);
  CHECK(stage.spawned.size() == most + 1);
  stage.give(msg::Exited{.role = Role::transfer, .key = stage.spawned[1].key, .failure = "x"});
  stage.give(msg::Failure{}, {}, stage.take<msg::BlobFind>().tag);
  CHECK(stage.take_all<msg::Failure>().size() == 2);
}

TEST_CASE("a member that is told to keep a copy takes it from the holders that are named") {
  Blobs blobs;
  test::Stage stage(blobs, remote(ada, Role::blobs));
  stage.give(three_voters());
  stage.give(msg::BlobKeep{.hash = sha256({}), .holders = {cy}}, remote(bob, Role::curator));
  stage.give(msg::Failure{}, local(Role::blob_disk), stage.take<msg::BlobFind>().tag);
  CHECK(stage.take<msg::TransferStart>()->holders == std::vector{cy});
}

TEST_CASE("what a service has fetched is pinned until the service ends") {
  Blobs blobs;
  test::Stage stage(blobs, remote(ada, Role::blobs));
  stage.give(msg::BlobFetch{.hash = sha256({})}, local(Role::service, 7));
  stage.give(msg::BlobHere{}, local(Role::blob_disk), stage.take<msg::BlobFind>().tag);
  stage.give(msg::BlobPinsQuery{});
  CHECK(stage.take<msg::BlobPins>()->hashes == std::vector{sha256({})});
  stage.give(msg::Exited{.role = Role::service, .key = 7});
  stage.give(msg::BlobPinsQuery{});
  CHECK(stage.take<msg::BlobPins>()->hashes.empty());
}

TEST_CASE("of the checkpoints that a rank has fetched, only the last is pinned") {
  Blobs blobs;
  test::Stage stage(blobs, remote(ada, Role::blobs));
  for (const std::string_view life : {"first", "second"}) {
    stage.give(msg::BlobFetch{.hash = sha256(as_bytes(life))}, local(Role::rank, 7));
    stage.give(msg::BlobHere{}, local(Role::blob_disk), stage.take<msg::BlobFind>().tag);
  }
  stage.give(msg::BlobPinsQuery{});
  CHECK(stage.take<msg::BlobPins>()->hashes == std::vector{sha256(as_bytes("second"))});
}

TEST_CASE("another member cannot answer for the blob disk, or for a transfer") {
  Blobs blobs;
  test::Stage stage(blobs, remote(ada, Role::blobs));
  stage.give(three_voters());
  stage.give(msg::BlobFetch{.hash = sha256({})});
  const std::uint64_t tag = stage.take<msg::BlobFind>().tag;
  stage.give(msg::BlobHere{.path = "/other"}, remote(bob, Role::blob_disk), tag);
  CHECK(stage.none<msg::BlobHere>());
  stage.give(msg::Failure{}, local(Role::blob_disk), tag);
  const Address transfer = stage.spawned.at(0);
  stage.give(msg::BlobHere{.path = "/other"}, transfer.on(bob), transfer.key);
  CHECK(stage.none<msg::BlobHere>());
}

TEST_CASE("a transfer takes chunks only from the holder that it asked") {
  Transfer transfer;
  test::Stage stage(transfer, remote(ada, Role::transfer, 4));
  stage.give(msg::TransferStart{.hash = sha256({}), .holders = {cy}});
  stage.give(three_voters());
  stage.give(msg::BlobChunk{.size = 4}, stage.take<msg::BlobPull>().to);
  stage.give(msg::BlobResumed{}, local(Role::blob_disk), stage.take<msg::BlobResume>().tag);
  const auto pull = stage.take<msg::BlobPull>();
  stage.give(msg::BlobChunk{.bytes = Bytes(4)}, remote(bob, Role::blob_disk), pull.tag);
  CHECK(stage.none<msg::BlobWrite>());
  stage.give(msg::BlobChunk{.bytes = Bytes(4)}, pull.to, pull.tag);
  stage.take<msg::BlobWrite>();
}

TEST_CASE("requests that wait for the blob disk fail when it ends") {
  Blobs blobs;
  test::Stage stage(blobs, remote(ada, Role::blobs));
  stage.give(msg::BlobAdopt{.path = "spool/1"});
  stage.give(msg::BlobFetch{.hash = sha256({})});
  stage.give(msg::Exited{.role = Role::blob_disk});
  CHECK(stage.take_all<msg::Failure>().size() == 2);
}

TEST_CASE("a transfer asks for more only as the disk takes it, and leaves a holder that is lost") {
  Transfer transfer;
  test::Stage stage(transfer, remote(ada, Role::transfer, 4));
  const TransferSettings settings;
  msg::FleetView view = three_voters();
  stage.give(msg::TransferStart{.hash = sha256({}), .holders = {cy}});
  stage.give(view);
  const Address holder = stage.take<msg::BlobPull>().to;
  CHECK(holder == remote(cy, Role::blob_disk));
  stage.give(msg::BlobChunk{.size = std::uint64_t{1} << 40U}, holder);
  stage.give(msg::BlobResumed{}, local(Role::blob_disk), stage.take<msg::BlobResume>().tag);
  const auto pulls = stage.take_all<msg::BlobPull>();
  REQUIRE(pulls.size() == settings.window);

  stage.give(msg::BlobChunk{.bytes = Bytes(settings.chunk_bytes)}, holder, pulls[0].tag);
  stage.pass(1min);
  CHECK(stage.none<msg::BlobPull>());
  stage.give(msg::Done{}, local(Role::blob_disk), stage.take<msg::BlobWrite>().tag);
  CHECK(stage.take_all<msg::BlobPull>().size() == 1);

  view.members[2].presence = msg::Presence::lost;
  stage.give(view);
  stage.pass(2 * settings.beat);
  CHECK(stage.take<msg::BlobPull>().to == remote(bob, Role::blob_disk));
}

}  // namespace mesh::blobs_test
