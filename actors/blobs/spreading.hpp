// Has other members take copies of a blob that is here, until there are enough.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "base/actor.hpp"
#include "schema/blob_copy.hpp"
#include "schema/fleet.hpp"

namespace mesh {

struct SpreadingSettings {
  /// How often a member is asked again.
  Duration beat = 500ms;
  /// Beats of silence after which the second of a pair is given up: the loss timeout.
  unsigned silent_beats = 6;
  /// Members tried as the second of a pair.
  std::size_t pair_tries = 3;
  /// Beats with no voter at work before a majority is given up. A client waits for 10 s.
  unsigned majority_beats = 16;
};

class Spreading {
 public:
  /// Answers come to the owner under `tag`.
  Spreading() = default;
  Spreading(msg::BlobSecure request, std::uint64_t tag) : request_(std::move(request)), tag_(tag) {}

  /// Each is followed by `proceed`.
  void beat(Context& context);
  void on_answer(const Payload& answer, const Context& context);

  /// Asks whoever is needed now. Returns BlobSecured or Failure when it is over.
  std::optional<Payload> proceed(const msg::FleetView& view, Context& context);

  const std::string& hash() const { return request_.hash; }

  MESH_STATE(request_, tag_, keepers_, idle_beats_)

 private:
  enum class Standing : std::uint8_t { asked, holds, failed };

  struct Keeper {
    Standing standing = Standing::asked;
    unsigned silent_beats = 0;
    /// The first failure may be that of a search which began before the blob was here.
    bool failed_once = false;
    std::string why;

    MESH_STATE(standing, silent_beats, failed_once, why)
  };

  std::optional<Payload> toward_majority(const msg::FleetView& view, Context& context);
  std::optional<Payload> toward_pair(const msg::FleetView& view, Context& context);
  void ask(MemberId member, Context& context) const;
  msg::BlobSecured secured(const Context& context) const;

  SpreadingSettings settings_;
  msg::BlobSecure request_;
  std::uint64_t tag_ = 0;
  std::map<MemberId, Keeper> keepers_;
  unsigned idle_beats_ = 0;
};

}  // namespace mesh
