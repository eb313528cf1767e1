// Compares the blobs on this member's disk with the leader's book: removes those that are not
// needed, and tells the book of copies that it wrongly counts or overlooks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/actor.hpp"
#include "fleet/serials.hpp"
#include "schema/blob_care.hpp"
#include "schema/blob_census.hpp"
#include "schema/fleet.hpp"

namespace mesh {

struct CollectorSettings {
  /// From the start to the first round, so that a fleet that starts has other things done first.
  Duration first_pause = 2s;
  /// A round that gets no answer for this long is given up, and the notes are sent again.
  Duration patience = 10s;
  /// Between rounds: the grace when there is room, and these under pressure.
  Duration pressed_pause = 15s;
  Duration starved_pause = 1s;
  /// And at least this many times as long as the last round took.
  int rest_factor = 9;
  /// Between audits, in graces.
  int audit_graces = 6;
  /// Notes that wait for the leader; the next audit finds those that do not fit.
  std::size_t max_notes = 16384;
  std::size_t notes_per_command = 2048;
};

/// A round asks, for each page of blobs and in this order: the disk for those that have rested, the
/// blobs actor and the executor for their pins, and the leader for the standings. So a blob that is
/// neither pinned nor named then is not on its way into the book, unless it has been used since the
/// listing, which the disk checks as it removes it.
class Collector final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(leader_, term_, steady_since_, grace_, serials_, alarm_, stage_, tag_, asked_, due_,
             began_, ended_, pause_, audit_at_, scrub_at_, auditing_, scrubbing_, audit_after_,
             counted_, listing_, candidates_, notes_, sent_notes_, notes_tag_, notes_due_)

 private:
  enum class Stage : std::uint8_t {
    resting,
    held_blobs,
    audit,
    listing,
    fetched_pins,
    executor_pins,
    standings,
    removal
  };

  void on_view(const msg::FleetView& view, Context& context);
  void on_fates(const msg::BlobFates& fates);
  void on_tick(const msg::Tick& tick, Context& context);
  void on_answer(const Payload& answer, Context& context);
  void on(const msg::HeldBlobs& held, Context& context);
  void on(msg::BlobListing listing, Context& context);
  void on(const msg::BlobPins& pins, Context& context);
  void on(const msg::BlobStandings& found, Context& context);
  void on(const msg::Done& done, Context& context);

  void begin_round(Context& context);
  void ask(Stage stage, const Address& whom, const Payload& question, Context& context);
  void ask_leader(Stage stage, const Payload& question, Context& context);
  void list(bool first, Context& context);
  void next_page(Context& context);
  bool is_overlooked(const std::string& hash) const;
  void end_round(Instant now);
  void abandon_round(Instant now);
  void send_notes(Context& context);
  void set_alarm(Context& context);

  CollectorSettings settings_;
  MemberId leader_ = MemberId::none;
  Term term_ = Term::none;
  Instant steady_since_;
  /// As the disk last said.
  Duration grace_{};
  Serials serials_;
  std::optional<Instant> alarm_;

  Stage stage_ = Stage::resting;
  /// Of the question that is open, and the member that it went to.
  std::uint64_t tag_ = 0;
  MemberId asked_ = MemberId::none;
  /// When the next round begins, or the present one is given up.
  Instant due_;
  Instant began_;
  Instant ended_;
  /// The least time from the last round to the next.
  Duration pause_{};

  Instant audit_at_;
  std::optional<Instant> scrub_at_;
  bool auditing_ = false;
  bool scrubbing_ = false;
  std::optional<std::string> audit_after_;
  /// During an audit, the starts of the hashes that the book counts on here, in order.
  std::vector<std::uint64_t> counted_;

  /// The page in hand, with its blobs in `candidates_`.
  msg::BlobListing listing_;
  std::map<std::string, msg::BlobRest> candidates_;

  /// Whether each blob is held. One command is under way at a time, so they apply in order.
  std::map<std::string, bool> notes_;
  msg::NoteCopies sent_notes_;
  std::uint64_t notes_tag_ = 0;
  Instant notes_due_;
};

}  // namespace mesh
