// The actor that gets a member's workers their files and the inputs of open jobs, and serves the
// files of jobs that were submitted here.
#pragma once

#include <cstdint>
#include <map>

#include "files/deliveries.hpp"
#include "files/parcel_counter.hpp"
#include "files/part_shelf.hpp"
#include "files/shared_copies.hpp"

namespace mesh {

/// Speaks schema/parcels.fbs and feeding.fbs.
class Courier final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(view_, serials_, beating_, recipients_, copies_, deliveries_, counter_, shelf_)

 private:
  /// A worker, from its PrepareFiles until it exits.
  struct Recipient {
    Asker asker;
    msg::PrepareFiles request;
    /// `own` also tags the questions that are asked for it.
    msg::FilesPrepared files;
    bool awaits_origin = false;
    bool awaits_blob = false;
    unsigned silent_beats = 0;

    MESH_STATE(asker, request, files, awaits_origin, awaits_blob, silent_beats)
  };

  void on(const msg::PrepareFiles& request, Context& context);
  void on(const msg::WantParcel& want, Context& context);
  void on(const msg::ParcelTaken& taken, Context& context);
  void on(const msg::DropParcel& drop, Context& context);
  void on(const msg::WantPart& want, Context& context);
  void on(const msg::Exited& exited, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void on(const msg::FleetView& view, Context& context);
  static void on(const msg::Start& start, Context& context);
  void from_courier(const Payload& payload, Context& context);
  void from_blobs(const Payload& answer, Context& context);

  Recipient* asked_for(std::uint64_t tag);
  static void answer_if_ready(const Recipient& recipient, Context& context);
  static void turn_away(Recipient& recipient, const Error& error, Context& context);
  void release(std::uint64_t worker, Context& context);
  bool has_clocks() const;

  msg::FleetView view_;
  Serials serials_;
  bool beating_ = false;
  /// By the worker's key.
  std::map<std::uint64_t, Recipient> recipients_;
  SharedCopies copies_;
  Deliveries deliveries_;
  ParcelCounter counter_;
  PartShelf shelf_;
};

}  // namespace mesh
