// Unpacks a checkpoint here, and leaves the packing to the caller, so that the worker is never busy
// while the rank runs.
#include "checkpoint_folder.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "base/files.hpp"
#include "exec/checkpoint_door.hpp"
#include "exec/job_files.hpp"
#include "exec/processes.hpp"
#include "exec/rank_spool.hpp"
#include "exec/view_chunk.hpp"

namespace mesh::worker {

CheckpointFolder::CheckpointFolder(Assignment& job, const Batches& batches, const std::string& home,
                                   std::uint32_t rank)
    : job_(job), batches_(batches), path_(home + "/checkpoint"), rank_(rank) {
  Result<> made = make_empty_folder(home);
  if (made) made = make_empty_folder(path_);
  Result<Descriptor> door = made ? listen_beside(path_) : made.error();
  if (!door) refuse_for_room(door.error());
  door_ = std::move(*door);
}

Result<> CheckpointFolder::restore(const std::string& blob) {
  auto root = open_file(path_, O_RDONLY | O_DIRECTORY);
  if (!root) refuse_for_room(root.error());
  const auto file = open_file(blob, O_RDONLY);
  if (!file && is_shortage(errno)) refuse_for_room(file.error());
  if (!file) return file.error();
  FolderUnpacker unpacker(std::move(*root), {path_, false});
  for (bool ended = false; !ended && !batches_.aborted();) {
    job_.channel.leave_if_closed();
    const auto chunk = read_at(file->get(), unpacker.fed_bytes(), view_chunk_bytes);
    if (!chunk) return chunk.error();
    ended = chunk->empty();
    const Result<> fed = ended ? unpacker.finish() : unpacker.feed(*chunk);
    if (!fed && fed.error().fault == Fault::bad_input) return failure("its checkpoint is damaged");
    if (!fed) refuse_for_room(fed.error());
  }
  return {};
}

pollfd CheckpointFolder::awaited() const {
  if (marking_) return {.fd = -1};
  return {.fd = caller_ ? caller_.get() : door_.get(), .events = POLLIN};
}

void CheckpointFolder::advance() {
  if (!caller_) {
    caller_.reset(::accept4(door_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    frames_ = FrameReader{max_door_frame_bytes};
    return;
  }
  std::array<std::uint8_t, 4096> block;
  const ssize_t got = ::read(caller_.get(), block.data(), block.size());
  if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (got > 0) frames_.feed({block.data(), static_cast<std::size_t>(got)});
  const auto frame = frames_.next();
  if (got > 0 && frame && !*frame) return;
  if (auto request = got > 0 && frame ? (*frame)->payload.as<msg::RankMark>() : std::nullopt) {
    serve(std::move(*request));
  } else {
    dismiss();
  }
}

void CheckpointFolder::serve(msg::RankMark request) {
  if (std::string refusal = refusal_of(request); !refusal.empty()) {
    answer(msg::RankMarked{.failure = std::move(refusal)});
    dismiss();
  } else if (!packing_) {
    request.path = draft();
    packing_ = request;
    answer(request);
  } else {
    hand_in();
    ++marks_;
  }
}

std::string CheckpointFolder::refusal_of(const msg::RankMark& request) const {
  struct stat about {};
  if (packing_ && (::lstat(draft().c_str(), &about) != 0 || !S_ISREG(about.st_mode))) {
    return "the packed folder has gone from the member's spool; run `mesh checkpoint` again";
  }
  if (request.shared && rank_ != 0) {
    return fmt::format("only rank 0 saves a shared checkpoint, and this is rank {}", rank_);
  }
  if (!request.name.empty() && !is_checkpoint_name(request.name)) {
    return "that is no checkpoint's name; see `mesh checkpoint --help`";
  }
  return {};
}

void CheckpointFolder::hear(const msg::RankMarked& marked) {
  if (!std::exchange(marking_, false)) return;
  answer(marked);
  dismiss();
}

/// A caller gets two small frames at most, which its socket has room for.
void CheckpointFolder::answer(Payload payload) {
  Bytes frame;
  append_frame(frame, {.payload = std::move(payload)});
  ::send(caller_.get(), frame.data(), frame.size(), MSG_NOSIGNAL);
}

void CheckpointFolder::dismiss() {
  caller_.reset();
  if (!packing_) return;
  ::unlink(draft().c_str());
  // A call that failed counts too, or this rank's later marks would be matched to the wrong ones.
  packing_->path.clear();
  hand_in();
}

void CheckpointFolder::hand_in() {
  job_.channel.send(*std::exchange(packing_, std::nullopt));
  marking_ = true;
}

std::string CheckpointFolder::draft() const {
  return rank_spool_path(job_.setup.spool_prefix, batches_.serial(), marks_);
}

void CheckpointFolder::refuse_for_room(const Error& error) {
  job_.channel.refuse(msg::Refusal::no_room,
                      "cannot set up the rank's checkpoint folder: " + error.message);
}

}  // namespace mesh::worker
