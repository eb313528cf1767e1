// Keeps rows in one table, each with a checksum over its key and its value.
#include "store/sqlite_disk.hpp"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/stat.h>

#include <array>
#include <map>
#include <utility>

#include "base/checksum.hpp"
#include "base/files.hpp"
#include "base/formats.hpp"
#include "base/log.hpp"

namespace mesh {
namespace {

// The table keeps its rowid so that the keys have an index of their own, which stays dense however
// large the values are.
constexpr const char* create_sql =
    "CREATE TABLE rows(key BLOB NOT NULL UNIQUE, sum INTEGER NOT NULL, value BLOB NOT NULL)";
constexpr const char* put_sql =
    "INSERT INTO rows VALUES(?1, ?2, ?3) ON CONFLICT(key) DO UPDATE SET sum = ?2, value = ?3";
constexpr const char* erase_sql = "DELETE FROM rows WHERE key BETWEEN ?1 AND ?2";
constexpr const char* select_sql =
    "SELECT key, sum, value FROM rows WHERE key BETWEEN ?1 AND ?2 ORDER BY key";

/// SQLite's integers are signed, but it orders blobs bytewise: so keys are big-endian blobs.
using PackedKey = std::array<std::uint8_t, 26>;

PackedKey pack(const DiskKey& key) {
  PackedKey packed{key.shelf, key.space};
  std::size_t at = 2;
  for (const std::uint64_t number : {key.a, key.b, key.c}) {
    for (int shift = 56; shift >= 0; shift -= 8) {
      packed[at++] = static_cast<std::uint8_t>(number >> static_cast<unsigned>(shift));
    }
  }
  return packed;
}

DiskKey unpack(ByteView packed) {
  const auto number_at = [&](std::size_t at) {
    std::uint64_t number = 0;
    for (const std::uint8_t byte : packed.subspan(at, 8)) number = number << 8U | byte;
    return number;
  };
  return {packed[0], packed[1], number_at(2), number_at(10), number_at(18)};
}

struct Release {
  void operator()(sqlite3* database) const { sqlite3_close_v2(database); }
  void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
};
using Statement = std::unique_ptr<sqlite3_stmt, Release>;

struct Reset {
  void operator()(sqlite3_stmt* statement) const { sqlite3_reset(statement); }
};
/// A statement in use, which holds a read lock until it is reset.
using Running = std::unique_ptr<sqlite3_stmt, Reset>;

void bind_blob(const Statement& statement, int place, ByteView bytes) {
  // A null pointer would bind NULL and not an empty blob.
  const void* data = bytes.empty() ? static_cast<const void*>("") : bytes.data();
  sqlite3_bind_blob64(statement.get(), place, data, bytes.size(), SQLITE_STATIC);
}

ByteView column(const Running& row, int place) {
  const auto* data = static_cast<const std::uint8_t*>(sqlite3_column_blob(row.get(), place));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(row.get(), place))};
}

/// A failed sync is not among these: the kernel may have dropped the pages that it could not write.
bool may_pass(int code) {
  const auto primary = static_cast<int>(static_cast<unsigned>(code) & 0xFFU);
  return primary == SQLITE_FULL || primary == SQLITE_BUSY || primary == SQLITE_NOMEM ||
         primary == SQLITE_CANTOPEN || code == SQLITE_IOERR_WRITE || code == SQLITE_IOERR_SHMSIZE;
}

Result<> check_user_version(const std::string& path, int version) {
  const auto format = static_cast<std::uint32_t>(version);
  return format > state_format ? newer_format(path, format, state_format) : Result<>{};
}

/// What the file's own header says, or 0.
int user_version_in_header(const std::string& path) {
  constexpr std::uint64_t version_offset = 60;
  const auto file = open_file(path, O_RDONLY);
  const auto header = file ? read_at(file->get(), 0, version_offset + 4) : file.error();
  if (!header || header->size() < version_offset + 4 ||
      !as_text(*header).starts_with("SQLite format 3")) {
    return 0;
  }
  std::uint32_t version = 0;
  for (const std::uint8_t byte : ByteView{*header}.last(4)) version = version << 8U | byte;
  return static_cast<int>(version);
}

/// One connection to the database.
class Database {
 public:
  explicit Database(std::string path) : path_(std::move(path)) {}

  sqlite3* handle() const { return handle_.get(); }

  Result<> open(int mode = SQLITE_OPEN_READWRITE, const char* file_system = nullptr) {
    sqlite3* opened = nullptr;
    const int code =
        sqlite3_open_v2(path_.c_str(), &opened, mode | SQLITE_OPEN_NOMUTEX, file_system);
    handle_.reset(opened);
    return check(code);
  }

  Result<> execute(const std::string& sql) const {
    return check(sqlite3_exec(handle(), sql.c_str(), nullptr, nullptr, nullptr));
  }

  Result<> prepare(Statement& statement, const char* sql) const {
    sqlite3_stmt* prepared = nullptr;
    const int code = sqlite3_prepare_v2(handle(), sql, -1, &prepared, nullptr);
    statement.reset(prepared);
    return check(code);
  }

  Result<> run(const Statement& statement) const {
    const Running running(statement.get());
    return check(sqlite3_step(running.get()));
  }

  Result<int> number(const char* sql) const {
    Statement statement;
    if (auto prepared = prepare(statement, sql); !prepared) return prepared.error();
    if (auto stepped = check(sqlite3_step(statement.get())); !stepped) return stepped.error();
    return sqlite3_column_int(statement.get(), 0);
  }

  Result<> read(const DiskKey& first, const DiskKey& last, const Disk::Visitor& visit) {
    if (!select_) {
      if (auto prepared = prepare(select_, select_sql); !prepared) return prepared;
    }
    const PackedKey from = pack(first);
    const PackedKey through = pack(last);
    bind_blob(select_, 1, from);
    bind_blob(select_, 2, through);
    const Running row(select_.get());
    int code = SQLITE_OK;
    while ((code = sqlite3_step(row.get())) == SQLITE_ROW) {
      const ByteView key = column(row, 0);
      const ByteView value = column(row, 2);
      if (key.size() != from.size() ||
          sqlite3_column_int64(row.get(), 1) != crc32c(value, crc32c(key))) {
        return damaged("a row does not match its checksum");
      }
      if (!visit(unpack(key), value)) return {};
    }
    return check(code);
  }

  Result<> check(int code) const {
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return {};
    const char* words = sqlite3_errstr(code);
    if (may_pass(sqlite3_extended_errcode(handle()))) {
      return unavailable("cannot use {}: {}; check that its disk has room", path_, words);
    }
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) return damaged(words);
    return failure("cannot use {}: {}; check the file and its disk", path_,
                   sqlite3_errmsg(handle()));
  }

 private:
  Error damaged(std::string_view how) const { return failure("{} is damaged: {}", path_, how); }

  std::string path_;
  std::unique_ptr<sqlite3, Release> handle_;
  Statement select_;
};

class SqliteDisk final : public Disk {
 public:
  SqliteDisk(std::string path, const SqliteSettings& settings)
      : path_(std::move(path)), settings_(settings), database_(path_) {}

  Result<> open() override {
    // Jobs' environments are stored here, and SQLite would let everybody read a file that it made.
    if (auto made = open_file(path_, O_RDWR | O_CREAT); !made) return made.error();
    if (auto opened = database_.open(); !opened) return opened;
    const auto format = read_format();
    if (!format) return format.error();
    if (auto configured = configure(*format == 0); !configured) return configured;
    for (const auto& [statement, sql] :
         {std::pair{&begin_, "BEGIN IMMEDIATE"}, std::pair{&commit_, "COMMIT"},
          std::pair{&put_, put_sql}, std::pair{&erase_, erase_sql}}) {
      if (auto prepared = database_.prepare(*statement, sql); !prepared) return prepared;
    }
    // A process that was killed may have left writes that only the kernel holds. A checkpoint
    // syncs them first, even if it then finds no room.
    const auto synced = checkpoint();
    if (!synced && synced.error().fault != Fault::unavailable) return synced.error();
    return {};
  }

  Duration latency(bool /*sync*/) override { return {}; }

  Result<> write(const std::vector<DiskChange>& changes, bool sync) override {
    if (sync != syncing_) {
      auto set = database_.execute(sync ? "PRAGMA synchronous=FULL" : "PRAGMA synchronous=NORMAL");
      if (!set) return set;
      syncing_ = sync;
    }
    auto written = transact(changes);
    if (written) return written;
    if (sqlite3_get_autocommit(database_.handle()) == 0) {
      if (auto undone = database_.execute("ROLLBACK"); !undone) return undone;
    }
    // After a checkpoint the write-ahead log starts again, in room that it already has.
    untidy_ = true;
    return written;
  }

  Result<> read(std::uint64_t view, const DiskKey& first, const DiskKey& last,
                const Visitor& visit) override {
    if (view == live) return database_.read(first, last, visit);
    const auto found = views_.find(view);
    if (found == views_.end()) return unavailable("too much was written during the snapshot");
    return found->second.read(first, last, visit);
  }

  Result<> open_view(std::uint64_t view) override {
    Database reader(path_);
    if (auto opened = reader.open(); !opened) return opened;
    // A transaction is frozen by its first read.
    auto begun = reader.execute("PRAGMA cache_size=16; BEGIN; SELECT 1 FROM rows LIMIT 1");
    if (begun) views_.insert_or_assign(view, std::move(reader));
    return begun;
  }

  void close_view(std::uint64_t view) override { views_.erase(view); }

  bool untidy() const override {
    if (views_.empty()) return untidy_ || wal_bytes_ >= settings_.checkpoint_bytes;
    return untidy_ || wal_bytes_ >= settings_.max_wal_bytes;
  }

  void tidy() override {
    views_.clear();
    if (auto done = checkpoint(); !done) log::debug("no checkpoint: {}", done.error().message);
  }

 private:
  /// 0 for a new database. Until it is known, closing must not write to the file.
  Result<int> read_format() {
    sqlite3_db_config(database_.handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
    auto format = database_.number("PRAGMA user_version");
    if (!format) return format;
    if (auto known = check_user_version(path_, *format); !known) return known.error();
    sqlite3_db_config(database_.handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
    return format;
  }

  Result<> configure(bool fresh) {
    // Debian's SQLite would overwrite each erased value with zeros, writing the log a third time.
    std::string sql = fmt::format(
        "PRAGMA page_size={}; PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;"
        "PRAGMA secure_delete=OFF; PRAGMA temp_store=MEMORY; PRAGMA cell_size_check=ON;"
        "PRAGMA cache_size={}; PRAGMA journal_size_limit={};",
        settings_.page_bytes, settings_.cache_bytes / settings_.page_bytes,
        2 * settings_.checkpoint_bytes);
    if (fresh) {
      sql += fmt::format("BEGIN; {}; PRAGMA user_version={}; COMMIT", create_sql, state_format);
    }
    // The hook also turns off the checkpoint that a commit would run before it returns.
    sqlite3_wal_hook(database_.handle(), &SqliteDisk::on_commit, this);
    return database_.execute(sql);
  }

  static int on_commit(void* self, sqlite3* /*database*/, const char* /*name*/, int pages) {
    auto& disk = *static_cast<SqliteDisk*>(self);
    disk.wal_bytes_ = static_cast<std::uint64_t>(pages) * disk.settings_.page_bytes;
    return SQLITE_OK;
  }

  Result<> checkpoint() {
    untidy_ = false;
    wal_bytes_ = 0;
    return database_.check(sqlite3_wal_checkpoint(database_.handle(), nullptr));
  }

  Result<> transact(const std::vector<DiskChange>& changes) {
    if (auto begun = database_.run(begin_); !begun) return begun;
    for (const DiskChange& change : changes) {
      if (auto made = make(change); !made) return made;
    }
    return database_.run(commit_);
  }

  Result<> make(const DiskChange& change) {
    const PackedKey key = pack(change.key);
    if (change.erase_through) {
      const PackedKey last = pack(*change.erase_through);
      bind_blob(erase_, 1, key);
      bind_blob(erase_, 2, last);
      return database_.run(erase_);
    }
    bind_blob(put_, 1, key);
    sqlite3_bind_int64(put_.get(), 2, crc32c(change.value, crc32c(key)));
    bind_blob(put_, 3, change.value);
    return database_.run(put_);
  }

  std::string path_;
  SqliteSettings settings_;
  Database database_;
  Statement begin_;
  Statement commit_;
  Statement put_;
  Statement erase_;
  std::map<std::uint64_t, Database> views_;
  bool syncing_ = true;
  bool untidy_ = false;
  std::uint64_t wal_bytes_ = 0;
};

}  // namespace

Result<> check_database_format(const std::string& path) {
  const int settled = user_version_in_header(path);
  if (auto known = check_user_version(path, settled); !known) return known;
  // SQLite would make a write-ahead log that is missing, and delete one beside an empty database.
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || status.st_size == 0 ||
      ::stat((path + "-wal").c_str(), &status) != 0) {
    return {};
  }
  // With no locks and in exclusive mode, the index of that log is in memory and not in a file.
  Database database(path);
  if (!database.open(SQLITE_OPEN_READONLY, "unix-none")) return {};
  sqlite3_db_config(database.handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  if (!database.execute("PRAGMA locking_mode=EXCLUSIVE")) return {};
  const auto latest = database.number("PRAGMA user_version");
  return latest ? check_user_version(path, *latest) : Result<>{};
}

std::unique_ptr<Disk> make_sqlite_disk(std::string path, const SqliteSettings& settings) {
  return std::make_unique<SqliteDisk>(std::move(path), settings);
}

}  // namespace mesh
