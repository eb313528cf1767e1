// Lends connections to the member, and shares the list of members between readings.
#include "reader.hpp"

#include <exception>

#include "base/user_name.hpp"
#include "client/on_behalf.hpp"
#include "settings.hpp"
#include "watch/readings.hpp"

namespace mesh::web {

struct Reader::Line {
  explicit Line(const cli::Place& place) : client(place, nowhere, {.absence = settings.absence}) {
    client.expect_stale();
  }

  cli::Console nowhere{-1, -1};
  cli::Client client;
};

Reader::Reader(cli::Place place, std::optional<WebClaims> user)
    : place_(std::move(place)), user_(std::move(user)) {}

Reader::~Reader() = default;

Reply Reader::read(const Query& query, Instant since) {
  return with_client([&](cli::Client& client) {
    const auto members = fleet(client, since);
    return members ? query.read({client, **members}) : refusal(members.error());
  });
}

Reply Reader::health() {
  return with_client([](cli::Client& client) {
    const auto status =
        client.ask<msg::Status>(msg::StatusQuery{}, {.patience = settings.health_patience});
    if (!status) return refusal(Status::unavailable, "the member does not answer");
    if (status->leader.empty()) return refusal(Status::unavailable, "the member knows no leader");
    return Reply{.body = cli::to_json(cli::Record{{"healthy", true}})};
  });
}

Reply Reader::with_client(const std::function<Reply(cli::Client&)>& use) {
  std::unique_lock lock(lines_mutex_);
  returned_.wait(lock, [this] { return lent_ < settings.max_user_clients; });
  if (idle_.empty()) idle_.push_back(std::make_unique<Line>(place_));
  std::unique_ptr<Line> line = std::move(idle_.back());
  idle_.pop_back();
  ++lent_;
  lock.unlock();

  std::optional<cli::OnBehalf> speaking;
  if (user_) speaking.emplace(user_->uid, user_->user);
  Reply reply;
  try {
    reply = use(line->client);
  } catch (const std::exception& thrown) {
    reply = refusal(Status::failed, thrown.what());
  }

  lock.lock();
  idle_.push_back(std::move(line));
  --lent_;
  returned_.notify_one();
  return reply;
}

Result<std::shared_ptr<const cli::Fleet>> Reader::fleet(cli::Client& client, Instant since) {
  const std::lock_guard lock(fleet_mutex_);
  if (fleet_asked_ >= since) return fleet_;
  fleet_asked_ = cli::now();
  if (auto fresh = cli::read_fleet(client)) {
    fleet_ = std::make_shared<const cli::Fleet>(std::move(*fresh));
  } else {
    fleet_ = fresh.error();
    // Those who have waited behind this one need not each wait out the same failure.
    fleet_asked_ = cli::now();
  }
  return fleet_;
}

std::shared_ptr<Reader> Readers::of(const WebClaims& user) {
  const std::lock_guard lock(mutex_);
  std::erase_if(readers_, [](const auto& one) { return one.second.expired(); });
  std::weak_ptr<Reader>& known = readers_[{user.uid, user.user}];
  std::shared_ptr<Reader> reader = known.lock();
  if (!reader) {
    reader = std::make_shared<Reader>(place_, for_others_ ? std::optional{user} : std::nullopt);
    known = reader;
  }
  return reader;
}

Reply Readers::health() {
  const std::lock_guard lock(health_mutex_);
  if (cli::now() >= health_until_) {
    const WebClaims self{.uid = ::geteuid(), .user = own_user_name()};
    health_ = Reader(place_, for_others_ ? std::optional{self} : std::nullopt).health();
    health_until_ = cli::now() + settings.refresh;
  }
  return health_;
}

}  // namespace mesh::web
