// The deputies that read other users' inputs for a root member, one for each user.
#pragma once

#include <deque>
#include <map>
#include <string>

#include "base/actor.hpp"
#include "exec/deputy.hpp"

namespace mesh {

/// A deputy that is behind is not waited for, so one user's slow disk holds up no other user.
class ParcelDeputies {
 public:
  ParcelDeputies(WorkerSettings settings, msg::DeputyStart start)
      : settings_(std::move(settings)), start_(std::move(start)) {}

  /// Answers the sender of the mail in hand, now or in a later `collect`.
  void read(const msg::ReadParcel& read, Context& context);
  /// Passes on the answers that have come, and ends deputies that are idle or stuck.
  void collect(Context& context);

  bool empty() const { return posts_.empty(); }
  bool owe_answers() const;

 private:
  struct Post {
    Deputy deputy;
    /// Those who wait, in the order in which they will be answered.
    std::deque<Asker> askers;
    /// When it last answered or, having owed nothing, was asked.
    Instant active;
  };

  Result<Post*> post_of(const std::string& user);
  /// False if the deputy is of no more use. All who waited have then been told.
  static bool collect(Post& post, Duration patience, Context& context);

  WorkerSettings settings_;
  msg::DeputyStart start_;
  std::map<std::string, Post> posts_;
};

}  // namespace mesh
