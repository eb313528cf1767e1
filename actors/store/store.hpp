// The store actor: it gathers the writes in its mailbox into one transaction, and serves reads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/actor.hpp"
#include "schema/backup.hpp"
#include "schema/persist.hpp"
#include "store/disk.hpp"

namespace mesh {

struct StoreSettings {
  /// How soon a write that the disk refused is tried again.
  Duration retry = 250ms;
  /// Past this many waiting requests, all but the replica's, which it bounds itself, are refused.
  std::size_t max_waiting = 16384;
  /// Once an answer holds this much, each further scan gives only its first row.
  std::uint64_t max_answer_bytes = 32U << 20U;
  /// A leader sends at most one snapshot to each other replica.
  std::size_t max_views = 8;
  /// Of those views, the ones that backups may have.
  std::size_t max_backups = 2;
  /// A backup's view that nobody has read for this long is closed: its client has died.
  Duration backup_patience = 30s;
  /// The replica's writes wait while a page is read.
  std::uint64_t backup_page_bytes = 512U << 10U;

  /// How much of its rows it reads after its start, only to find damage.
  std::uint64_t scrub_bytes = 0;
  /// One slice of that takes about a millisecond, for which other requests wait.
  std::uint64_t scrub_slice_bytes = 256U << 10U;
  std::size_t scrub_slice_rows = 256;
  Duration scrub_pause = 25ms;
};

/// A member's store scrubs. Only its first rows are checked before it starts.
constexpr StoreSettings scrubbing_store{.scrub_bytes = 64U << 20U};

class Store final : public Actor {
 public:
  /// Over the SQLite database at `path`, which is made if it is missing, and its segments.
  explicit Store(const std::string& path, const StoreSettings& settings = {});
  explicit Store(std::unique_ptr<Disk> disk, const StoreSettings& settings = {});

  void receive(const Envelope& envelope, Context& context) override;
  bool blocks() const override { return true; }

 private:
  /// Writes stay encoded, so that their values go to the disk without a copy.
  struct Request {
    Asker asker;
    Payload payload;
  };
  enum class Alarm : std::uint8_t { gather, commit, tidy, expire, scrub };

  void start(Context& context);
  void enqueue(const Payload& payload, Context& context);
  void on_alarm(Alarm alarm, Context& context);
  void wake(Alarm alarm, Duration delay, Context& context);
  void gather(Context& context);
  void commit(Context& context);
  Result<> write_batch();
  void acknowledge(Context& context);
  void stall(const Error& error, Context& context);

  void serve(const Request& request, Context& context);
  Payload read(const msg::ReadRows& query);
  msg::SpanRows read(const msg::ReadSpan& query);
  Result<> read_span(const msg::ReadSpan& query, msg::SpanRows& answer);
  void close_view(std::uint64_t view);

  // store_backups.cpp
  /// False if the request is not a backup's.
  bool serve_backup(const Request& request, Context& context);
  Result<msg::BackupPage> read_backup(const msg::ReadBackup& query, Context& context);
  void expire_backups(Context& context);

  // store_scrub.cpp
  void begin_scrub(Context& context);
  void scrub(Context& context);

  std::unique_ptr<Disk> disk_;
  StoreSettings settings_;
  /// Which of two shelves holds the replicated rows. The other takes a snapshot as it arrives.
  std::uint8_t shelf_ = 0;
  /// The shelf that each open view reads.
  std::map<std::uint64_t, std::uint8_t> views_;
  /// When each backup's view was last read.
  std::map<std::uint64_t, Instant> backups_;
  bool expiry_due_ = false;
  bool tidy_due_ = false;
  DiskKey scrub_from_;
  std::uint64_t scrub_left_bytes_ = 0;

  std::deque<Request> waiting_;
  /// The next transaction's writes, and the reads that follow it.
  std::deque<Request> writes_;
  std::deque<Request> reads_;
  bool sync_ = false;
  /// A gather or commit alarm is on its way.
  bool busy_ = false;
  /// Why the last transaction failed, if it did.
  std::optional<Error> trouble_;
  /// Some stalled write changes replicated rows, so the disk's are out of date.
  bool rows_behind_ = false;
};

}  // namespace mesh
