// Reads items' inputs as streams, with the rights of the process that it is in.
#pragma once

#include <map>
#include <string>

#include "base/envelope.hpp"
#include "base/time.hpp"
#include "exec/folder_stream.hpp"
#include "schema/parcels.hpp"

namespace mesh {

class ParcelReader {
 public:
  explicit ParcelReader(msg::DeputyStart settings) : settings_(std::move(settings)) {}

  /// A ParcelChunk or a Failure. `parcel` is the same for all chunks of one.
  Payload read(const msg::ReadParcel& read, const Asker& parcel, Instant now);

  /// Drops the lists of files that were last used by then.
  void forget(Instant until);
  bool empty() const { return listings_.empty(); }

 private:
  struct Listing {
    FolderPacker packer;
    Instant used;
  };

  Result<FolderPacker> list(const msg::ReadParcel& read) const;
  Result<msg::ParcelChunk> read_chunk(const msg::ReadParcel& read, const Asker& parcel,
                                      Instant now);

  msg::DeputyStart settings_;
  std::map<Asker, Listing> listings_;
};

}  // namespace mesh
