// Brings one blob to this member: finds a holder, and pulls the bytes through to the blob disk.
// It goes on from what the disk already has, whoever sent that.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "base/actor.hpp"
#include "schema/blob_care.hpp"
#include "schema/fleet.hpp"

namespace mesh {

struct TransferSettings {
  /// One TLS write.
  std::uint64_t chunk_bytes = std::uint64_t{256} << 10U;
  /// Chunks asked for and not yet written. It bounds a transfer's memory, on both members.
  std::uint64_t window = 8;
  /// How often questions are repeated. The named holders have one beat to themselves.
  Duration beat = 250ms;
  /// Members that are asked at once whether they have the blob.
  std::size_t max_probes = 64;
  /// Beats that a member has to say whether it has the blob; one that is lost has a single beat.
  unsigned probe_beats = 12;
  /// Beats without a chunk before it is asked for again, and before the holder is given up. They
  /// are long because a chunk may wait behind other transfers' on a slow link.
  unsigned repeat_beats = 8;
  unsigned stall_beats = 40;
  /// Members that a failure lists.
  std::size_t listed_members = 8;
};

/// Whether a fetch has failed for want of a holder, and not for a trouble of the member that asked.
bool found_no_holder(const msg::Failure& failure);

class Transfer final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(hash_, kept_, view_, has_view_, searches_all_, ended_, sources_, attempt_, attempts_)

 private:
  enum class Standing : std::uint8_t { unasked, asked, holds, out };

  struct Source {
    MemberId member = MemberId::none;
    bool named = false;
    Standing standing = Standing::unasked;
    unsigned silent_beats = 0;
    std::uint64_t size = 0;
    /// Why it is out.
    std::string why;

    MESH_STATE(member, named, standing, silent_beats, size, why)
  };

  /// The copy from one source. Its serial tags the pulls and the writes; probes have tag 0.
  struct Attempt {
    std::uint64_t serial = 0;
    std::size_t source = 0;
    /// What the disk had before. Until it has said so, nothing is asked for.
    std::optional<std::uint64_t> inherited;
    std::uint64_t asked = 0;
    std::uint64_t received = 0;
    std::uint64_t unwritten_chunks = 0;
    unsigned silent_beats = 0;

    MESH_STATE(serial, source, inherited, asked, received, unwritten_chunks, silent_beats)
  };

  void on(msg::TransferStart start, Context& context);
  void on(msg::FleetView view, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void on(msg::BlobChunk chunk, Context& context);
  void on(const msg::BlobBusy& busy, Context& context);
  void on(const msg::BlobResumed& resumed, Context& context);
  void on(const msg::Done& done, Context& context);
  void on(const msg::BlobHere& here, Context& context);
  void on(const msg::Failure& refusal, Context& context);
  void on(const msg::Exited& exited, Context& context);

  void add_source(MemberId member, bool named, const Context& context);
  Source* probed(const Context& context);
  bool is_current(const Context& context) const;
  void proceed(Context& context);
  void probe(Context& context);
  void begin(std::size_t source, Context& context);
  void pull(Context& context);
  void watch_attempt(Context& context);
  void on_mismatch(Context& context);
  void abandon(std::string why);
  msg::Failure nobody_has_it() const;
  void end(const Payload& outcome, Context& context);

  TransferSettings settings_;
  std::string hash_;
  bool kept_ = false;
  msg::FleetView view_;
  bool has_view_ = false;
  bool searches_all_ = false;
  bool ended_ = false;
  std::vector<Source> sources_;
  std::optional<Attempt> attempt_;
  std::uint64_t attempts_ = 0;
};

}  // namespace mesh
