// Remembers users' names, and looks them up beside the thread that asks.
#pragma once

#include <sys/types.h>

#include <functional>
#include <future>
#include <map>
#include <optional>
#include <string>

#include "base/time.hpp"
#include "base/user_name.hpp"

namespace mesh {

struct UserNameSettings {
  std::function<Result<std::string>(uid_t)> look_up = user_name;
  /// A uid that is given to somebody else has its new name after this.
  Duration lifetime = 60s;
  /// Local files answer well within this. A directory server may take seconds.
  Duration wait = 2ms;
  /// The oldest makes room.
  std::size_t max_names = 1024;
  /// Each is a thread.
  std::size_t max_lookups = 16;
};

class UserNames {
 public:
  explicit UserNames(UserNameSettings settings) : settings_(std::move(settings)) {}

  /// Nothing while it is being looked up: ask again.
  std::optional<Result<std::string>> of(uid_t uid, Instant now);

 private:
  struct Known {
    std::string name;
    Instant since;
  };

  void start_lookup(uid_t uid);
  void remember(uid_t uid, const std::string& name, Instant now);

  UserNameSettings settings_;
  std::map<uid_t, Known> known_;
  std::map<uid_t, std::future<Result<std::string>>> lookups_;
};

}  // namespace mesh
