// The leader's actor that keeps every named blob on as many members as it should be on.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/actor.hpp"
#include "fleet/serials.hpp"
#include "schema/blob_book.hpp"
#include "schema/blob_copy.hpp"
#include "schema/fleet.hpp"

namespace mesh {

struct CuratorSettings {
  /// A member that only restarts should cost no copying.
  Duration replace_after = 10s;
  /// A host that reboots should cost no work, so this is how long the last holder is waited for.
  Duration give_up_after = 5min;
  /// By this long after an election the roster lists every member, so any other is removed.
  Duration view_delay = 2s;
  std::size_t max_copies = 16;
  /// Blobs that wait for a turn. Further ones are found again by a survey of the book.
  std::size_t max_waiting = 2048;
  /// How often a member is asked again for its copy, and how often it may be silent.
  Duration beat = 1s;
  unsigned silent_beats = 10;
  /// New copies wait this long for others to share their commit.
  Duration note_delay = 50ms;
  /// After a failure the book is surveyed again, at a pause that doubles between these.
  Duration first_pause = 2s;
  Duration longest_pause = 10min;
};

/// It looks at a blob when the book has news of it, and at all of them when the fleet has changed.
class Curator final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(standing_, complete_at_, lost_since_, serials_, waiting_, copies_, notes_, cursor_,
             awaits_page_, surveys_, survey_at_, pause_, beat_at_, note_at_, alarm_)

 private:
  /// All that the choice of holders depends on. A removed member is in none of these.
  struct FleetStanding {
    std::set<MemberId> members;
    bool complete = false;
    std::set<MemberId> alive;
    /// Alive, and not draining.
    std::vector<MemberId> takers;
    std::set<MemberId> voters;
    std::set<MemberId> seated;
    /// Their copies do not count: they are draining, or have been lost for `replace_after`.
    std::set<MemberId> absent;
    /// Lost for `give_up_after`.
    std::set<MemberId> given_up;

    bool operator==(const FleetStanding&) const = default;

    MESH_STATE(members, complete, alive, takers, voters, seated, absent, given_up)
  };

  struct Copy {
    msg::NamedBlob blob;
    MemberId target = MemberId::none;
    unsigned silent_beats = 0;

    MESH_STATE(blob, target, silent_beats)
  };

  void on(const msg::Start& start, Context& context);
  void on(const msg::FleetView& fleet, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void on(msg::BlobPage page, Context& context);
  void on(msg::BlobNews news, Context& context);
  void on_answer(const Payload& answer, Context& context);

  void take_standing(FleetStanding standing, Instant now);
  void consider(msg::NamedBlob blob, Instant now);
  std::vector<MemberId> targets_for(const msg::NamedBlob& blob) const;
  std::vector<MemberId> surplus_of(const msg::NamedBlob& blob) const;
  void start_copies(Context& context);
  void ask(std::uint64_t tag, Context& context) const;
  void beat(Context& context);
  void on_refused(const msg::NamedBlob& blob, Context& context);
  void survey_later(Instant now);
  void survey(Context& context);
  void propose(const Payload& command, Context& context);
  void set_alarm(Context& context);

  CuratorSettings settings_;
  FleetStanding standing_;
  Instant complete_at_;
  std::map<MemberId, Instant> lost_since_;
  Serials serials_;

  std::map<std::string, msg::NamedBlob> waiting_;
  std::map<std::uint64_t, Copy> copies_;
  msg::NoteCopies notes_;

  /// While a survey is under way: the hash that it has come to.
  std::optional<std::string> cursor_;
  bool awaits_page_ = false;
  std::uint64_t surveys_ = 0;
  std::optional<Instant> survey_at_;
  Duration pause_{};

  std::optional<Instant> beat_at_;
  std::optional<Instant> note_at_;
  std::optional<Instant> alarm_;
};

}  // namespace mesh
