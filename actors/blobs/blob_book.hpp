// The replicated record of which blobs are named, by whom, and which members hold them.
#pragma once

#include <compare>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/ranges.hpp"
#include "base/state.hpp"
#include "consensus/machine.hpp"
#include "schema/blob_book.hpp"

namespace mesh {

struct BlobBookSettings {
  /// All are in memory on every replica, at about 500 bytes each.
  std::size_t max_blobs = 500'000;
  /// Holders that are lost stay listed, since they may return. Past this the oldest goes.
  std::size_t max_holders = 8;
  std::size_t page_blobs = 1024;
  /// Blobs that one page of a member's own looks through.
  std::size_t page_scan = 16'384;
};

struct Namer {
  msg::NamerSort sort = msg::NamerSort::job;
  std::uint64_t id = 0;

  /// The id is a job's, which names its files or its picture.
  bool is_of_job() const { return sort == msg::NamerSort::job || sort == msg::NamerSort::sum; }

  friend auto operator<=>(const Namer&, const Namer&) = default;

  MESH_STATE(sort, id)
};

/// The other books name and release blobs while they apply their own commands.
class BlobBook final : public Machine {
 public:
  /// The first 128 bits of a hash, which is what a row's key has room for.
  using ShortHash = std::pair<std::uint64_t, std::uint64_t>;

  struct Entry {
    std::string hash;
    std::vector<MemberId> holders;
    std::set<Namer> namers;

    MESH_STATE(hash, holders, namers)
  };

  struct Claim {
    std::string hash;
    msg::Upkeep upkeep = msg::Upkeep::pair;
    std::vector<MemberId> holders;
    /// As in msg::BlobName.
    RangeSet items;
  };

  struct Tally {
    std::uint64_t blobs = 0;
    std::uint64_t degraded = 0;
  };

  explicit BlobBook(BlobBookSettings settings = {}) : settings_(settings) {}

  std::vector<msg::Space> restores_from() const override;
  void clear() override;
  bool restore(const msg::Row& row) override;
  void restored(Context& /*context*/) override {}
  std::optional<Payload> apply(const Payload& command, Applying& applying) override;
  bool handle(const Payload& message, const Asker& asker, bool leading, Context& context) override;

  /// Adds to what the namer has said of that blob before. Text that is no hash names nothing.
  void name(const Namer& namer, const Claim& claim, Applying& applying);
  /// The namer names these, and no others.
  void name_only(const Namer& namer, const std::vector<Claim>& claims, Applying& applying);
  void release(const Namer& namer, const std::string& hash, Applying& applying);
  /// Releases each blob that was named for items which are all among these.
  void release_within(const Namer& namer, const RangeSet& items, Applying& applying);
  /// The name stays, but no item depends on it any more. Returns those that did.
  RangeSet take_items(const Namer& namer, const std::string& hash, Applying& applying);

  const Entry* find(const std::string& hash) const;
  const std::map<ShortHash, Entry>& entries() const { return entries_; }
  std::size_t limit() const { return settings_.max_blobs; }
  Tally tally(const Namer& namer) const;

  bool show_state(Archive& archive) override;
  MESH_STATE(entries_, names_, watched_, absent_)

 private:
  struct Name {
    msg::Upkeep upkeep = msg::Upkeep::own;
    RangeSet items;

    MESH_STATE(upkeep, items)
  };
  using Names = std::map<std::pair<Namer, ShortHash>, Name>;

  void note(const msg::BlobCopy& copy, Applying& applying);
  bool add_holder(Entry& entry, MemberId member) const;
  static void put(const Entry& entry, Applying& applying);
  void write_names(const Namer& namer, const ShortHash& key, Applying& applying) const;
  Names::iterator drop(Names::iterator name, Applying& applying);
  void tell_curator(const Entry& entry, Context& context) const;

  msg::NamedBlob summary(const Entry& entry) const;
  msg::BlobStanding standing(const std::string& hash, MemberId member) const;
  std::map<ShortHash, Entry>::const_iterator after(const std::string& hash) const;
  Payload answer(const msg::BlobStandingsQuery& query) const;
  Payload answer(const msg::HeldBlobsQuery& query) const;
  Payload answer(const msg::SurveyBlobs& survey);

  BlobBookSettings settings_;
  std::map<ShortHash, Entry> entries_;
  Names names_;

  // Not replicated: whether a curator listens, and whose copies it does not count.
  bool watched_ = false;
  std::set<MemberId> absent_;
};

}  // namespace mesh
