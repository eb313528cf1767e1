// A service as a client reads it.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "client/fleet.hpp"
#include "schema/services.hpp"

namespace mesh::cli {

Result<msg::ServiceView> view_service(Client& client, const msg::ServicesQuery& query,
                                      const Asking& asking = {});

std::string state_of(const msg::ServiceView& service);

/// The name of its member, or those of a lockstep group's ranks in their order; as far as it has
/// any.
std::vector<std::string> members_of(const msg::ServiceView& service, const Fleet& fleet);

/// Whether it, or one of its ranks, has its place there.
bool is_on(const msg::ServiceView& service, MemberId member);

/// Its member's host with its own port; nothing while it lacks either.
std::optional<std::string> address_of(const msg::ServiceView& service, const Fleet& fleet);

/// "NAME is STATE", and why if that is known.
std::string standing_of(const msg::ServiceView& service);

/// The pauses between looks at something that usually takes milliseconds, and may take minutes.
/// Each is about 3% of the time so far, which is how late the end may be seen.
class Backoff {
 public:
  void pause() {
    nap(pause_);
    pause_ = std::min<Duration>(pause_ + pause_ / 32, 100ms);
  }

 private:
  Duration pause_ = 2ms;
};

}  // namespace mesh::cli
