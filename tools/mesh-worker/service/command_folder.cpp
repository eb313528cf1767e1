// A folder is built under another name, and has its own only while it is whole.
#include "service/command_folder.hpp"

#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <system_error>
#include <thread>

#include "base/boot_time.hpp"
#include "base/files.hpp"
#include "exec/view_chunk.hpp"
#include "service/checkpoint.hpp"

namespace mesh::worker {
namespace {

/// A predecessor's processes are being killed, so only one that is stuck takes this long.
constexpr Duration longest_lock_wait = 10s;
constexpr Duration count_period = 10s;

std::int64_t count_bytes(const std::string& folder) {
  constexpr int most_descriptors = 8;
  static thread_local std::int64_t total = 0;
  const auto add = [](const char* /*path*/, const struct stat* status, int type, FTW* /*place*/) {
    if (type == FTW_F) total += status->st_size;
    return 0;
  };
  total = 0;
  return ::nftw(folder.c_str(), add, most_descriptors, FTW_PHYS) == 0 ? total : -1;
}

}  // namespace

Result<> CommandFolder::lock() {
  const Instant deadline = boot_time() + longest_lock_wait;
  while (true) {
    auto taken = copy_.files.try_lock(id_);
    if (!taken) return taken.error();
    lock_ = std::move(*taken);
    if (lock_) break;
    if (boot_time() >= deadline) {
      return failure("a process of an earlier copy still uses {}; end it", path());
    }
    copy_.channel.leave_if_closed();
    std::this_thread::sleep_for(2ms);
  }
  // The command inherits it, so that it is held until the last process has gone.
  ::fcntl(lock_.get(), F_SETFD, 0);
  return {};
}

Result<msg::RunnerLoaded> CommandFolder::load() {
  if (const Result<> locked = lock(); !locked) return locked.error();
  const msg::Origin origin = copy_.start.origin;
  if (origin == msg::Origin::folder) {
    whole_ = ::access((path() + "/.").c_str(), F_OK) == 0;
    if (whole_) return msg::RunnerLoaded{};
    if (errno == ENOENT || errno == ENOTDIR) return bad_input("the folder {} is missing", path());
    return system_failure("cannot enter " + path());
  }
  if (const Result<> begun = begin_anew(); !begun) return begun.error();
  if (origin == msg::Origin::move) return msg::RunnerLoaded{};
  msg::RunnerLoaded loaded;
  if (origin == msg::Origin::checkpoint) {
    auto heading = load_checkpoint(
        copy_, [&](std::uint64_t /*offset*/, ByteView bytes) { return unpacker_->feed(bytes); });
    if (!heading) return heading.error();
    loaded.traffic = std::move(heading->traffic);
  }
  const Result<> done = origin == msg::Origin::checkpoint ? restore() : complete();
  if (!done) return done.error();
  return loaded;
}

Result<> CommandFolder::begin_anew() {
  if (::rmdir(path().c_str()) != 0 && errno != ENOENT) {
    if (const auto lost = copy_.files.set_aside(id_); !lost) return lost.error();
  }
  made_ = true;
  const std::string partial = copy_.files.partial_folder(id_);
  if (auto removed = remove_tree(partial); !removed) return removed;
  if (::mkdir(partial.c_str(), S_IRWXU) != 0) return system_failure("cannot make " + partial);
  auto root = open_file(partial, O_RDONLY | O_DIRECTORY);
  if (!root) return root.error();
  unpacker_.emplace(std::move(*root));
  return {};
}

/// A chunk's layout is its offset in the stream.
Result<> CommandFolder::take(const Payload& chunk) {
  if (!unpacker_) return failure("this copy awaits no view");
  const auto checked = check_chunk(chunk);
  if (!checked) return checked.error();
  if (checked->layout != std::vector{unpacker_->fed_bytes()}) {
    return failure("a chunk is not the next one of the folder");
  }
  const Result<> fed = unpacker_->feed(checked->bytes);
  if (fed) return {};
  unpacker_.reset();
  return failure("{}", fed.error().message);
}

Result<> CommandFolder::restore() {
  if (!unpacker_) return failure("this copy awaits no view");
  if (auto finished = unpacker_->finish(); !finished) return finished;
  return complete();
}

Result<> CommandFolder::complete() {
  counted_bytes_ = static_cast<std::int64_t>(unpacker_->file_bytes());
  unpacker_.reset();
  if (std::rename(copy_.files.partial_folder(id_).c_str(), path().c_str()) != 0) {
    return system_failure("cannot make " + path());
  }
  whole_ = true;
  return sync_folder(copy_.files.folders());
}

Result<FolderPacker> CommandFolder::survey() const {
  if (!whole_) return failure("this copy has no view yet");
  return FolderPacker::survey(
      path(), fmt::format("{}/service{}.list", copy_.spool, raw(copy_.start.instance)));
}

Payload CommandFolder::begin_round(bool first) {
  // Nothing changes while the command is stopped.
  if (!first && packer_) return msg::RunnerRoundBegun{.view_bytes = packer_->file_bytes()};
  packer_.reset();
  auto packer = survey();
  if (!packer) return packer.error();
  packer_ = std::move(*packer);
  return msg::RunnerRoundBegun{.chunks = chunks_for(packer_->stream_bytes()),
                               .bytes = packer_->stream_bytes(),
                               .view_bytes = packer_->file_bytes()};
}

Payload CommandFolder::read(std::uint64_t index) const {
  if (!packer_) return failure("no round of copying is under way");
  if (index >= chunks_for(packer_->stream_bytes())) {
    return failure("this round has no chunk {}", index);
  }
  const std::uint64_t offset = index * view_chunk_bytes;
  ChunkDraft draft({&offset, 1}, std::min(view_chunk_bytes, packer_->stream_bytes() - offset));
  if (const Result<> got = packer_->read(offset, draft.bytes()); !got) return got.error();
  return std::move(draft).finish();
}

Payload CommandFolder::save(Bytes traffic) {
  const auto packer = survey();
  if (!packer) return packer.error();
  return save_checkpoint(copy_,
                         {.folder = true,
                          .view_bytes = packer->file_bytes(),
                          .stream_bytes = packer->stream_bytes(),
                          .traffic = std::move(traffic)},
                         [&](std::uint64_t offset, std::span<std::uint8_t> into) {
                           return packer->read(offset, into);
                         });
}

std::int64_t CommandFolder::measure(Instant now) {
  if (counting_.valid() && counting_.wait_for(0s) == std::future_status::ready) {
    counted_bytes_ = counting_.get();
    next_count_ = now + count_period;
  }
  if (counting_.valid() || now < next_count_) return counted_bytes_;
  try {
    counting_ = std::async(std::launch::async, count_bytes, path());
  } catch (const std::system_error&) {
    counted_bytes_ = -1;
  }
  return counted_bytes_;
}

/// What cannot be removed is left for the service disk's next sweep.
void CommandFolder::release(bool remove) {
  if (!lock_) return;
  const std::string partial = copy_.files.partial_folder(id_);
  if (remove_tree(partial) && remove && std::rename(path().c_str(), partial.c_str()) == 0) {
    static_cast<void>(remove_tree(partial));
  }
  copy_.files.remove_lock(id_);
  lock_.reset();
}

}  // namespace mesh::worker
