// Takes blobs in: clients' uploads, other members' copies, and files from the spool.
#include <algorithm>

#include "base/units.hpp"
#include "blobs/blob_disk.hpp"

namespace mesh {
namespace {

Error gap_before(const msg::BlobWrite& write) {
  return failure("the bytes of blob {} before offset {} are not here; send it again", write.hash,
                 write.offset);
}

}  // namespace

void BlobDisk::on(const msg::BlobWrite& write, Context& context) {
  if (write.bytes.size() > settings_.slice_bytes) {
    context.reply(bad_input("a chunk of {} bytes is over the limit of {}", write.bytes.size(),
                            format_size(settings_.slice_bytes)));
  } else if (context.sender().role == Role::transfer) {
    arrive(write, context);
  } else {
    upload(write, context.now() + settings_.room_patience, context);
  }
}

void BlobDisk::upload(const msg::BlobWrite& write, Instant deadline, Context& context) {
  uses_.note(write.hash, BlobUse::uploaded, context.now());
  if (const auto here = verified(write.hash)) {
    drop_upload(write.hash);
    return context.reply(write.last ? Payload{*here} : Payload{msg::Done{}});
  }
  if (const auto ready = prepare(context); !ready) return context.reply(ready.error());
  const auto found = uploads_.find(write.hash);
  const std::uint64_t size = found == uploads_.end() ? 0 : found->second.draft.size;
  if (write.offset > size) return context.reply(gap_before(write));
  if (found == uploads_.end() && uploads_.size() >= settings_.max_uploads) {
    return context.reply(
        unavailable("this member is at its limit of {} uploads at once; try again in a moment",
                    settings_.max_uploads));
  }
  const std::uint64_t growth = std::max(write.offset + write.bytes.size(), size) - size;
  if (const auto room = find_room(growth, false, {}, context); !room) {
    if (wait_for_room(write, deadline, context)) return;
    drop_upload(write.hash);
    return context.reply(failure("{}", lack_of_room(size + growth, false)));
  }
  Upload& open = uploads_[write.hash];
  if (open.draft.name.empty()) open.draft.name = std::to_string(++last_draft_);
  open.touched = true;
  expire_later(context);
  const Payload answer = take_chunk(open.draft, write, context);
  if (!answer.is<msg::Done>()) drop_upload(write.hash);
  context.reply(answer);
}

void BlobDisk::on(const msg::BlobResume& resume, Context& context) {
  book(resume, context.now() + (resume.kept ? Duration{} : settings_.room_patience), context);
}

void BlobDisk::book(const msg::BlobResume& resume, Instant deadline, Context& context) {
  uses_.note(resume.hash, BlobUse::read, context.now());
  if (const auto here = verified(resume.hash)) return context.reply(*here);
  if (const auto ready = prepare(context); !ready) return context.reply(ready.error());
  const auto found = arrivals_.find(resume.hash);
  const std::uint64_t booked = found == arrivals_.end() ? 0 : found->second.booked;
  const std::uint64_t growth = std::max(resume.size, booked) - booked;
  if (const auto room = find_room(growth, resume.kept, resume.hash, context); !room) {
    if (wait_for_room(resume, deadline, context)) return;
    return context.reply(resume.kept ? unavailable("{}", room.error().message) : room.error());
  }
  Arrival& arrival = arrivals_[resume.hash];
  const std::uint64_t transfer = context.sender().key;
  const bool is_own = std::exchange(arrival.transfer, transfer) == transfer;
  arrival.booked = resume.size;
  forget_resumption(resume.hash);
  if (!is_own) context.watch(local(Role::transfer, transfer));
  if (arrival.draft.size == 0 || arrival.draft.size > resume.size) {
    arrival.draft = {.name = resume.hash};
  } else if (!is_own) {
    // What an earlier transfer left is hashed as it is on the disk now.
    return run({.purpose = Purpose::resume,
                .hash = resume.hash,
                .read = {.name = resume.hash},
                .waiters = {context.asker()}},
               context);
  }
  context.reply(msg::BlobResumed{.offset = arrival.draft.size});
}

Payload BlobDisk::resumed(Scan& scan) {
  Arrival& arrival = arrivals_.at(scan.hash);
  arrival.draft = scan.read.size > arrival.booked ? Draft{.name = scan.hash} : std::move(scan.read);
  return msg::BlobResumed{.offset = arrival.draft.size};
}

void BlobDisk::arrive(const msg::BlobWrite& write, Context& context) {
  uses_.note(write.hash, BlobUse::read, context.now());
  const auto found = arrivals_.find(write.hash);
  if (found == arrivals_.end() || found->second.transfer != context.sender().key ||
      write.offset != found->second.draft.size) {
    return context.reply(gap_before(write));
  }
  const Payload answer = take_chunk(found->second.draft, write, context);
  if (!answer.is<msg::Done>()) drop_arrival(write.hash);
  context.reply(answer);
}

/// The draft is of further use only after Done.
Payload BlobDisk::take_chunk(Draft& draft, const msg::BlobWrite& write, Context& context) {
  if (const auto extended = extend(draft, write); !extended) return extended.error();
  if (!write.last) return msg::Done{};
  if (draft.digest.finish() == write.hash) return keep(draft, write.hash, context);
  return bad_input(
      "the bytes sent for blob {} do not match that hash; if the file changed meanwhile, send it "
      "again",
      write.hash);
}

/// Clients that send one blob at the same time share its draft, so a chunk may repeat bytes.
Result<> BlobDisk::extend(Draft& draft, const msg::BlobWrite& write) {
  ByteView fresh = write.bytes;
  if (const std::size_t repeated = std::min(draft.size - write.offset, fresh.size());
      repeated > 0) {
    const auto held = files_->read_draft(draft.name, write.offset, repeated);
    if (!held) return held.error();
    if (std::equal(held->begin(), held->end(), fresh.begin())) {
      fresh = fresh.subspan(repeated);
    } else if (write.offset == 0) {
      draft = {.name = draft.name};
    } else {
      return failure("two uploads of blob {} differ; send it again", write.hash);
    }
  }
  if (auto written = files_->append(draft.name, draft.size, fresh); !written) return written;
  draft.digest.add(fresh);
  draft.size += fresh.size();
  return {};
}

Payload BlobDisk::keep(const Draft& draft, const std::string& hash, Context& context) {
  if (const auto here = verified(hash)) return *here;
  const std::uint64_t replaced = files_->stamp(hash).value_or(BlobStamp{}).size;
  if (const auto committed = files_->commit(draft.name, hash); !committed) {
    miscounted_ = true;
    return committed.error();
  }
  count_change(draft.size, replaced);
  if (const auto stamp = files_->stamp(hash)) remember(hash, *stamp);
  if (gone_.erase(hash) > 0) {
    context.send(local(Role::collector), msg::BlobFates{.hashes = {hash}, .held = true});
  }
  return msg::BlobHere{.hash = hash, .size = draft.size, .path = files_->path(hash)};
}

void BlobDisk::on(const msg::BlobAdoptOutput& adopt, Context& context) {
  const auto size = files_->spooled_size(adopt.path);
  if (!size) return context.reply(size.error());
  // The default quota follows the free room, of which the spool file has already taken its part.
  const std::uint64_t own_part = limits_.quota_bytes ? 0 : *size / 2 / 100 * settings_.kept_percent;
  const std::uint64_t limit = share_of_quota(settings_.kept_percent) + own_part;
  if (*size > limit) {
    files_->remove_spooled(adopt.path);
    return context.reply(
        failure("it takes {}, and outputs may fill only {}% of this member's blob quota of {}; "
                "raise `mesh-node --blob-quota`",
                format_size(*size), settings_.kept_percent, format_size(quota_bytes())));
  }
  if (const auto room = find_room(*size - own_part, true, {}, context); !room) {
    return context.reply(unavailable("{}", room.error().message));
  }
  on(msg::BlobAdopt{.path = adopt.path}, context);
}

void BlobDisk::on(const msg::BlobAdopt& adopt, Context& context) {
  if (const auto ready = prepare(context); !ready) return context.reply(ready.error());
  const auto size = files_->spooled_size(adopt.path);
  if (!size) return context.reply(size.error());
  // It passes the quota because it replaces other blobs, so those have to go in time.
  if (is_pressed_with(*size)) tell_pressure(context);
  const DraftName name = std::to_string(++last_draft_);
  if (const auto taken = files_->take(adopt.path, name); !taken) {
    return context.reply(taken.error());
  }
  run({.purpose = Purpose::adopt,
       .stamp = {.size = *size},
       .read = {.name = name},
       .waiters = {context.asker()}},
      context);
}

void BlobDisk::on(const msg::BlobDiscard& discard, Context& /*context*/) {
  files_->remove_spooled(discard.path);
}

void BlobDisk::on(const msg::Exited& exited, Context& context) {
  const auto found = std::find_if(arrivals_.begin(), arrivals_.end(), [&](const auto& one) {
    return one.second.transfer == exited.key;
  });
  if (found != arrivals_.end()) leave(std::string{found->first}, context);
}

/// Keeps what has arrived of a blob for a later transfer.
void BlobDisk::leave(const std::string& hash, Context& context) {
  forget_resumption(hash);
  Arrival& arrival = arrivals_.at(hash);
  arrival.transfer = 0;
  arrival.booked = arrival.draft.size;
  arrival.left = context.now();
  if (arrival.draft.size == 0 || files_->stamp(hash)) return drop_arrival(hash);
  expire_later(context);
  const auto partials = std::count_if(arrivals_.begin(), arrivals_.end(),
                                      [](const auto& one) { return one.second.transfer == 0; });
  if (static_cast<std::size_t>(partials) > settings_.max_partials) drop_oldest_partial();
}

void BlobDisk::forget_resumption(const std::string& hash) {
  scans_.remove_if(
      [&](const Scan& scan) { return scan.purpose == Purpose::resume && scan.hash == hash; });
}

bool BlobDisk::drop_oldest_partial(const std::string& spared) {
  auto oldest = arrivals_.end();
  for (auto place = arrivals_.begin(); place != arrivals_.end(); ++place) {
    if (place->second.transfer != 0 || place->first == spared) continue;
    if (oldest == arrivals_.end() || place->second.left < oldest->second.left) oldest = place;
  }
  if (oldest == arrivals_.end()) return false;
  drop_arrival(std::string{oldest->first});
  return true;
}

void BlobDisk::drop_upload(const std::string& hash) {
  if (const auto open = uploads_.extract(hash)) files_->discard(open.mapped().draft.name);
}

void BlobDisk::drop_arrival(const std::string& hash) {
  forget_resumption(hash);
  files_->discard(hash);
  arrivals_.erase(hash);
}

void BlobDisk::expire_later(Context& context) {
  if (std::exchange(expiry_due_, true)) return;
  context.after(settings_.upload_timeout, msg::Tick{.serial = raw(Alarm::expire)});
}

void BlobDisk::expire_drafts(Context& context) {
  std::vector<std::string> abandoned;
  for (auto& [hash, open] : uploads_) {
    if (!std::exchange(open.touched, false)) abandoned.push_back(hash);
  }
  for (const std::string& hash : std::exchange(abandoned, {})) drop_upload(hash);
  for (const auto& [hash, arrival] : arrivals_) {
    if (arrival.transfer == 0 && context.now() >= arrival.left + settings_.partial_life) {
      abandoned.push_back(hash);
    }
  }
  for (const std::string& hash : abandoned) drop_arrival(hash);
  expiry_due_ = false;
  if (!uploads_.empty() || !arrivals_.empty()) expire_later(context);
}

}  // namespace mesh
