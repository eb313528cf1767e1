// Serves requests for blobs: from this member's disk, by a transfer, or by spreading copies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/actor.hpp"
#include "blobs/spreading.hpp"
#include "fleet/serials.hpp"

namespace mesh {

struct BlobsSettings {
  /// Each holds up to 2 MiB. Further blobs wait their turn.
  std::size_t max_transfers = 8;
  std::size_t max_requests = 8192;
  /// The holders that a request may name.
  std::size_t max_holders = 16;
  /// The blobs that stay pinned for one service or worker: its latest.
  std::size_t max_pins_each = 16;
};

/// Every request is answered, and every answer comes from this actor.
class Blobs final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(view_, view_payload_, serials_, wants_, waiters_, disk_calls_, queued_, transfers_,
             securings_, beating_, pins_)

 private:
  /// A request that can be served once its blob is here.
  struct Waiter {
    Asker asker;
    std::variant<std::monostate, msg::BlobRead, msg::BlobSecure, msg::BlobKeep> then;

    MESH_STATE(asker, then)
  };
  struct Want {
    std::vector<MemberId> holders;
    std::vector<Waiter> waiters;

    MESH_STATE(holders, waiters)
  };
  /// A question to the blob disk: for a wanted blob, or else on somebody's behalf.
  struct DiskCall {
    std::string wanted;
    Waiter waiter;
    /// Set for the last look, after the search among the other members has failed.
    std::optional<Payload> search_failure;

    MESH_STATE(wanted, waiter, search_failure)
  };
  struct Securing {
    Asker asker;
    Spreading spreading;

    MESH_STATE(asker, spreading)
  };

  /// What a service or a worker has fetched, and the last file that it had adopted.
  struct Pins {
    std::deque<std::string> fetched;
    std::string adopted;

    MESH_STATE(fetched, adopted)
  };

  bool take_request(const Payload& request, Context& context);
  void on(const msg::BlobFetch& fetch, Context& context);
  void on(const msg::BlobRead& read, Context& context);
  void on(const msg::BlobSecure& secure, Context& context);
  void on(const msg::BlobKeep& keep, Context& context);
  void on_view(const Payload& payload, Context& context);
  void on_beat(Context& context);
  void on_exit(const msg::Exited& exited, Context& context);
  void on_answer(const Payload& answer, Context& context);
  void on_disk_answer(const DiskCall& call, const Payload& answer, Context& context);

  Pins* pins_of(const Address& user, Context& context);
  void tell_pins(Context& context) const;
  bool admit(Context& context);
  void call_disk(DiskCall call, const Payload& question, Context& context);
  void want(const std::string& hash, const std::vector<MemberId>& holders, Waiter waiter,
            Context& context);
  void start_transfers(Context& context);
  void end_transfer(std::uint64_t key, const Payload& outcome, Context& context);
  void settle(const std::string& hash, const Payload& outcome, Context& context);
  void secure(const Asker& asker, const msg::BlobSecure& request, Context& context);
  bool proceed(Securing& securing, Context& context);
  void proceed_all(Context& context);

  BlobsSettings settings_;
  msg::FleetView view_;
  /// The same view, to share with transfers. They wait for the first.
  Payload view_payload_;
  Serials serials_;
  std::map<std::string, Want> wants_;
  std::size_t waiters_ = 0;
  std::map<std::uint64_t, DiskCall> disk_calls_;
  std::deque<std::string> queued_;
  std::map<std::uint64_t, std::string> transfers_;
  std::map<std::uint64_t, Securing> securings_;
  bool beating_ = false;
  /// Each lasts as long as its actor.
  std::map<Address, Pins> pins_;
};

}  // namespace mesh
