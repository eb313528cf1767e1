// What the event logger keeps, for whom, and for how long.
#include "gangs/event_logger.hpp"

#include "gangs/replay_settings.hpp"
#include "gangs/seat.hpp"
#include "support/stage.hpp"

namespace mesh::event_logger_test {

using msg::LogVerdict;
using Sources = std::vector<std::uint16_t>;

constexpr JobId job{3};
constexpr std::uint64_t session = 5;
constexpr Address writer = rank_at(MemberId{2}, LeaseId{20});
constexpr Address heir = rank_at(MemberId{3}, LeaseId{30});

struct Logging {
  Logging() {
    stage.give(msg::LoggerStart{.session = session});
    grant(1, writer);
  }

  void want(std::uint64_t version, std::vector<msg::LogGrant> logs) {
    stage.give(msg::LogsWanted{.job = job, .version = version, .logs = std::move(logs)},
               remote(MemberId{9}, Role::gang, raw(job)));
  }
  void grant(std::uint64_t version, const Address& seat) {
    want(version, {{8, seat.member, LeaseId{seat.key}}});
  }

  std::optional<msg::ReceivesLogged> log(msg::LogReceives request, const Address& from = writer) {
    request.job = job;
    request.id = 8;
    if (request.session == 0) request.session = session;
    stage.give(request, from);
    const auto answer = stage.maybe<msg::ReceivesLogged>();
    return answer ? std::optional{answer->message} : std::nullopt;
  }

  std::optional<std::vector<msg::ReceiveOrder>> recall(const Address& from) {
    stage.give(msg::RecallReceives{.job = job, .id = 8}, from);
    const auto answer = stage.maybe<msg::ReceivesRecalled>();
    return answer ? std::optional{answer->message.order} : std::nullopt;
  }

  EventLogger logger;
  test::Stage stage{logger, remote(MemberId{1}, Role::logger)};
};

TEST_CASE_FIXTURE(Logging, "a log takes each receive once, and drops those that are not needed") {
  CHECK(log({.opens = true, .needed = 10, .first = 10, .sources = {1, 2}}).value().end == 12);
  CHECK(log({.first = 11, .sources = {2, 3}}).value().end == 13);
  CHECK(log({.needed = 11, .first = 10, .sources = {1}}).value().end == 13);
  CHECK(log({.first = 14, .sources = {9}}).value().verdict == LogVerdict::lost);
  const msg::ReceiveOrder order = recall(writer).value().at(0);
  CHECK(order.first == 11);
  CHECK(order.sources == Sources{2, 3});
}

TEST_CASE_FIXTURE(Logging, "only the seat that the gang names may use a log") {
  CHECK_FALSE(log({.opens = true, .sources = {1}}, heir));
  CHECK_FALSE(recall(heir));
  CHECK(log({.opens = true, .sources = {1}}));
  grant(3, heir);
  grant(2, writer);
  CHECK_FALSE(log({.first = 1, .sources = {2}}));
  CHECK(recall(heir).value().at(0).sources == Sources{1});
}

TEST_CASE_FIXTURE(Logging, "a log that has been recalled takes nothing more") {
  log({.opens = true, .sources = {1}});
  recall(writer);
  CHECK_FALSE(log({.first = 1, .sources = {2}}));
  CHECK(recall(writer).value().at(0).sources == Sources{1});
}

TEST_CASE_FIXTURE(Logging, "a logger that has started again makes no log of late requests") {
  CHECK(log({.session = 4, .opens = true}).value().verdict == LogVerdict::other_session);
  CHECK(log({.sources = {1}}).value().verdict == LogVerdict::lost);
  CHECK(recall(writer).value().empty());
}

TEST_CASE_FIXTURE(Logging, "a log that would pass its bound is refused, and keeps what it has") {
  log({.opens = true, .sources = Sources(replay_settings.max_receives)});
  const auto answer = log({.first = replay_settings.max_receives, .sources = {1}});
  CHECK(answer.value().verdict == LogVerdict::lost);
  CHECK(recall(writer).value().at(0).sources.size() == replay_settings.max_receives);
}

TEST_CASE_FIXTURE(Logging, "logs go when their gang wants them no more, or has long been silent") {
  log({.opens = true, .sources = {1}});
  SUBCASE("unwanted") {
    want(2, {});
  }
  SUBCASE("silent") {
    stage.pass(replay_settings.log_expiry_sweeps * replay_settings.log_sweep);
    CHECK(log({.first = 1}));
    stage.pass(replay_settings.log_sweep);
  }
  CHECK_FALSE(recall(writer));
  grant(3, writer);
  CHECK(recall(writer).value().empty());
}

}  // namespace mesh::event_logger_test
