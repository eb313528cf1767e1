// Counts what the blobs take of the quota, and lists and removes them for the collector.
#include <algorithm>

#include "base/log.hpp"
#include "base/units.hpp"
#include "blobs/blob_disk.hpp"

namespace mesh {
namespace {

constexpr std::uint64_t whole_percent = 100;

}  // namespace

std::uint64_t BlobDisk::used_bytes() const {
  if (!stored_bytes_) {
    stored_bytes_ = files_->measure();
    files_->note_size(*stored_bytes_);
  }
  std::uint64_t used = *stored_bytes_;
  for (const auto& [hash, open] : uploads_) used += open.draft.size;
  for (const auto& [hash, arrival] : arrivals_) used += arrival.booked;
  for (const Scan& scan : scans_) used += scan.purpose == Purpose::adopt ? scan.stamp.size : 0;
  return used;
}

void BlobDisk::count_change(std::uint64_t added_bytes, std::uint64_t removed_bytes) {
  if (!stored_bytes_) return;
  *stored_bytes_ += added_bytes - std::min(removed_bytes, *stored_bytes_);
  if (!miscounted_) files_->note_size(*stored_bytes_);
}

std::uint64_t BlobDisk::quota_bytes() const {
  if (limits_.quota_bytes) return *limits_.quota_bytes;
  std::uint64_t unwritten = 0;
  for (const auto& [hash, arrival] : arrivals_) {
    unwritten += arrival.booked - std::min(arrival.draft.size, arrival.booked);
  }
  return (used_bytes() - unwritten + files_->free_bytes()) / 2;
}

std::uint64_t BlobDisk::share_of_quota(std::uint64_t percent) const {
  const std::uint64_t quota = quota_bytes();
  return quota / whole_percent * percent + quota % whole_percent * percent / whole_percent;
}

bool BlobDisk::is_pressed_with(std::uint64_t more_bytes) const {
  return used_bytes() + more_bytes > share_of_quota(settings_.pressed_percent);
}

void BlobDisk::tell_pressure(Context& context) {
  if (std::exchange(pressure_told_, true)) return;
  context.send(local(Role::collector), msg::BlobPressure{});
}

Result<> BlobDisk::find_room(std::uint64_t bytes, bool kept, const std::string& hash,
                             Context& context) {
  if (bytes == 0) return {};
  const std::uint64_t limit = share_of_quota(kept ? settings_.kept_percent : whole_percent);
  if (bytes > limit && limits_.quota_bytes) return failure("{}", lack_of_room(bytes, kept));
  const auto fits = [&] { return bytes <= limit && used_bytes() <= limit - bytes; };
  while (!fits() && bytes <= limit && drop_oldest_partial(hash)) continue;
  const bool has_room = fits();
  if (!has_room || is_pressed_with(bytes)) tell_pressure(context);
  if (has_room) return {};
  last_refusal_ = lack_of_room(bytes, kept);
  if (context.now() >= starved_until_) log::warning("{}", last_refusal_);
  starved_until_ = context.now() + settings_.room_patience;
  return failure("{}", last_refusal_);
}

std::string BlobDisk::lack_of_room(std::uint64_t bytes, bool kept) const {
  return fmt::format(
      "blobs take {} of the member's quota of {}{}, which leaves no room for {} more{}; free some "
      "with `mesh forget JOB`, or raise `mesh-node --blob-quota`",
      format_size(used_bytes()), format_size(quota_bytes()),
      limits_.quota_bytes ? "" : " (half of the room on its disk)", format_size(bytes),
      kept ? fmt::format(" within the {}% that outputs may fill", settings_.kept_percent) : "");
}

bool BlobDisk::wait_for_room(Payload request, Instant deadline, Context& context) {
  if (context.now() >= deadline || waiting_.size() >= settings_.max_waiting) return false;
  waiting_.push_back({context.asker(), std::move(request), deadline});
  if (!std::exchange(retry_due_, true)) {
    context.after(settings_.room_retry, msg::Tick{.serial = raw(Alarm::room)});
  }
  return true;
}

void BlobDisk::retry_waiting(Context& context) {
  for (const RoomWaiter& waiter : std::exchange(waiting_, {})) {
    Context again(context.self(), context.now(), context.wall_ms(), waiter.asker);
    if (const auto write = waiter.request.as<msg::BlobWrite>()) {
      upload(*write, waiter.deadline, again);
    } else {
      book(waiter.request.as<msg::BlobResume>().value(), waiter.deadline, again);
    }
    for (Effect& made : again.effects()) context.effects().push_back(std::move(made));
  }
}

void BlobDisk::on(const msg::BlobUsageQuery& /*query*/, Context& context) {
  msg::BlobUsage usage{.bytes = used_bytes(), .quota_bytes = quota_bytes()};
  if (context.now() < starved_until_) {
    usage.trouble = last_refusal_;
  } else if (usage.bytes > 0 && usage.bytes >= share_of_quota(settings_.kept_percent)) {
    usage.trouble = fmt::format(
        "blobs take {} of the member's quota of {}, so it stores no more outputs; free some with "
        "`mesh forget JOB`, or raise `mesh-node --blob-quota`",
        format_size(usage.bytes), format_size(usage.quota_bytes));
  }
  context.reply(usage);
}

void BlobDisk::on(const msg::BlobExpect& expect, Context& context) {
  uses_.note(expect.hash, expect.uploaded ? BlobUse::uploaded : BlobUse::expected, context.now());
}

void BlobDisk::on(const msg::BlobListQuery& query, Context& context) {
  const Instant now = context.now();
  if (query.first && std::exchange(miscounted_, false)) stored_bytes_.reset();
  pressure_told_ = false;
  msg::BlobListing listing{.hashes = files_->list(query.first, settings_.page_blobs),
                           .listed_ns = now.time_since_epoch().count(),
                           .grace_ns = limits_.grace.count(),
                           .starved = now < starved_until_};
  listing.more = listing.hashes.size() == settings_.page_blobs;
  listing.pressed = listing.starved || is_pressed_with(0);
  for (const std::string& hash : listing.hashes) {
    listing.rests.push_back(rest_of(hash, listing, Duration{query.steady_ns}, now));
  }
  context.reply(listing);
}

msg::BlobRest BlobDisk::rest_of(const std::string& hash, const msg::BlobListing& listing,
                                Duration steady, Instant now) const {
  Duration grace = limits_.grace;
  Duration spare_rest = std::min(grace, forever / settings_.spare_graces) * settings_.spare_graces;
  if (listing.pressed) {
    grace = std::min(grace, settings_.pressed_grace);
    spare_rest = std::min(
        grace, listing.starved ? settings_.starved_spare_rest : settings_.pressed_spare_rest);
  }
  const LastUses last = uses_.of(hash);
  const bool rested =
      std::min(steady, now - last.read) >= grace && now - last.uploaded >= limits_.grace;
  const bool unused = now - last.read >= spare_rest && now - last.expected >= grace;
  if (rested) return unused ? msg::BlobRest::rested_and_unused : msg::BlobRest::rested;
  return unused ? msg::BlobRest::unused : msg::BlobRest::fresh;
}

void BlobDisk::on(const msg::BlobRemove& removal, Context& context) {
  const Instant listed{Duration{removal.listed_ns}};
  const Instant now = context.now();
  // A backup's rows may name any blob that has lost its name since.
  const bool keeps_all = holds_.any(now) && now >= starved_until_ && !is_pressed_with(0);
  for (const std::string& hash : removal.hashes) {
    if (!keeps_all && !holds_.keeps(hash, now) && uses_.of(hash).read < listed) remove(hash);
  }
  context.reply(msg::Done{});
  retry_waiting(context);
}

void BlobDisk::on(const msg::BlobDrop& drop, Context& context) {
  // One that is kept has no name any more, so the collector comes to it.
  if (!holds_.keeps(drop.hash, context.now())) remove(drop.hash);
}

void BlobDisk::on(const msg::HoldBlobs& hold, Context& context) {
  const Result<> taken = holds_.take(hold, context.now());
  context.reply(taken ? Payload{msg::Done{}} : Payload{taken.error()});
}

void BlobDisk::remove(const std::string& hash) {
  verified_.erase(hash);
  const auto stamp = files_->stamp(hash);
  if (!stamp) return;
  files_->remove(hash);
  count_change(0, stamp->size);
}

}  // namespace mesh
