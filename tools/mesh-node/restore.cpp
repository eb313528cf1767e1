// Checks all of a backup, unpacks it beside the state, and moves it in with the identity last.
#include "restore.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <functional>
#include <set>

#include "backup_file.hpp"
#include "base/escape.hpp"
#include "base/files.hpp"
#include "base/formats.hpp"
#include "base/sha256.hpp"
#include "blobs/blob_uses.hpp"
#include "consensus/journal.hpp"
#include "exec/service_files.hpp"
#include "net/identity.hpp"
#include "node/stopped_replica.hpp"
#include "recovery.hpp"
#include "schema/blob_book.hpp"
#include "schema/service_book.hpp"
#include "store/blob_files.hpp"
#include "tenancy.hpp"

namespace mesh {
namespace {

/// What a reading of the whole file has found.
struct BackupContents {
  msg::BackupHeading heading;
  msg::BackupEnd end;
  MemberId last_member = MemberId::none;
  /// By the start of each hash.
  std::set<std::uint64_t> blobs;
  BackupPlace first_page;
};

class BackupCheck {
 public:
  BackupCheck(BackupReader& reader, std::string path) : reader_(reader), path_(std::move(path)) {}

  Result<BackupContents> run() {
    auto record = reader_.next();
    if (!record) return record.error();
    auto heading = record->as<msg::BackupHeading>();
    if (!heading) return reader_.damaged("it has no heading");
    found_.heading = std::move(*heading);
    found_.first_page = reader_.place();
    while (true) {
      record = reader_.next();
      if (!record) return record.error();
      if (const auto end = record->as<msg::BackupEnd>()) return finish(*end);
      Result<> sound = reader_.damaged("a record cannot be read");
      dispatch<msg::BackupPage, msg::BackupChunk>(*record,
                                                  [&](const auto& one) { sound = take(one); });
      if (!sound) return sound.error();
    }
  }

 private:
  Result<> take(const msg::BackupPage& page) {
    if (!hash_.empty() || blobs_ > 0) return reader_.damaged("rows follow a blob");
    for (const msg::Row& row : page.rows) {
      if (rows_++ == 0) {
        const auto applied =
            row.key == raft_key::applied() ? decode<msg::RaftApplied>(row.value) : std::nullopt;
        if (!applied) return reader_.damaged("its state has no beginning");
        if (applied->format > state_format) {
          const Error newer = newer_format("the state in " + path_, applied->format, state_format);
          return bad_input("{}", newer.message);
        }
      }
      if (row.key.space() >= msg::Space::local) return reader_.damaged("a row is not the fleet's");
      if (row.key.space() == msg::Space::members) {
        found_.last_member = std::max(found_.last_member, MemberId{row.key.a()});
      }
    }
    return {};
  }

  Result<> take(const msg::BackupChunk& chunk) {
    if (!is_blob_hash(chunk.hash) || (!hash_.empty() && hash_ != chunk.hash)) {
      return reader_.damaged("a blob has no end, or no name");
    }
    hash_ = chunk.hash;
    digest_.add(chunk.bytes);
    if (!chunk.last) return {};
    if (std::exchange(digest_, {}).finish() != std::exchange(hash_, {})) {
      return reader_.damaged("a blob does not match its hash");
    }
    found_.blobs.insert(start_of_hash(chunk.hash));
    ++blobs_;
    return {};
  }

  Result<BackupContents> finish(const msg::BackupEnd& end) {
    if (end.rows != rows_ || end.blobs != blobs_ || !hash_.empty() ||
        found_.last_member == MemberId::none) {
      return reader_.damaged("it holds less than it should");
    }
    if (!reader_.at_end()) return reader_.damaged("bytes follow its end");
    found_.end = end;
    return std::move(found_);
  }

  BackupReader& reader_;
  std::string path_;
  BackupContents found_;
  std::uint64_t rows_ = 0;
  std::uint64_t blobs_ = 0;
  /// Of the blob that is being read, if any.
  std::string hash_;
  Sha256 digest_;
};

Result<> check_unused(const StateFolder& folder) {
  for (const std::string& path :
       {folder.identity(), folder.database(), folder.database() + "-wal", folder.segments(),
        folder.blobs(), folder.services(), folder.root + "/local"}) {
    if (::access(path.c_str(), F_OK) != 0) continue;
    return bad_input(
        "{} has been used by a member, and --restore replaces nothing; name a new folder with "
        "--dir, or leave out --restore to resume that member",
        folder.root);
  }
  return {};
}

/// The old members are gone, and this one has all the blobs that the backup has.
void hand_row_over(msg::Row& row, const BackupContents& contents, MemberId member) {
  const auto holders_of = [&](const std::string& hash) {
    return contents.blobs.contains(start_of_hash(hash)) ? std::vector{member}
                                                        : std::vector<MemberId>{};
  };
  if (row.key.space() == msg::Space::members) {
    // The log would remove them a moment after the start, when they have already been dialled.
    auto record = decode<msg::MemberRecord>(row.value);
    if (!record) return;
    record->removed = true;
    record->host.clear();
    row.value = encode(*record).copy();
  } else if (row.key.space() == msg::Space::blobs) {
    auto blob = decode<msg::NamedBlob>(row.value);
    if (!blob) return;
    blob->holders = holders_of(blob->hash);
    row.value = encode(*blob).copy();
  } else if (row.key.space() == msg::Space::services) {
    auto service = decode<msg::ServiceRecord>(row.value);
    if (!service) return;
    for (msg::Checkpoint& stored : service->checkpoint) stored.holders = holders_of(stored.hash);
    row.value = encode(*service).copy();
  }
}

/// Leaves the reader at the first record after the rows.
Result<> unpack_rows(BackupReader& reader, const BackupContents& contents, const StateFolder& into,
                     MemberId member) {
  reader.go_to(contents.first_page);
  return make_database(into.database(), [&]() -> Result<std::vector<msg::Row>> {
    while (true) {
      const BackupPlace before = reader.place();
      const auto record = reader.next();
      if (!record) return record.error();
      auto page = record->as<msg::BackupPage>();
      if (!page) {
        reader.go_to(before);
        return std::vector<msg::Row>{};
      }
      for (msg::Row& row : page->rows) hand_row_over(row, contents, member);
      if (!page->rows.empty()) return std::move(page->rows);
    }
  });
}

Result<> unpack_blobs(BackupReader& reader, const StateFolder& into) {
  if (::mkdir(into.blobs().c_str(), 0700) != 0)
    return system_failure("cannot make " + into.blobs());
  const auto folder = open_file(into.blobs(), O_RDONLY | O_DIRECTORY);
  if (!folder) return folder.error();
  for (Descriptor file;;) {
    const auto record = reader.next();
    if (!record) return record.error();
    const auto chunk = record->as<msg::BackupChunk>();
    if (!chunk) break;
    if (!is_blob_hash(chunk->hash)) return reader.damaged("it changed while it was read");
    const std::string path = into.blobs() + "/" + chunk->hash;
    if (!file) file.reset(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    if (!file || !write_all(file.get(), chunk->bytes))
      return system_failure("cannot write " + path);
    if (chunk->last) file.reset();
  }
  // One sync for what may be half a million files.
  return ::syncfs(folder->get()) == 0 ? Result<>{} : system_failure("cannot sync " + into.blobs());
}

Result<> unpack_backup(BackupReader& reader, const BackupContents& contents,
                       const StateFolder& into, const msg::Identity& identity) {
  if (::mkdir(into.root.c_str(), 0700) != 0) return system_failure("cannot make " + into.root);
  if (auto rows = unpack_rows(reader, contents, into, identity.member); !rows) return rows;
  const auto key = PrivateKey::parse(identity.key);
  if (!key) broken("a new identity has a key");
  const msg::MemberRecord own{
      .id = identity.member, .name = identity.name, .key = key->fingerprint()};
  const auto now_ms = static_cast<std::uint64_t>(std::time(nullptr)) * 1000;
  if (auto seated = seat_alone(into.database(), own, now_ms); !seated) return seated;
  if (auto blobs = unpack_blobs(reader, into); !blobs) return blobs;
  return save_identity(into.identity(), identity);
}

Result<> move_restored_state(const StateFolder& from, const StateFolder& to) {
  const std::string log = from.database() + "-wal";
  for (const std::string& path :
       {from.blobs(), from.segments(), from.database(), log, from.identity()}) {
    // There is a log only if the database could not take it in when it was closed.
    if ((path == log || path == from.segments()) && !file_exists(path)) continue;
    if (std::rename(path.c_str(), (to.root + path.substr(from.root.size())).c_str()) != 0) {
      return system_failure("cannot move " + path);
    }
    if (auto synced = sync_folder(to.root); !synced) return synced;
  }
  return {};
}

/// Whatever the log level is.
void tell_what_is_restored(const BackupContents& contents, const msg::Identity& identity) {
  std::string text = fmt::format(
      "mesh-node: restored fleet {}, as it was at {} (entry {}), as fleet {}, with {} as its only "
      "member.\n",
      escape_controls(contents.heading.fleet), utc_text(contents.heading.wall_ms),
      contents.heading.index, identity.fleet, identity.name);
  if (contents.end.missing_blobs > 0) {
    text += fmt::format("The backup lacks {} of the blobs that its jobs and services name.\n",
                        contents.end.missing_blobs);
  }
  text +=
      "Jobs that had not ended go on, and services start from their checkpoints. Other members "
      "join from new folders, with a token from `mesh invite` here. Leave out --restore from now "
      "on.\n";
  std::fputs(text.c_str(), stderr);
}

}  // namespace

Result<> restore_fleet(const std::string& file, const std::string& dir, const std::string& name) {
  auto reader = BackupReader::open(file);
  if (!reader) return reader.error();
  if (auto unused = check_unused({dir}); !unused) return unused;
  const auto contents = BackupCheck(*reader, file).run();
  if (!contents) return contents.error();

  const auto folder = prepare_folder(dir);
  if (!folder) return folder.error();
  const auto lock = lock_folder(*folder, false);
  if (!lock) return lock.error();
  if (auto unused = check_unused(*folder); !unused) return unused;
  // No id is reused, so nothing on record can be taken for this member's.
  const msg::Identity identity = found_fleet(name, next(contents->last_member));
  const StateFolder draft{folder->root + "/restoring"};
  Result<> done = remove_tree(draft.root);
  if (done) done = unpack_backup(*reader, *contents, draft, identity);
  if (done) done = move_restored_state(draft, *folder);
  Result<> cleared = remove_tree(draft.root);
  if (!done) return done;
  tell_what_is_restored(*contents, identity);
  return cleared;
}

}  // namespace mesh
