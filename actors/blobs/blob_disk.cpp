// Checks stored blobs slice by slice, serves them, and tells of those that are gone.
#include "blobs/blob_disk.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace mesh {

Error not_a_hash(std::string_view text) {
  constexpr std::size_t shown = 80;
  return bad_input("'{}' does not name a blob; that takes 64 lower-case hex digits",
                   text.substr(0, shown));
}

void BlobDisk::receive(const Envelope& mail, Context& context) {
  dispatch<msg::BlobPull, msg::BlobWrite, msg::BlobFind, msg::BlobExpect, msg::BlobResume,
           msg::BlobAdoptOutput, msg::BlobAdopt, msg::BlobDiscard, msg::BlobDrop, msg::BlobDoubt,
           msg::BlobUsageQuery, msg::BlobListQuery, msg::BlobRemove, msg::BlobAudit, msg::BlobOffer,
           msg::HoldBlobs, msg::Tick, msg::Exited, msg::Start>(mail.payload, [&](auto&& message) {
    if constexpr (requires { message.hash; }) {
      if (!is_blob_hash(message.hash)) {
        context.reply(not_a_hash(message.hash));
        return;
      }
    } else if constexpr (requires { message.hashes; }) {
      std::erase_if(message.hashes, [](const std::string& hash) { return !is_blob_hash(hash); });
    }
    on(std::forward<decltype(message)>(message), context);
  });
}

void BlobDisk::on(const msg::Start& /*start*/, Context& context) {
  uses_.start(context.now());
  if (const auto ready = prepare(context); !ready) log::warning("{}", ready.error().message);
}

/// A disk that was full at the start may have room later.
Result<> BlobDisk::prepare(Context& context) {
  if (prepared_) return {};
  const auto partials = files_->prepare();
  if (!partials) return partials.error();
  prepared_ = true;
  if (!stored_bytes_) {
    stored_bytes_ = files_->noted_size();
    count_inherited_ = stored_bytes_.has_value();
  }
  for (const auto& [hash, size] : *partials) {
    arrivals_[hash].draft = {.name = hash, .size = size};
    leave(hash, context);
  }
  return {};
}

void BlobDisk::on(const msg::Tick& tick, Context& context) {
  switch (static_cast<Alarm>(tick.serial)) {
    case Alarm::expire:
      return expire_drafts(context);
    case Alarm::check:
      return check_next(context);
    case Alarm::room:
      retry_due_ = false;
      return retry_waiting(context);
    case Alarm::scan:
      if (scans_.empty()) return;
      Scan scan = std::move(scans_.front());
      scans_.pop_front();
      run(std::move(scan), context);
  }
}

void BlobDisk::on(const msg::BlobFind& find, Context& context) {
  uses_.note(find.hash, BlobUse::read, context.now());
  if (const auto here = verified(find.hash)) {
    context.reply(*here);
  } else if (is_stored(find.hash, context)) {
    verify({.hash = find.hash, .waiters = {context.asker()}}, context);
  } else {
    context.reply(failure("has no copy"));
  }
}

void BlobDisk::on(const msg::BlobPull& pull, Context& context) {
  auto here = verified(pull.hash);
  if (!here && is_stored(pull.hash, context)) {
    uses_.note(pull.hash, BlobUse::read, context.now());
    if (scans_.size() >= settings_.max_scans_for_peers || verify({.hash = pull.hash}, context)) {
      context.reply(msg::BlobBusy{});
      return;
    }
    here = verified(pull.hash);
  }
  if (!here) {
    context.reply(failure("has no sound copy"));
    return;
  }
  uses_.note(pull.hash, BlobUse::read, context.now());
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

/// Whether it has a file. The collector hears of one that had, and that nothing here removed.
bool BlobDisk::is_stored(const std::string& hash, Context& context) {
  if (files_->stamp(hash)) return true;
  if (verified_.erase(hash) > 0) tell_gone({hash}, context);
  return false;
}

void BlobDisk::on(const msg::BlobDoubt& doubt, Context& context) {
  if (verified_.erase(doubt.hash) > 0) check_later({.hash = doubt.hash}, context);
}

void BlobDisk::on(const msg::BlobAudit& audit, Context& context) {
  std::vector<std::string> missing;
  const auto may_scrub = [&] {
    return audit.scrub && scrubbed_bytes_ < settings_.scrub_bytes &&
           checks_.size() < settings_.max_checks;
  };
  for (const std::string& hash : audit.hashes) {
    const auto stamp = files_->stamp(hash);
    const auto known = verified_.find(hash);
    if (!stamp) {
      verified_.erase(hash);
      missing.push_back(hash);
    } else if (known != verified_.end() && known->second != *stamp) {
      check_later({.hash = hash}, context);
    } else if (hash > scrubbed_to_ && may_scrub()) {
      scrubbed_to_ = hash;
      // Small blobs count for more, so that a share of them fits the queue.
      scrubbed_bytes_ += std::max(stamp->size, settings_.scrub_bytes / settings_.max_checks);
      check_later({.hash = hash}, context);
    }
  }
  if (audit.last && may_scrub()) scrubbed_to_.clear();
  if (audit.last) scrubbed_bytes_ = 0;
  if (audit.scrub && std::exchange(count_inherited_, false)) miscounted_ = true;
  if (!missing.empty()) tell_gone(std::move(missing), context);
  context.reply(msg::Done{});
}

void BlobDisk::on(const msg::BlobOffer& offer, Context& context) {
  for (const std::string& hash : offer.hashes) check_later({hash, true}, context);
}

/// What does not fit is left to the next audit.
void BlobDisk::check_later(Check check, Context& context) {
  if (checks_.size() < settings_.max_checks) checks_.push_back(std::move(check));
  if (!std::exchange(checking_, true)) context.after({}, msg::Tick{.serial = raw(Alarm::check)});
}

void BlobDisk::check_next(Context& context) {
  checking_ = !checks_.empty();
  if (!checking_) return;
  const Check check = std::move(checks_.front());
  checks_.pop_front();
  if (!is_stored(check.hash, context)) {
    context.after({}, msg::Tick{.serial = raw(Alarm::check)});
    return;
  }
  verified_.erase(check.hash);
  verify({.hash = check.hash, .is_check = true, .offered = check.offered}, context);
}

void BlobDisk::tell_gone(std::vector<std::string> hashes, Context& context) {
  miscounted_ = true;
  for (const std::string& hash : hashes) {
    if (gone_.size() >= settings_.max_checks) gone_.erase(gone_.begin());
    gone_.insert(hash);
  }
  context.send(local(Role::collector), msg::BlobFates{.hashes = std::move(hashes)});
}

/// Says whether the check is still under way.
bool BlobDisk::verify(Scan scan, Context& context) {
  const auto running = std::find_if(scans_.begin(), scans_.end(), [&](const Scan& one) {
    return one.purpose == Purpose::verify && one.hash == scan.hash;
  });
  if (running != scans_.end()) {
    running->waiters.insert(running->waiters.end(), scan.waiters.begin(), scan.waiters.end());
    running->is_check |= scan.is_check;
    running->offered |= scan.offered;
    return true;
  }
  const std::size_t before = scans_.size();
  scan.stamp = files_->stamp(scan.hash).value_or(BlobStamp{});
  run(std::move(scan), context);
  return scans_.size() > before;
}

/// Gives a scan one turn. If it needs more, it goes behind the other scans and the waiting mail.
void BlobDisk::run(Scan scan, Context& context) {
  const std::optional<Payload> outcome = advance(scan, context);
  if (!outcome) {
    scans_.push_back(std::move(scan));
    context.after({}, msg::Tick{.serial = raw(Alarm::scan)});
    return;
  }
  if (scan.purpose == Purpose::adopt) files_->discard(scan.read.name);
  if (scan.is_check) context.after({}, msg::Tick{.serial = raw(Alarm::check)});
  if (scan.offered && outcome->is<msg::BlobHere>()) {
    context.send(local(Role::collector), msg::BlobFates{.hashes = {scan.hash}, .held = true});
  }
  for (const Asker& waiter : scan.waiters) context.answer(waiter, *outcome);
}

std::optional<Payload> BlobDisk::advance(Scan& scan, Context& context) {
  Draft& read = scan.read;
  const auto bytes = scan.purpose == Purpose::verify
                         ? files_->read(scan.hash, read.size, settings_.slice_bytes)
                         : files_->read_draft(read.name, read.size, settings_.slice_bytes);
  if (!bytes && scan.purpose == Purpose::resume) {
    read = {.name = scan.hash};
    return resumed(scan);
  }
  if (!bytes) return bytes.error();
  read.digest.add(*bytes);
  read.size += bytes->size();
  if (!scan.waiters.empty() && scan.purpose == Purpose::verify) {
    uses_.note(scan.hash, BlobUse::read, context.now());
  }
  if (bytes->size() == settings_.slice_bytes) return std::nullopt;
  if (scan.purpose == Purpose::verify) return judge(scan, context);
  if (scan.purpose == Purpose::resume) return resumed(scan);
  const std::string hash = read.digest.finish();
  uses_.note(hash, BlobUse::expected, context.now());
  return keep(read, hash, context);
}

Payload BlobDisk::judge(Scan& scan, Context& context) {
  // A sound copy may have taken the file's place since the scan began.
  if (const auto here = verified(scan.hash)) return *here;
  if (scan.read.digest.finish() == scan.hash) {
    remember(scan.hash, scan.stamp);
    return msg::BlobHere{
        .hash = scan.hash, .size = scan.read.size, .path = files_->path(scan.hash)};
  }
  log::warning("{} does not match its hash, and is removed", files_->path(scan.hash));
  remove(scan.hash);
  tell_gone({scan.hash}, context);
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
