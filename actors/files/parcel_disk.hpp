// The courier's way to the disk: it reads items' inputs, and removes what workers leave.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/actor.hpp"
#include "exec/folder_stream.hpp"
#include "schema/parcels.hpp"

namespace mesh {

class ParcelDisk final : public Actor {
 public:
  explicit ParcelDisk(std::string spool);

  void receive(const Envelope& mail, Context& context) override;
  bool blocks() const override { return true; }

 private:
  struct Listing {
    FolderPacker packer;
    Instant used;
  };

  void on(const msg::Start& start, Context& context);
  void on(const msg::ReadParcel& read, Context& context);
  void on(const msg::RemoveFiles& remove, Context& context);
  void on(const msg::Tick& tick, Context& context);

  Result<FolderPacker> list(const msg::ReadParcel& read) const;
  Result<msg::ParcelChunk> read_chunk(const msg::ReadParcel& read, const Context& context);

  std::string spool_;
  /// Listed before any new worker can exist, and removed on this actor's own thread.
  std::vector<std::string> leftovers_;
  /// By the puller and its tag, which are those of one parcel.
  std::map<Asker, Listing> listings_;
  bool timer_set_ = false;
};

}  // namespace mesh
