// The two ends of a move. The target asks for every round and chunk, and asks again when an answer
// does not come; the source only answers.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "base/error.hpp"
#include "base/relay.hpp"
#include "schema/orders.hpp"
#include "services/alarm.hpp"
#include "services/spec.hpp"

namespace mesh {

constexpr Address source_transfer(MoveId move) {
  return local(Role::view_transfer, raw(move) * 2);
}

constexpr Address target_transfer(MoveId move) {
  return local(Role::view_transfer, raw(move) * 2 + 1);
}

constexpr MoveId move_of_transfer(std::uint64_t key) {
  return MoveId{key / 2};
}

/// It exists only while the committed state names its move, and serves only that move's target.
/// A chunk takes over a millisecond of the thread that also carries the service's calls, so pulls
/// that come together are served in a step each.
class ViewSender final : public Relay {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(move_, parts_, pulls_)

 private:
  struct Part {
    std::uint32_t round = 0;
    bool final = false;
    Asker asker;
    /// Once the round has begun, or failed to.
    std::optional<Payload> answer;

    MESH_STATE(round, final, asker, answer)
  };

  struct WaitingPull {
    msg::ViewPull pull;
    Asker asker;

    MESH_STATE(pull, asker)
  };

  void on(const msg::ViewAsk& ask, Context& context);
  void on(const msg::ViewPull& pull, Context& context);
  void serve_pull(Context& context);
  const msg::MovePart* named(ServiceId service) const;

  msg::MoveRecord move_;
  std::map<ServiceId, Part> parts_;
  /// A tick is on its way while there are any.
  std::deque<WaitingPull> pulls_;
};

class ViewReceiver final : public Relay {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(move_, parts_, stage_, part_, round_, round_bytes_, last_round_bytes_, rounds_,
             serial_, chunks_, asked_, taken_, arrived_, runner_busy_, retry_at_, retries_,
             last_arrival_, patience_, report_, alarm_)

 private:
  enum class Stage : std::uint8_t { loading, copying, finishing, restoring, over };

  struct Part {
    std::uint32_t round = 0;
    /// What it will be restored with.
    msg::ServiceRestore restore;

    MESH_STATE(round, restore)
  };

  void on_local_answer(const Payload& answer, Context& context);
  void on_round(msg::ViewRound round, Context& context);
  void on_chunk(const Payload& chunk, Context& context);
  void on_tick(Context& context);

  /// Goes on to the present part's step of the present stage, or past the last to the next stage.
  void proceed(Context& context);
  bool is_ready_to_finish();
  void ask(Context& context);
  void pull(Context& context);
  void pull_one(std::uint64_t index, Context& context) const;
  void fail(std::string why);

  const msg::MovePart& part() const { return move_.parts.at(part_); }
  const msg::Instance& arrival() const { return part().instance.at(0); }
  Address source() const { return source_transfer(move_.id).on(move_.source); }

  msg::MoveRecord move_;
  std::vector<Part> parts_;
  Stage stage_ = Stage::loading;
  std::size_t part_ = 0;
  /// A round is open: it has been asked for, and not all its chunks have been taken.
  bool round_ = false;
  /// Of all parts together.
  std::uint64_t round_bytes_ = 0;
  std::uint64_t last_round_bytes_ = 0;
  std::uint32_t rounds_ = 0;
  /// Counts the rounds of all parts. Tags hold it, above a chunk's index.
  std::uint64_t serial_ = 0;

  /// Once the source has said how many.
  std::optional<std::uint64_t> chunks_;
  std::uint64_t asked_ = 0;
  std::uint64_t taken_ = 0;
  std::map<std::uint64_t, Payload> arrived_;
  bool runner_busy_ = false;

  Instant retry_at_ = Instant::max();
  unsigned retries_ = 0;
  Instant last_arrival_;
  /// On a slow link, a few times the wait for the last chunk.
  Duration patience_{};
  msg::TransferReport report_;
  Alarm alarm_;
};

}  // namespace mesh
