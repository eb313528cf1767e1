// Carries clients' requests to the terminals of their items, and cancels a waiting job whose client
// is lost. It keeps no byte of a session, and needs no leader for one that has begun.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "api/caller.hpp"
#include "base/relay.hpp"
#include "base/state.hpp"
#include "fleet/serials.hpp"
#include "schema/terminal.hpp"

namespace mesh {

/// A client's TerminalRequest, with who asks it and of which member.
Payload for_relay(const Payload& request, const Caller& caller, MemberId member);

class TerminalRelay final : public Relay {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(requests_, waiting_, serials_, tick_set_)

 private:
  struct Request {
    Asker asker;
    MemberId member = MemberId::none;
    Instant deadline;

    MESH_STATE(asker, member, deadline)
  };

  struct Waiting {
    bool runs_member = false;
    Instant deadline;
    /// The tag of its cancellation, once that is on its way.
    std::uint64_t cancelling = 0;

    MESH_STATE(runs_member, deadline, cancelling)
  };

  void on_request(const msg::TerminalRequest& request, const Payload& payload, Context& context);
  void on_answer(const Payload& answer, Context& context);
  void on_cancelled(const Payload& answer, const Context& context);
  void on_tick(Context& context);

  std::map<std::uint64_t, Request> requests_;
  /// By job and user. The job is cancelled in that user's name, so nobody can end another's.
  std::map<std::pair<JobId, std::string>, Waiting> waiting_;
  Serials serials_;
  bool tick_set_ = false;
};

}  // namespace mesh
