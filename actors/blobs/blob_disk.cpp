// Takes blobs in chunk by chunk, checks stored ones slice by slice, and serves both.
#include "blobs/blob_disk.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/units.hpp"

namespace mesh {

Error not_a_hash(std::string_view text) {
  constexpr std::size_t shown = 80;
  return bad_input("'{}' does not name a blob; that takes 64 lower-case hex digits",
                   text.substr(0, shown));
}

void BlobDisk::receive(const Envelope& mail, Context& context) {
  dispatch<msg::BlobPull, msg::BlobWrite, msg::BlobFind, msg::BlobAdopt, msg::BlobDrop, msg::Tick,
           msg::Exited, msg::Start>(mail.payload, [&](const auto& message) {
    if constexpr (requires { message.hash; }) {
      if (!is_blob_hash(message.hash)) {
        context.reply(not_a_hash(message.hash));
        return;
      }
    }
    on(message, context);
  });
}

void BlobDisk::on(const msg::Start& /*start*/, Context& /*context*/) {
  if (const auto ready = prepare(); !ready) log::warning("{}", ready.error().message);
}

void BlobDisk::on(const msg::Tick& tick, Context& context) {
  if (tick.serial == raw(Alarm::expire)) {
    expire_uploads(context);
  } else if (!scans_.empty()) {
    Scan scan = std::move(scans_.front());
    scans_.pop_front();
    run(std::move(scan), context);
  }
}

void BlobDisk::on(const msg::Exited& exited, Context& /*context*/) {
  const auto found = drafts_.lower_bound({exited.key, ""});
  if (found != drafts_.end() && found->first.first == exited.key) drop(DraftKey{found->first});
}

void BlobDisk::on(const msg::BlobWrite& write, Context& context) {
  const Address& sender = context.sender();
  const DraftKey key{sender.role == Role::transfer ? sender.key : 0, write.hash};
  if (write.bytes.size() > settings_.slice_bytes) {
    context.reply(bad_input("a chunk of {} bytes is over the limit of {}", write.bytes.size(),
                            format_size(settings_.slice_bytes)));
    return;
  }
  if (const auto here = verified(write.hash)) {
    drop(key);
    context.reply(write.last ? Payload{*here} : Payload{msg::Done{}});
    return;
  }
  const auto draft = draft_for(key, write.offset, context);
  if (!draft) {
    context.reply(draft.error());
    return;
  }
  const auto extended = extend(**draft, write);
  if (!extended) {
    context.reply(extended.error());
  } else if (!write.last) {
    context.reply(msg::Done{});
    return;
  } else if ((*draft)->digest.finish() == write.hash) {
    context.reply(keep(**draft, write.hash));
  } else {
    context.reply(bad_input(
        "the bytes sent for blob {} do not match that hash; if the file changed meanwhile, send it "
        "again",
        write.hash));
  }
  drop(key);
}

void BlobDisk::on(const msg::BlobAdopt& adopt, Context& context) {
  last_draft_ = next(last_draft_);
  auto taken = prepare();
  if (taken) taken = files_->take(adopt.path, last_draft_);
  if (taken) {
    Scan scan;
    scan.read.id = last_draft_;
    scan.waiters = {context.asker()};
    run(std::move(scan), context);
  } else {
    context.reply(taken.error());
  }
}

void BlobDisk::on(const msg::BlobDrop& drop, Context& /*context*/) {
  files_->remove(drop.hash);
}

void BlobDisk::on(const msg::BlobFind& find, Context& context) {
  if (const auto here = verified(find.hash)) {
    context.reply(*here);
  } else if (files_->stamp(find.hash)) {
    verify(find.hash, {context.asker()}, context);
  } else {
    context.reply(failure("has no copy"));
  }
}

void BlobDisk::on(const msg::BlobPull& pull, Context& context) {
  auto here = verified(pull.hash);
  if (!here && files_->stamp(pull.hash)) {
    if (scans_.size() >= settings_.max_scans_for_peers || verify(pull.hash, {}, context)) {
      context.reply(msg::BlobBusy{});
      return;
    }
    here = verified(pull.hash);
  }
  if (!here) {
    context.reply(failure("has no sound copy"));
    return;
  }
  msg::BlobChunk chunk{.size = here->size, .offset = std::min(pull.offset, here->size)};
  if (pull.length == 0) {
    context.reply(chunk);
    return;
  }
  const auto length = std::min({pull.length, settings_.slice_bytes, chunk.size - chunk.offset});
  auto bytes = files_->read(pull.hash, chunk.offset, length);
  if (!bytes) {
    context.reply(bytes.error());
    return;
  }
  chunk.bytes = std::move(*bytes);
  context.send_bulk(context.sender(), chunk, context.tag());
}

/// A disk that was full at the start may have room later.
Result<> BlobDisk::prepare() {
  if (prepared_) return {};
  auto outcome = files_->prepare();
  prepared_ = static_cast<bool>(outcome);
  return outcome;
}

Result<BlobDisk::Draft*> BlobDisk::draft_for(const DraftKey& key, std::uint64_t offset,
                                             Context& context) {
  const bool upload = key.first == 0;
  if (!upload && offset == 0) drop(key);
  if (const auto found = drafts_.find(key);
      found != drafts_.end() && offset <= found->second.size) {
    return &found->second;
  }
  if (offset != 0) {
    return failure("the bytes of blob {} before offset {} are not here; send it again", key.second,
                   offset);
  }
  if (upload && drafts_.size() >= settings_.max_uploads) {
    return unavailable("this member is at its limit of {} uploads at once; try again in a moment",
                       settings_.max_uploads);
  }
  if (const auto ready = prepare(); !ready) return ready.error();
  if (!upload) {
    context.watch(local(Role::transfer, key.first));
  } else if (!std::exchange(expiry_due_, true)) {
    context.after(settings_.upload_timeout, msg::Tick{.serial = raw(Alarm::expire)});
  }
  last_draft_ = next(last_draft_);
  return &drafts_.emplace(key, Draft{.id = last_draft_}).first->second;
}

/// Clients that send one blob at the same time share its draft, so a chunk may repeat bytes.
Result<> BlobDisk::extend(Draft& draft, const msg::BlobWrite& write) {
  draft.touched = true;
  ByteView fresh = write.bytes;
  if (const std::size_t repeated = std::min(draft.size - write.offset, fresh.size());
      repeated > 0) {
    const auto held = files_->read(draft.id, write.offset, repeated);
    if (!held) return held.error();
    if (std::equal(held->begin(), held->end(), fresh.begin())) {
      fresh = fresh.subspan(repeated);
    } else if (write.offset == 0) {
      draft = {.id = draft.id};
    } else {
      return failure("two uploads of blob {} differ; send it again", write.hash);
    }
  }
  if (auto written = files_->append(draft.id, draft.size, fresh); !written) return written;
  draft.digest.add(fresh);
  draft.size += fresh.size();
  return {};
}

Payload BlobDisk::keep(const Draft& draft, const std::string& hash) {
  if (const auto here = verified(hash)) return *here;
  if (const auto committed = files_->commit(draft.id, hash); !committed) return committed.error();
  if (const auto stamp = files_->stamp(hash)) remember(hash, *stamp);
  return msg::BlobHere{.hash = hash, .size = draft.size, .path = files_->path(hash)};
}

void BlobDisk::drop(const DraftKey& key) {
  if (const auto draft = drafts_.extract(key)) files_->discard(draft.mapped().id);
}

void BlobDisk::expire_uploads(Context& context) {
  std::vector<DraftKey> abandoned;
  for (auto& [key, draft] : drafts_) {
    if (key.first == 0 && !std::exchange(draft.touched, false)) abandoned.push_back(key);
  }
  for (const DraftKey& key : abandoned) drop(key);
  expiry_due_ = !drafts_.empty();
  if (expiry_due_) context.after(settings_.upload_timeout, msg::Tick{.serial = raw(Alarm::expire)});
}

/// Says whether the check is still under way.
bool BlobDisk::verify(const std::string& hash, std::vector<Asker> waiters, Context& context) {
  const auto running =
      std::find_if(scans_.begin(), scans_.end(), [&](const Scan& one) { return one.hash == hash; });
  if (running != scans_.end()) {
    running->waiters.insert(running->waiters.end(), waiters.begin(), waiters.end());
    return true;
  }
  const std::size_t before = scans_.size();
  run({.hash = hash,
       .stamp = files_->stamp(hash).value_or(BlobStamp{}),
       .waiters = std::move(waiters)},
      context);
  return scans_.size() > before;
}

/// Gives a scan one turn. If it needs more, it goes behind the other scans and the waiting mail.
void BlobDisk::run(Scan scan, Context& context) {
  const std::optional<Payload> outcome = advance(scan);
  if (!outcome) {
    scans_.push_back(std::move(scan));
    context.after({}, msg::Tick{.serial = raw(Alarm::scan)});
    return;
  }
  if (scan.hash.empty()) files_->discard(scan.read.id);
  for (const Asker& waiter : scan.waiters) context.answer(waiter, *outcome);
}

std::optional<Payload> BlobDisk::advance(Scan& scan) {
  const bool adopted = scan.hash.empty();
  Draft& read = scan.read;
  const auto bytes = adopted ? files_->read(read.id, read.size, settings_.slice_bytes)
                             : files_->read(scan.hash, read.size, settings_.slice_bytes);
  if (!bytes) return bytes.error();
  read.digest.add(*bytes);
  read.size += bytes->size();
  if (bytes->size() == settings_.slice_bytes) return std::nullopt;
  if (adopted) return keep(read, read.digest.finish());
  return judge(scan);
}

Payload BlobDisk::judge(Scan& scan) {
  // A sound copy may have taken the file's place since the scan began.
  if (const auto here = verified(scan.hash)) return *here;
  if (scan.read.digest.finish() == scan.hash) {
    remember(scan.hash, scan.stamp);
    return msg::BlobHere{
        .hash = scan.hash, .size = scan.read.size, .path = files_->path(scan.hash)};
  }
  log::warning("{} does not match its hash, and is removed", files_->path(scan.hash));
  files_->remove(scan.hash);
  return failure("had a damaged copy");
}

std::optional<msg::BlobHere> BlobDisk::verified(const std::string& hash) const {
  const auto found = verified_.find(hash);
  if (found == verified_.end() || files_->stamp(hash) != found->second) return std::nullopt;
  return msg::BlobHere{.hash = hash, .size = found->second.size, .path = files_->path(hash)};
}

void BlobDisk::remember(const std::string& hash, const BlobStamp& stamp) {
  if (verified_.insert_or_assign(hash, stamp).second) verified_order_.push_back(hash);
  if (verified_order_.size() <= settings_.max_verified) return;
  verified_.erase(verified_order_.front());
  verified_order_.pop_front();
}

}  // namespace mesh
