// Takes readings from the member with one user's rights.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "api/web_token.hpp"
#include "client/local_member.hpp"
#include "routes.hpp"

namespace mesh::cli {
class Client;
struct Fleet;
}  // namespace mesh::cli

namespace mesh::web {

/// Any thread may use it. Its connections to the member end with it.
class Reader {
 public:
  /// With no `user` it asks as this process.
  Reader(cli::Place place, std::optional<WebClaims> user);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader();

  /// The list of members may be one that another reading asked for at `since` or later.
  Reply read(const Query& query, Instant since);
  /// Says nothing that is private.
  Reply health();

 private:
  struct Line;

  Reply with_client(const std::function<Reply(cli::Client&)>& use);
  Result<std::shared_ptr<const cli::Fleet>> fleet(cli::Client& client, Instant since);

  cli::Place place_;
  std::optional<WebClaims> user_;

  std::mutex lines_mutex_;
  std::condition_variable returned_;
  std::vector<std::unique_ptr<Line>> idle_;
  std::size_t lent_ = 0;

  std::mutex fleet_mutex_;
  Result<std::shared_ptr<const cli::Fleet>> fleet_;
  Instant fleet_asked_;
};

/// Gives all who ask for one user the same Reader, for as long as any of them holds it.
class Readers {
 public:
  Readers(cli::Place place, bool for_others) : place_(std::move(place)), for_others_(for_others) {}

  std::shared_ptr<Reader> of(const WebClaims& user);
  /// It needs no token, so the member is asked at most once in each refresh.
  Reply health();

 private:
  cli::Place place_;
  bool for_others_;
  std::mutex mutex_;
  std::map<std::pair<uid_t, std::string>, std::weak_ptr<Reader>> readers_;

  std::mutex health_mutex_;
  Reply health_;
  Instant health_until_;
};

}  // namespace mesh::web
