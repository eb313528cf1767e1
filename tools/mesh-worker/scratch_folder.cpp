// Unpacks an item's inputs as they arrive, and packs its outputs.
//
// In the worker's own folder, `work/item` is where items run. Both are emptied after each item,
// so what it writes to `..` goes too.
#include "scratch_folder.hpp"

#include <fcntl.h>

#include "base/files.hpp"
#include "base/units.hpp"
#include "exec/gang_spec.hpp"
#include "exec/runnable.hpp"
#include "exec/service_files.hpp"
#include "exec/view_chunk.hpp"
#include "user.hpp"

namespace mesh::worker {

msg::FilesPrepared prepare_files(Assignment& job) {
  job.channel.send(msg::PrepareFiles{});
  while (true) {
    const Envelope frame = job.channel.await();
    if (auto files = frame.payload.as<msg::FilesPrepared>()) return std::move(*files);
    if (const auto refusal = frame.payload.as<msg::Failure>()) {
      job.channel.refuse(msg::Refusal::missing, refusal->message);
    }
  }
}

ScratchFolder::ScratchFolder(Assignment& job, const msg::FilesPrepared& files)
    : job_(job), patterns_(job.spec) {
  const std::string spool = job.setup.spool_prefix.substr(0, job.setup.spool_prefix.rfind('/'));
  own_ = files_folder(spool, files.own);
  if (::mkdir(own_.c_str(), S_IRWXU) != 0) refuse_for_room(system_failure("cannot make " + own_));
  if (!files.archive.empty()) {
    const std::string archive = borrow(files.archive);
    auto tree =
        SentTree::open(archive, files_folder(spool, files.shared), own_ + "/kept", job.channel);
    give_back(archive);
    if (!tree) refuse_for_room(tree.error());
    sent_ = std::move(*tree);
    job.spec.cwd = sent_->path();
    if (const auto runnable = check_sent_command(job.spec); !runnable) {
      job.channel.refuse(msg::Refusal::missing, runnable.error().message);
    }
  }
  job.spec.cwd = own_ + "/work/item";
  empty();
}

void ScratchFolder::lay_out_sent() {
  if (!sent_) return;
  if (const auto laid = sent_->lay_out(job_.spec.cwd); !laid) refuse_for_room(laid.error());
}

void ScratchFolder::fill_once() {
  if (!emptied_) refuse_for_room(emptied_.error());
  lay_out_sent();
}

Result<bool> ScratchFolder::fill_for(std::uint64_t position, const Batches& batches) {
  if (!emptied_) refuse_for_room(emptied_.error());
  if (!job_.spec.send_each.empty()) {
    Result<bool> received = receive(position, batches);
    if (!received || !*received) {
      job_.channel.send(msg::DropParcel{});
      return received;
    }
  }
  lay_out_sent();
  return !batches.aborted();
}

/// A failure is the next item's concern, since the last has a result to be reported.
void ScratchFolder::empty() {
  emptied_ = make_empty_folder(own_ + "/work", "item");
  if (emptied_) emptied_ = make_empty_folder(job_.spec.cwd);
}

std::optional<Payload> ScratchFolder::await_parcel(const Batches& batches) {
  while (!batches.aborted()) {
    Envelope frame = job_.channel.await();
    if (frame.payload.is<msg::Peek>()) {
      job_.channel.send(msg::Peeked{}, frame.tag);
    } else if (frame.tag == parcels_) {
      return std::move(frame.payload);
    }
  }
  return std::nullopt;
}

Result<bool> ScratchFolder::receive(std::uint64_t position, const Batches& batches) {
  auto root = open_file(job_.spec.cwd, O_RDONLY | O_DIRECTORY);
  if (!root) refuse_for_room(root.error());
  FolderUnpacker unpacker(std::move(*root), {job_.spec.cwd, false});
  job_.channel.send(msg::WantParcel{.position = position}, ++parcels_);
  const Duration limit = from_ms(job_.spec.item_timeout_ms);
  Instant begun;
  while (const auto mail = await_parcel(batches)) {
    const auto chunk = mail->as<msg::ParcelChunk>();
    if (!chunk) {
      const Error error = mail->as<msg::Failure>().value_or(Error{});
      if (error.fault != Fault::unavailable) return error;
      job_.channel.refuse(msg::Refusal::missing, error.message);
    }
    // The clock is read only when bytes come, so an origin that has gone times nothing out.
    const Instant now = std::chrono::steady_clock::now();
    if (chunk->offset == 0) begun = now;
    if (limit > 0s && now - begun > limit) {
      return failure("timed out after {}, while its input was on its way", format_duration(limit));
    }
    Result<> fed = unpacker.feed(chunk->bytes);
    const bool is_last = unpacker.fed_bytes() >= chunk->size;
    if (fed && is_last) fed = unpacker.finish();
    if (!fed && fed.error().fault == Fault::bad_input) return failure("its input came damaged");
    if (!fed) refuse_for_room(fed.error());
    if (is_last) return true;
    job_.channel.send(msg::ParcelTaken{});
  }
  return false;
}

void ScratchFolder::gather(const Item& seen, const std::string& spool_file,
                           Outcome& outcome) const {
  if (outcome.note.failed || job_.spec.fetch.empty()) return;
  auto matches = patterns_.outputs(seen, job_.spec.cwd);
  if (matches && matches->empty()) return;
  const auto packer =
      matches ? FolderPacker::gather(std::move(*matches), FolderPacker::Named::kept, own_)
              : matches.error();
  msg::Output output{.stream = msg::Stream::files, .path = spool_file};
  const Result<> packed = packer ? pack(*packer, output, outcome.spool_failure) : packer.error();
  if (packed) {
    outcome.note.outputs.push_back(std::move(output));
    return;
  }
  ::unlink(spool_file.c_str());
  outcome.note.failed = true;
  outcome.note.why =
      ("cannot return its files: " + packed.error().message).substr(0, max_why_bytes);
}

Result<> ScratchFolder::pack(const FolderPacker& packer, msg::Output& output,
                             std::string& spool_failure) const {
  output.size = packer.stream_bytes();
  if (output.size <= most_inline_file_bytes(job_.spec)) {
    output.path.clear();
    output.bytes.resize(output.size);
    return packer.read(0, output.bytes);
  }
  const Descriptor file(
      ::open(output.path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  bool written = static_cast<bool>(file);
  Bytes chunk;
  for (std::uint64_t offset = 0; written && offset < output.size; offset += chunk.size()) {
    job_.channel.leave_if_closed();
    chunk.resize(std::min(view_chunk_bytes, output.size - offset));
    if (auto read = packer.read(offset, chunk); !read) return read;
    written = static_cast<bool>(write_all(file.get(), chunk));
  }
  if (written) return {};
  Error error = system_failure("cannot write " + output.path);
  spool_failure = error.message;
  return error;
}

void ScratchFolder::refuse_for_room(const Error& error) {
  job_.channel.refuse(msg::Refusal::no_room, "cannot set up the job's files: " + error.message);
}

}  // namespace mesh::worker
