// Has blobs held and rows frozen, copies the rows, and then each blob from a member that has it.
#include "client/backup.hpp"

#include <sys/random.h>

#include <algorithm>
#include <chrono>

#include "backup_file.hpp"
#include "base/sha256.hpp"
#include "base/units.hpp"
#include "client/blobs.hpp"
#include "client/fleet.hpp"
#include "schema/blob_book.hpp"
#include "schema/blob_copy.hpp"
#include "schema/policy_book.hpp"
#include "schema/raft.hpp"
#include "schema/service_book.hpp"
#include "show/interrupt.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

struct BackupSettings {
  /// The member whose rows are read may be lost, or restart.
  static constexpr int tries = 3;
  static constexpr Duration try_pause = 1s;
  static constexpr Duration hold = 5min;
  static constexpr Duration renewal = 30s;
  /// Of the blobs that are held by name. With more, all are held.
  static constexpr std::size_t max_held = 65'536;
  static constexpr Duration progress_period = 100ms;
};

msg::Key end_of_space(msg::Space space) {
  return {space, UINT64_MAX, UINT64_MAX, UINT64_MAX};
}

/// One try.
class Backup {
 public:
  Backup(Client& client, Console& console, BackupWriter& file, bool partial)
      : client_(client), console_(console), file_(file), partial_(partial) {
    invariant(::getentropy(&id_, sizeof id_) == 0, "the kernel has getrandom");
  }

  Result<BackupSummary> run() {
    Result<> done = choose_source();
    if (done) done = renew_hold();
    if (done) done = freeze();
    if (done) done = narrow_hold();
    if (done) done = copy_rows();
    thaw();
    client_.set_interruptible(true);
    if (done) done = copy_blobs();
    client_.set_interruptible(false);
    release_hold();
    if (done) done = file_.append(made_.end);
    if (!done) return done.error();
    made_.bytes = file_.place().offset;
    return made_;
  }

 private:
  /// The leader's rows have all that was acknowledged, once it has answered a read.
  Result<> choose_source() {
    const auto own = client_.ask<msg::Status>(msg::StatusQuery{});
    if (!own) return own.error();
    self_ = own->member;
    made_.heading.fleet = own->fleet;
    const auto before = read_fleet(client_);
    if (!before) return before.error();
    if (auto read = client_.ask<msg::PolicyNews>(msg::PolicyQuery{}); !read) return read.error();
    made_.stale = client_.stale();
    auto after = read_fleet(client_);
    if (!after) return after.error();
    fleet_ = std::move(*after);
    if (fleet_.leader != before->leader) return unavailable("the leader has changed; try again");
    source_ = made_.stale ? MemberId::none : fleet_.leader;
    for (const Member& member : fleet_.members) {
      if (!made_.stale || !member.reachable() || !(member.voter || member.standby)) continue;
      if (source_ == MemberId::none || member.record.id == self_) source_ = member.record.id;
    }
    if (source_ != MemberId::none) return {};
    return unavailable("no voter or standby is in reach; see `mesh members`");
  }

  Result<msg::BackupPage> read_page(const msg::Key& first, const msg::Key& last) {
    if (auto going = keep_going(); !going) return going.error();
    return client_.ask<msg::BackupPage>(
        msg::ReadBackup{
            .backup = id_, .open = !std::exchange(frozen_, true), .first = first, .last = last},
        {.member = source_});
  }

  template <class Take>
  Result<> read_pages(msg::Space first, msg::Space last, Take take) {
    for (msg::Key from{first, 0, 0, 0};;) {
      const auto page = read_page(from, end_of_space(last));
      if (!page) return page.error();
      if (Result<> taken = take(*page); !taken || !page->more) return taken;
      from = page->rest;
    }
  }

  Result<> freeze() {
    const auto page = read_page({msg::Space::replica, 0, 0, 0}, {msg::Space::replica, 0, 0, 0});
    if (!page) return page.error();
    const auto applied =
        page->rows.empty() ? std::nullopt : decode<msg::RaftApplied>(page->rows.front().value);
    if (!applied) {
      return unavailable("{} does not hold the fleet's state yet; try again",
                         fleet_.name_of(source_));
    }
    const auto since_1970 = std::chrono::system_clock::now().time_since_epoch();
    made_.heading.index = applied->index;
    made_.heading.wall_ms = to_ms(since_1970);
    made_.heading.version = MESH_VERSION;
    return file_.append(made_.heading);
  }

  /// A member that does not hear of it lets go by itself, as it does of a hold.
  void thaw() {
    if (!frozen_ || !client_.connected()) return;
    static_cast<void>(client_.ask<msg::Done>(msg::CloseBackup{.backup = id_}, {.member = source_}));
  }

  Result<> renew_hold() {
    hold_.backup = id_;
    renewed_ = now();
    for (const Member& member : fleet_.members) {
      if (!member.reachable()) continue;
      const auto held = client_.ask<msg::Done>(hold_, {.member = member.record.id});
      if (!held && (is_refusal(held.error()) || !client_.connected())) return held.error();
      holding_ = true;
    }
    return {};
  }

  void release_hold() {
    hold_ = {};
    if (holding_ && client_.connected()) static_cast<void>(renew_hold());
  }

  /// A checkpoint is removed the moment that the next is committed, and a sum soon after. Only
  /// those that the frozen rows name have to stay.
  Result<> narrow_hold() {
    std::vector<std::string> hashes;
    auto read = read_pages(msg::Space::blob_names, msg::Space::blob_names,
                           [&](const msg::BackupPage& page) {
                             for (const msg::Row& row : page.rows) {
                               const auto name = decode<msg::BlobNames>(row.value);
                               if (!name || name->sort == msg::NamerSort::job) continue;
                               if (hashes.size() <= BackupSettings::max_held)
                                 hashes.push_back(name->hash);
                             }
                             return Result<>{};
                           });
    if (!read || hashes.size() > BackupSettings::max_held) return read;
    hold_.all = false;
    hold_.hashes = std::move(hashes);
    return renew_hold();
  }

  Result<> copy_rows() {
    constexpr auto last_space = static_cast<msg::Space>(raw(msg::Space::local) - 1);
    return read_pages(msg::Space::none, last_space, [&](const msg::BackupPage& page) {
      bool lists_blobs = false;
      for (const msg::Row& row : page.rows) {
        lists_blobs = lists_blobs || row.key.space() == msg::Space::blobs;
        if (row.key.space() == msg::Space::services) note_service(row);
      }
      if (lists_blobs) blob_pages_.push_back(file_.place());
      made_.end.rows += page.rows.size();
      return file_.append(page);
    });
  }

  void note_service(const msg::Row& row) {
    const auto service = decode<msg::ServiceRecord>(row.value);
    if (!service || service->wanted != msg::Wanted::running || !service->checkpoint.empty() ||
        service->spec.empty()) {
      return;
    }
    // The ranks of a lockstep group have one name.
    std::vector<std::string>& names = made_.unsaved_services;
    const std::string& name = service->spec.front().name;
    if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
  }

  /// The list is read back from the file, so that neither memory nor the frozen rows hold it.
  Result<> copy_blobs() {
    auto reader = file_.reader();
    if (!reader) return reader.error();
    for (const BackupPlace& place : blob_pages_) {
      reader->go_to(place);
      const auto record = reader->next();
      if (!record) return record.error();
      const auto page = record->as<msg::BackupPage>();
      if (!page) return reader->damaged("it changed while it was written");
      for (const msg::Row& row : page->rows) {
        if (row.key.space() != msg::Space::blobs) continue;
        const auto blob = decode<msg::NamedBlob>(row.value);
        if (!blob)
          return failure("a blob's record cannot be read; use the fleet's own version of mesh");
        if (auto copied = copy_blob(*blob); !copied) return copied;
      }
    }
    return {};
  }

  /// Its holders, with the nearest first, and then all who may have taken a copy since.
  std::vector<MemberId> sources_of(const msg::NamedBlob& blob) const {
    std::vector<MemberId> sources;
    for (const Member& member : fleet_.members) {
      if (member.reachable()) sources.push_back(member.record.id);
    }
    const auto rank = [&](MemberId id) {
      return std::pair{std::count(blob.holders.begin(), blob.holders.end(), id) == 0, id != self_};
    };
    std::stable_sort(sources.begin(), sources.end(),
                     [&](MemberId one, MemberId other) { return rank(one) < rank(other); });
    return sources;
  }

  Result<> copy_blob(const msg::NamedBlob& blob) {
    const BackupPlace start = file_.place();
    for (const MemberId source : sources_of(blob)) {
      const auto copied = copy_blob_from(source, blob.hash);
      if (!copied) return copied.error();
      if (*copied) {
        ++made_.end.blobs;
        return {};
      }
      if (auto cut = file_.cut_at(start); !cut) return cut;
    }
    ++made_.end.missing_blobs;
    if (partial_) return {};
    std::vector<std::string> holders;
    holders.reserve(blob.holders.size());
    for (const MemberId holder : blob.holders) holders.push_back(fleet_.name_of(holder));
    return failure(
        "no member in reach has a sound copy of blob {} (its holders: {}), so nothing was written; "
        "start them and try again, or leave such blobs out with --partial",
        blob.hash, holders.empty() ? "none" : joined(holders));
  }

  /// Straight from that member's disk, so that no other stores a copy for the backup's sake. False
  /// if it cannot give all of it as its hash has it.
  Result<bool> copy_blob_from(MemberId source, const std::string& hash) {
    Sha256 digest;
    for (std::uint64_t offset = 0;;) {
      if (auto going = keep_going(); !going) return going.error();
      auto chunk = client_.ask<msg::BlobChunk>(
          msg::BlobPull{.hash = hash, .offset = offset, .length = blob_chunk_bytes},
          {.member = source, .patience = whole_blob_patience});
      if (!chunk && (interrupted() || !client_.connected())) return chunk.error();
      if (!chunk) return false;
      Bytes& bytes = chunk->bytes;
      digest.add(bytes);
      offset += bytes.size();
      const bool last = bytes.empty() || offset >= chunk->size;
      const auto written =
          file_.append(msg::BackupChunk{.hash = hash, .bytes = std::move(bytes), .last = last});
      if (!written) return written.error();
      if (last) return digest.finish() == hash;
    }
  }

  Result<> keep_going() {
    if (interrupted()) return failure("interrupted");
    if (now() - shown_ >= BackupSettings::progress_period) {
      shown_ = now();
      console_.set_progress(fmt::format("backup: {} written", format_size(file_.place().offset)));
    }
    return now() - renewed_ < BackupSettings::renewal ? Result<>{} : renew_hold();
  }

  Client& client_;
  Console& console_;
  BackupWriter& file_;
  bool partial_;
  std::uint64_t id_ = 0;
  Fleet fleet_;
  MemberId self_ = MemberId::none;
  MemberId source_ = MemberId::none;
  bool frozen_ = false;
  /// Which blobs matter is known only once the rows are frozen.
  msg::HoldBlobs hold_{.hold_ms = to_ms(BackupSettings::hold), .all = true};
  bool holding_ = false;
  Instant renewed_;
  Instant shown_;
  std::vector<BackupPlace> blob_pages_;
  BackupSummary made_;
};

/// A member without a leader may be behind the state that an earlier backup took.
Result<> check_no_step_back(const std::string& path, const msg::BackupHeading& heading) {
  auto reader = BackupReader::open(path);
  if (!reader) return {};
  const auto record = reader->next();
  const auto earlier = record ? record->as<msg::BackupHeading>() : std::nullopt;
  if (!earlier || earlier->fleet != heading.fleet || earlier->index <= heading.index) return {};
  return failure(
      "{} holds commit {}, and the members in reach have only {}; it is left as it is. Name "
      "another file",
      path, earlier->index, heading.index);
}

}  // namespace

Result<BackupSummary> write_backup(Client& client, Console& console, const std::string& path,
                                   bool partial) {
  BackupWriter file(path);
  if (auto opened = file.open(); !opened) return opened.error();
  const BackupPlace start = file.place();
  for (int tries = 1;; ++tries) {
    auto made = Backup(client, console, file, partial).run();
    if (made) {
      if (auto ahead = check_no_step_back(path, made->heading); !ahead) return ahead.error();
      const Result<> finished = file.finish();
      return finished ? made : finished.error();
    }
    if (made.error().fault != Fault::unavailable || !client.connected() || interrupted() ||
        tries == BackupSettings::tries) {
      return made;
    }
    console.note(fmt::format("starting the backup again after this: {}", made.error().message));
    if (auto cut = file.cut_at(start); !cut) return cut.error();
    nap(BackupSettings::try_pause);
  }
}

}  // namespace mesh::cli
