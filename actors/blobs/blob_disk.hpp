// The actor that reads and writes this member's blobs, and vouches for their bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/actor.hpp"
#include "base/sha256.hpp"
#include "schema/blob_copy.hpp"
#include "store/blob_files.hpp"

namespace mesh {

struct BlobDiskSettings {
  /// The most that one step reads, writes or hashes: a few milliseconds' wait for other requests.
  std::size_t slice_bytes = std::size_t{1} << 20U;
  /// Clients' uploads that are under way.
  std::size_t max_uploads = 256;
  /// An upload that gets no chunk for between one and two of these is dropped.
  Duration upload_timeout = 60s;
  /// Past this many files being hashed, other members are told to ask again.
  std::size_t max_scans_for_peers = 64;
  /// Blobs remembered as sound, at about 250 bytes each. One that is forgotten is hashed again.
  std::size_t max_verified = 8192;
};

/// A blob is hashed on its first use in each run, and again whenever its file has changed. One that
/// does not match is removed.
class BlobDisk final : public Actor {
 public:
  explicit BlobDisk(std::unique_ptr<BlobFiles> files) : files_(std::move(files)) {}
  explicit BlobDisk(const StateFolder& folder) : files_(BlobFiles::in(folder)) {}

  void receive(const Envelope& mail, Context& context) override;
  bool blocks() const override { return true; }

 private:
  enum class Alarm : std::uint8_t { scan, expire };

  struct Draft {
    DraftId id{};
    std::uint64_t size = 0;
    Sha256 digest;
    bool touched = true;
  };
  /// The key of the transfer that writes a draft, or 0 for clients; and the blob's hash.
  using DraftKey = std::pair<std::uint64_t, std::string>;

  /// A file that is hashed one slice at a time: a stored blob, or with no `hash` an adopted draft.
  struct Scan {
    std::string hash;
    BlobStamp stamp;
    Draft read;
    std::vector<Asker> waiters;
  };

  void on(const msg::Start& start, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void on(const msg::Exited& exited, Context& context);
  void on(const msg::BlobWrite& write, Context& context);
  void on(const msg::BlobAdopt& adopt, Context& context);
  void on(const msg::BlobDrop& drop, Context& context);
  void on(const msg::BlobFind& find, Context& context);
  void on(const msg::BlobPull& pull, Context& context);

  Result<> prepare();
  Result<Draft*> draft_for(const DraftKey& key, std::uint64_t offset, Context& context);
  Result<> extend(Draft& draft, const msg::BlobWrite& write);
  Payload keep(const Draft& draft, const std::string& hash);
  void drop(const DraftKey& key);
  void expire_uploads(Context& context);

  bool verify(const std::string& hash, std::vector<Asker> waiters, Context& context);
  void run(Scan scan, Context& context);
  std::optional<Payload> advance(Scan& scan);
  Payload judge(Scan& scan);
  std::optional<msg::BlobHere> verified(const std::string& hash) const;
  void remember(const std::string& hash, const BlobStamp& stamp);

  BlobDiskSettings settings_;
  std::unique_ptr<BlobFiles> files_;
  bool prepared_ = false;
  DraftId last_draft_{};
  std::map<DraftKey, Draft> drafts_;
  bool expiry_due_ = false;
  /// Served in turn. There is one timer for each.
  std::list<Scan> scans_;
  std::map<std::string, BlobStamp> verified_;
  std::deque<std::string> verified_order_;
};

/// The refusal of text that is not a hash.
Error not_a_hash(std::string_view text);

}  // namespace mesh
