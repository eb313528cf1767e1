// The replicated record of which blobs are named, by whom, and which members hold them.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/ranges.hpp"
#include "base/state.hpp"
#include "blobs/blob_rows.hpp"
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

/// The other books name and release blobs while they apply their own commands. It is read in the
/// background after a start, and until it is whole their `prepare` says which names they need.
class BlobBook final : public Machine {
 public:
  struct Entry {
    std::string hash;
    std::vector<MemberId> holders;
    /// All of them only if the book is whole.
    std::set<Namer> namers;
    /// As in msg::NamedBlob.
    std::uint64_t bands = 0;

    MESH_STATE(hash, holders, namers, bands)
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

  std::optional<Payload> apply(const Payload& command, Applying& applying) override;
  bool handle(const Payload& message, const Asker& asker, bool leading, Context& context) override;

  // Loading, in blob_book_loading.cpp.

  std::vector<msg::Space> restores_from() const override;
  std::vector<msg::Space> recalls_from() const override;
  std::vector<msg::Space> fills_from() const override { return recalls_from(); }
  void clear() override;
  bool restore(const msg::Row& row) override;
  void restored(Context& /*context*/) override {}
  Result<> filled() override;
  /// It sees to the blobs whose hashes are in the message, and to the names of services and of the
  /// policy.
  bool prepare(const Payload& message) override;
  std::vector<msg::KeySpan> begin_recall(std::uint64_t written) override;
  Result<> end_recall() override;

  bool is_whole() const { return !partial_; }
  /// Whether it has all the namer's names, and their blobs.
  bool knows(const Namer& namer) const;
  /// The same for a `prepare`: if not, they are recalled.
  bool have(const Namer& namer);
  /// Whether it has what the namer has said of the blobs whose hashes are in the message.
  bool have(const Namer& namer, const Payload& message);
  /// No message is ready until `have` is true for it.
  void require(const Namer& namer);
  /// It has no names on disk.
  void note_new(const Namer& namer);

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
  /// Among what has been read, with no need to prepare.
  const Entry* find_so_far(const std::string& hash) const;
  std::uint64_t count() const { return count_; }
  std::uint64_t limit() const { return settings_.max_blobs; }
  Tally tally(const Namer& namer) const;

  bool show_state(Archive& archive) override;
  MESH_STATE(entries_, names_, count_, partial_, watched_, absent_)

 private:
  struct Name {
    msg::Upkeep upkeep = msg::Upkeep::own;
    RangeSet items;

    MESH_STATE(upkeep, items)
  };
  using Names = std::map<std::pair<Namer, ShortHash>, Name>;

  struct Partial {
    KnownBlobRows rows;
    /// All their names and blobs are known.
    std::set<Namer> namers;
    std::set<msg::NamerSort> sorts;
    std::set<Namer> required;

    MESH_STATE(rows, namers, sorts, required)
  };

  bool knows(const msg::Key& row) const;
  bool have_names(const Namer& first, const Namer& last);
  Names::iterator name_of(const Namer& namer, const std::string& hash);
  /// The first of its names, if it has any.
  Names::iterator names_of(const Namer& namer);

  void note(const msg::BlobCopy& copy, Applying& applying);
  bool add_holder(Entry& entry, MemberId member) const;
  static void put(const Entry& entry, Applying& applying);
  void put_count(Applying& applying) const;
  std::size_t write_names(const Namer& namer, const ShortHash& key, Applying& applying) const;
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
  std::uint64_t count_ = 0;

  // Not replicated: how far it has been read, whether a curator listens, and whose copies it does
  // not count.
  std::optional<Partial> partial_;
  bool watched_ = false;
  std::set<MemberId> absent_;
};

}  // namespace mesh
