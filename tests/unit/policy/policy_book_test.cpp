// The policy book takes sound versions one after another, and tells those who follow it.
#include "policy/policy_book.hpp"

#include "blobs/blob_book.hpp"
#include "policy/amounts.hpp"
#include "support/stage.hpp"

namespace mesh {
namespace {

constexpr MemberId here{1};

class Books final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override {
    if (book.handle(mail.payload, context.asker(), leading, context)) return;
    Applying applying{.context = context, .wall_ms = context.wall_ms(), .changes = changes};
    answer_ = book.apply(mail.payload, applying).value();
  }

  Payload give(const Payload& command) {
    stage.give(command);
    return answer_;
  }
  Payload apply(const msg::Policy& policy) {
    return give(msg::ApplyPolicy{.based_on = version(), .policy = {policy}, .user = "ada"});
  }
  std::string refusal(const msg::Policy& policy) {
    return apply(policy).as<msg::Failure>().value_or(msg::Failure{}).message;
  }
  bool set(const std::string& name, const std::string& host, std::uint64_t millis) {
    const Payload answer = give(msg::SetSupply{.name = name, .host = host, .millis = millis});
    return answer.as<msg::PolicyApplied>().value().changed;
  }
  std::uint64_t version() const { return book.policy().version; }

  BlobBook blobs;
  PolicyBook book{blobs};
  bool leading = true;
  std::vector<msg::RowChange> changes;
  test::Stage stage{*this, remote(here, Role::replica)};

 private:
  Payload answer_;
};

msg::Policy two_queues() {
  return {.default_queue = "low",
          .queues = {{.name = "high", .priority = 5, .preempts = {"low"}}, {.name = "low"}}};
}

bool has(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

TEST_CASE("the book numbers and signs a version itself, and rebuilds it from its row") {
  Books books;
  msg::Policy policy = two_queues();
  policy.version = 77;
  policy.applied_by = "somebody else";
  CHECK(books.apply(policy).as<msg::PolicyApplied>().value().version == 1);
  const msg::Policy kept = books.book.policy();
  CHECK(kept.applied_by == "ada");
  CHECK(kept.applied_ms == test::Stage::start_wall_ms);

  books.book.clear();
  REQUIRE(books.changes.size() == 1);
  CHECK(books.book.restore({.key = books.changes[0].key, .value = books.changes[0].value}));
  CHECK(books.book.policy() == kept);
}

TEST_CASE("a policy that says the same, or rests on an old version, makes no version") {
  Books books;
  books.apply(two_queues());
  msg::Policy commented = two_queues();
  commented.source = "# a comment";
  CHECK_FALSE(books.apply(commented).as<msg::PolicyApplied>().value().changed);
  CHECK(books.give(msg::ApplyPolicy{.based_on = 0, .policy = {{}}}).is<msg::Failure>());
  CHECK(books.give(msg::ApplyPolicy{.based_on = 1}).is<msg::Failure>());
  CHECK(books.version() == 1);
}

TEST_CASE("the book refuses an unsound policy, whatever the client checked") {
  Books books;
  msg::Policy policy = two_queues();
  policy.queues[1].preempts = {"*"};
  CHECK(has(books.refusal(policy), "low (priority 0) cannot preempt high"));
  CHECK(has(books.refusal({.queues = {{.name = "a"}}}), "default_queue"));
  CHECK(has(books.refusal({.default_queue = "a", .queues = {{.name = "a"}, {.name = "a"}}}),
            "twice"));
  CHECK(has(books.refusal({.supplies = {{.name = "gpus"}}}), "reserved"));
  CHECK(
      has(books.refusal({.supplies = {{.name = "a"}, {.name = "a", .hosts = {"n1"}}}}), "either"));
  CHECK(has(books.refusal({.limits = {{.name = "a", .resource = "cpus", .most = UINT64_MAX}}}),
            "at most"));
  CHECK(has(books.refusal({.plugins = {{.name = "a", .hash = "../x"}}}), "sha256"));
  CHECK(has(books.refusal({.half_life_ms = 0}), "half_life"));
  CHECK(has(books.refusal({.administrators = {""}}), "not a name"));
  CHECK(books.version() == 0);
  CHECK(books.changes.empty());
}

TEST_CASE("a watcher hears of the policy at once and at each change, until the lead is lost") {
  Books books;
  const Address scheduler = remote(here, Role::scheduler);
  books.stage.give(msg::WatchPolicy{}, scheduler);
  books.stage.give(msg::WatchPolicy{}, scheduler);
  books.stage.give(msg::WatchPolicy{}, remote(MemberId{2}, Role::advisor));
  CHECK(books.stage.take_all<msg::PolicyNews>().size() == 2);

  books.apply(two_queues());
  const auto news = books.stage.take<msg::PolicyNews>();
  CHECK(news.to == scheduler);
  CHECK(news->policy.at(0).version == 1);
  CHECK(books.stage.outbox.empty());

  books.leading = false;
  books.apply({});
  CHECK(books.version() == 2);
  CHECK(books.stage.outbox.empty());
}

TEST_CASE("an amount changes alone, and a member's own overrides that of its group") {
  Books books;
  books.apply({.supplies = {{.name = "matlab", .millis = 2000},
                            {.name = "scratch", .hosts = {"n1"}, .millis = 1000},
                            {.name = "scratch", .hosts = {"n*"}, .millis = 4000}}});
  CHECK(books.set("matlab", "", 2500));
  CHECK_FALSE(books.set("matlab", "", 2500));
  CHECK_FALSE(books.set("scratch", "n2", 4000));
  CHECK(books.set("scratch", "n1", 9000));
  CHECK(books.set("ansys", "", 1000));
  CHECK(books.book.policy().supplies ==
        std::vector<msg::Supply>{{.name = "ansys", .millis = 1000},
                                 {.name = "matlab", .millis = 2500},
                                 {.name = "scratch", .hosts = {"n*"}, .millis = 4000},
                                 {.name = "scratch", .hosts = {"n1"}, .millis = 9000}});
  CHECK(books.give(msg::SetSupply{.name = "scratch"}).is<msg::Failure>());
  CHECK(books.give(msg::SetSupply{.name = "matlab", .host = "n1"}).is<msg::Failure>());
  CHECK(books.version() == 4);
}

TEST_CASE("a plugin's blob is named for as long as the policy lists it") {
  Books books;
  const std::string hash(64, 'a');
  books.apply({.plugins = {{.name = "site", .hash = hash}}});
  CHECK(books.blobs.find(hash) != nullptr);
  books.apply({});
  CHECK(books.blobs.find(hash) == nullptr);
}

TEST_CASE("NAME=N is read exactly, to a thousandth") {
  CHECK(parse_resource("scratch=4")->millis == 4000);
  CHECK(parse_resource("a.b=.125")->millis == 125);
  CHECK(parse_resource("a=1000000000.0000")->millis == max_amount_millis);
  for (const char* bad : {"a", "a=", "=1", "a=-1", "a=1e3", "a=0.0001", "a=1000000000.001", "a=.",
                          "a=99999999999999999999999", "cpus=1", "GPU=1", "a b=1", "a=1.2.3"}) {
    CAPTURE(bad);
    CHECK_FALSE(parse_resource(bad));
  }
}

}  // namespace
}  // namespace mesh
