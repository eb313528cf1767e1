// The actor that reads and writes this member's blobs, vouches for their bytes, and keeps them
// within the quota.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/actor.hpp"
#include "base/sha256.hpp"
#include "blobs/blob_holds.hpp"
#include "blobs/blob_limits.hpp"
#include "blobs/blob_uses.hpp"
#include "schema/blob_care.hpp"
#include "store/blob_files.hpp"

namespace mesh {

struct BlobDiskSettings {
  /// The most that one step reads, writes or hashes: a few milliseconds' wait for other requests.
  std::size_t slice_bytes = std::size_t{1} << 20U;
  /// Clients' uploads that are under way.
  std::size_t max_uploads = 256;
  /// An upload that gets no chunk for between one and two of these is dropped.
  Duration upload_timeout = 60s;
  /// What transfers that failed have left for the next, and how long it is kept.
  std::size_t max_partials = 16;
  Duration partial_life = 1h;

  /// Past this many files being hashed, other members are told to ask again.
  std::size_t max_scans_for_peers = 64;
  /// Blobs remembered as sound, at about 250 bytes each. One that is forgotten is hashed again.
  std::size_t max_verified = 8192;
  /// Blobs that wait to be hashed with nobody asking, and those remembered as gone.
  std::size_t max_checks = 4096;
  /// What one audit hashes, to find decay that the file system does not show.
  std::uint64_t scrub_bytes = std::uint64_t{1} << 30U;

  /// Of the quota. Past the first, collection hurries. Outputs and the copies that are kept for the
  /// fleet stop at the second, so that a full member can still read results and take programs.
  std::uint64_t pressed_percent = 80;
  std::uint64_t kept_percent = 90;
  /// Uploads and reads that wait for the collector to make room, and for how long.
  std::size_t max_waiting = 32;
  Duration room_patience = 4s;
  Duration room_retry = 500ms;

  /// Blobs whose last use is remembered, at about 60 bytes each.
  std::size_t max_uses = 65536;
  std::size_t page_blobs = 2048;
  /// The grace under pressure, of all but uploads.
  Duration pressed_grace = 30s;
  /// How long a spare copy stays after it was read: in graces, under pressure, and while something
  /// waits for its room.
  int spare_graces = 6;
  Duration pressed_spare_rest = 10s;
  Duration starved_spare_rest = 1s;
};

/// A blob is hashed on its first use in each run, and again whenever its file has changed. One that
/// does not match is removed.
class BlobDisk final : public Actor {
 public:
  explicit BlobDisk(std::unique_ptr<BlobFiles> files, BlobLimits limits = {})
      : limits_(limits), files_(std::move(files)) {}
  explicit BlobDisk(const StateFolder& folder, BlobLimits limits = {})
      : BlobDisk(BlobFiles::in(folder), limits) {}

  void receive(const Envelope& mail, Context& context) override;
  bool blocks() const override { return true; }

 private:
  enum class Alarm : std::uint8_t { scan, expire, check, room };

  struct Draft {
    DraftName name;
    /// What has been written and hashed.
    std::uint64_t size = 0;
    Sha256 digest;
  };
  struct Upload {
    Draft draft;
    bool touched = true;
  };
  /// A blob that a transfer writes, or with no `transfer` the part that one has left.
  struct Arrival {
    Draft draft;
    std::uint64_t transfer = 0;
    /// What it takes of the quota.
    std::uint64_t booked = 0;
    Instant left;
  };

  enum class Purpose : std::uint8_t { verify, adopt, resume };

  /// A file that is hashed one slice at a time.
  struct Scan {
    Purpose purpose = Purpose::verify;
    std::string hash;
    BlobStamp stamp;
    Draft read;
    std::vector<Asker> waiters;
    /// The next of `checks_` waits for it.
    bool is_check = false;
    /// The collector hears if it proves sound.
    bool offered = false;
  };
  struct Check {
    std::string hash;
    bool offered = false;
  };
  struct RoomWaiter {
    Asker asker;
    Payload request;
    Instant deadline;
  };

  // Stored blobs, in blob_disk.cpp.
  void on(const msg::Start& start, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void on(const msg::BlobFind& find, Context& context);
  void on(const msg::BlobPull& pull, Context& context);
  void on(const msg::BlobDoubt& doubt, Context& context);
  void on(const msg::BlobAudit& audit, Context& context);
  void on(const msg::BlobOffer& offer, Context& context);
  Result<> prepare(Context& context);
  bool is_stored(const std::string& hash, Context& context);
  bool verify(Scan scan, Context& context);
  void run(Scan scan, Context& context);
  std::optional<Payload> advance(Scan& scan, Context& context);
  Payload judge(Scan& scan, Context& context);
  void check_later(Check check, Context& context);
  void check_next(Context& context);
  void tell_gone(std::vector<std::string> hashes, Context& context);
  std::optional<msg::BlobHere> verified(const std::string& hash) const;
  void remember(const std::string& hash, const BlobStamp& stamp);

  // New blobs, in blob_disk_drafts.cpp.
  void on(const msg::BlobWrite& write, Context& context);
  void on(const msg::BlobResume& resume, Context& context);
  void on(const msg::Exited& exited, Context& context);
  void on(const msg::BlobAdopt& adopt, Context& context);
  void on(const msg::BlobAdoptOutput& adopt, Context& context);
  void on(const msg::BlobDiscard& discard, Context& context);
  void upload(const msg::BlobWrite& write, Instant deadline, Context& context);
  void arrive(const msg::BlobWrite& write, Context& context);
  void book(const msg::BlobResume& resume, Instant deadline, Context& context);
  Payload resumed(Scan& scan);
  Payload take_chunk(Draft& draft, const msg::BlobWrite& write, Context& context);
  Result<> extend(Draft& draft, const msg::BlobWrite& write);
  Payload keep(const Draft& draft, const std::string& hash, Context& context);
  void drop_upload(const std::string& hash);
  void drop_arrival(const std::string& hash);
  void leave(const std::string& hash, Context& context);
  void forget_resumption(const std::string& hash);
  bool drop_oldest_partial(const std::string& spared = {});
  void expire_later(Context& context);
  void expire_drafts(Context& context);

  // The quota and collection, in blob_disk_room.cpp.
  void on(const msg::BlobExpect& expect, Context& context);
  void on(const msg::BlobDrop& drop, Context& context);
  void on(const msg::HoldBlobs& hold, Context& context);
  void on(const msg::BlobUsageQuery& query, Context& context);
  void on(const msg::BlobListQuery& query, Context& context);
  void on(const msg::BlobRemove& removal, Context& context);
  std::uint64_t used_bytes() const;
  /// After a file has come or gone.
  void count_change(std::uint64_t added_bytes, std::uint64_t removed_bytes);
  std::uint64_t quota_bytes() const;
  std::uint64_t share_of_quota(std::uint64_t percent) const;
  bool is_pressed_with(std::uint64_t more_bytes) const;
  void tell_pressure(Context& context);
  /// Makes room for more bytes of `hash` if partial copies are all that is in the way.
  Result<> find_room(std::uint64_t bytes, bool kept, const std::string& hash, Context& context);
  std::string lack_of_room(std::uint64_t bytes, bool kept) const;
  /// False when it may wait no longer.
  bool wait_for_room(Payload request, Instant deadline, Context& context);
  void retry_waiting(Context& context);
  msg::BlobRest rest_of(const std::string& hash, const msg::BlobListing& listing, Duration steady,
                        Instant now) const;
  void remove(const std::string& hash);

  BlobDiskSettings settings_;
  BlobLimits limits_;
  std::unique_ptr<BlobFiles> files_;
  bool prepared_ = false;

  std::uint64_t last_draft_ = 0;
  /// By hash.
  std::map<std::string, Upload> uploads_;
  std::map<std::string, Arrival> arrivals_;
  bool expiry_due_ = false;

  /// Served in turn. There is one timer for each.
  std::list<Scan> scans_;
  std::map<std::string, BlobStamp> verified_;
  std::deque<std::string> verified_order_;
  std::deque<Check> checks_;
  bool checking_ = false;
  std::string scrubbed_to_;
  std::uint64_t scrubbed_bytes_ = 0;
  /// The collector has heard that these are gone, so it hears if they come back.
  std::set<std::string> gone_;

  /// The last run's, or else measured when it is first needed, since that looks at every file.
  mutable std::optional<std::uint64_t> stored_bytes_;
  /// It is the last run's, and so is measured with the first scrub.
  bool count_inherited_ = false;
  /// Something other than this actor has changed the files.
  bool miscounted_ = false;
  BlobUses uses_{settings_.max_uses};
  BlobHolds holds_;
  std::vector<RoomWaiter> waiting_;
  bool retry_due_ = false;
  Instant starved_until_;
  std::string last_refusal_;
  bool pressure_told_ = false;
};

/// The refusal of text that is not a hash.
Error not_a_hash(std::string_view text);

}  // namespace mesh
