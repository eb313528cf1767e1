// What a job keeps in blobs: its inputs, its items' outputs, and the sum of its image.
#include <algorithm>

#include "jobs/book_settings.hpp"
#include "jobs/job.hpp"
#include "jobs/job_rows.hpp"
#include "jobs/spec.hpp"
#include "store/blob_files.hpp"

namespace mesh {
namespace {

using msg::NamerSort;

constexpr std::size_t trouble_bytes = 1000;

/// Unlike a log, it is the point of the item: worth fetching, and worth making again.
bool is_product(const msg::Output& output) {
  return output.stream == msg::Stream::payload || output.stream == msg::Stream::files;
}

}  // namespace

std::string too_many_blobs(std::size_t limit) {
  return fmt::format("the fleet keeps {} blobs, which is the limit; make room with `mesh forget`",
                     limit);
}

msg::JobSpec Job::spec() const {
  return decode<msg::JobSpec>(spec_).value();
}

void Job::put_spec(const msg::JobSpec& spec, Applying& applying) {
  spec_ = encode(spec).copy();
  applying.changes.push_back({.key = job_rows::spec(id_), .value = spec_});
}

void Job::name_inputs(const msg::JobSpec& spec, BlobBook& blobs, Applying& applying) const {
  std::vector<std::string> hashes{spec.item_list, spec.sent};
  for (const msg::Variant& variant : spec.programs) hashes.push_back(variant.hash);
  for (const std::string& hash : hashes) {
    blobs.name({NamerSort::job, raw(id_)}, {.hash = hash, .upkeep = msg::Upkeep::voters}, applying);
  }
}

void Job::name_outputs(const msg::Run& run, BlobBook& blobs, Applying& applying) {
  std::map<std::string, BlobBook::Claim> claims;
  RangeSet products;
  for (const msg::Note& note : run.notes) {
    for (const msg::Output& output : note.outputs) {
      // It ran again for the loss of a payload that had reached the sum after all.
      if (is_product(output) && is_folded(note.position)) continue;
      const bool awaits_fetch = is_product(output) && !note.failed;
      if (awaits_fetch) products.insert(only(note.position));
      if (output.hash.empty()) continue;
      BlobBook::Claim& claim =
          claims
              .try_emplace(output.hash,
                           BlobBook::Claim{output.hash, msg::Upkeep::pair, output.holders})
              .first->second;
      // One rank cannot run again alone.
      if (awaits_fetch && !is_gang_) claim.items.insert(only(note.position));
    }
  }
  for (const auto& [hash, claim] : claims) blobs.name({NamerSort::job, raw(id_)}, claim, applying);
  for (const Range range : products) set_unfetched(range, true, applying);
}

std::uint64_t Job::set_unfetched(const Range& range, bool unfetched, Applying& applying) {
  std::uint64_t changed = 0;
  for (Span span : states_.in(range)) {
    if (std::exchange(span.state.unfetched, unfetched) == unfetched) continue;
    set(span.range, span.state, applying);
    changed += length(span.range);
  }
  record_.unfetched = unfetched ? record_.unfetched + changed : record_.unfetched - changed;
  return changed;
}

std::uint64_t Job::mark_fetched(const RangeSet& items, Applying& applying) {
  // Tiles leave the fleet as a picture, and are needed until they are in the sum.
  if (has_image()) return 0;
  std::uint64_t marked = 0;
  for (const Range range : items.within(all())) marked += set_unfetched(range, false, applying);
  if (marked > 0) record_.fetched_ms = applying.wall_ms;
  conclude(applying);
  return marked;
}

/// What was sent before stays named: members may still hold leases that run from it.
bool Job::resend(const std::string& sent, BlobBook& blobs, Applying& applying) {
  msg::JobSpec changed = spec();
  if (changed.sent.empty() || changed.sent == sent || !is_blob_hash(sent)) return false;
  changed.sent = sent;
  ++changed.revision;
  put_spec(changed, applying);
  blobs.name({NamerSort::job, raw(id_)}, {.hash = sent, .upkeep = msg::Upkeep::voters}, applying);
  return true;
}

bool Job::is_folded(std::uint64_t position) const {
  if (!has_image()) return false;
  const std::vector<Range>& folded = picture_.front().sum.front().folded;
  const auto place = std::partition_point(
      folded.begin(), folded.end(), [&](const Range& range) { return range.end() <= position; });
  return place != folded.end() && holds(*place, position);
}

Result<> Job::fold(const msg::ImageSum& sum, BlobBook& blobs, Applying& applying) {
  if (!has_image()) return bad_input("job {} has no --image", raw(id_));
  msg::ImageSum& stored = picture_.front().sum.front();
  if (sum.serial != stored.serial + 1) {
    return failure("the image of job {} has been folded meanwhile", raw(id_));
  }
  const RangeSet folded = RangeSet{sum.folded}.within(all());
  const RangeSet before{stored.folded};
  if (!is_blob_hash(sum.hash) || folded.within(before) != before) {
    return bad_input("the sum for job {} lacks what the last one had", raw(id_));
  }
  stored = {.serial = sum.serial, .hash = sum.hash, .folded = folded.ranges()};
  applying.put(job_rows::picture(id_), picture_.front());
  blobs.name_only({NamerSort::sum, raw(id_)}, {{.hash = sum.hash, .holders = sum.holders}},
                  applying);
  blobs.release_within({NamerSort::job, raw(id_)}, folded, applying);
  for (const Range range : folded) set_unfetched(range, false, applying);
  if (keep_ == msg::Keep::count) drop_folded_rows(folded, applying);
  conclude(applying);
  return {};
}

/// Those rows were kept for their payloads alone, and an endless job would pile them up.
void Job::drop_folded_rows(const RangeSet& folded, Applying& applying) const {
  std::uint64_t first_unfolded = items_;
  for (const Span& span : states_.in(all())) {
    if (span.state.unfetched) first_unfolded = std::min(first_unfolded, span.range.first());
  }
  for (const Range range : folded) {
    // A row is known by its end, and must not reach back into items that are still to be folded.
    const auto begins_row = [&] {
      const ItemState before = states_.in(only(range.first() - 1)).front().state;
      return before.status == ItemStatus::failed && before.round == 0;
    };
    if (range.first() > first_unfolded && !begins_row()) continue;
    applying.erase(job_rows::run(id_, 0, range.first() + 1), job_rows::run(id_, 0, range.end()));
  }
}

void Job::note_picture(const msg::NotePicture& note, Applying& applying) {
  if (!has_image()) return;
  msg::PictureRecord& picture = picture_.front();
  std::uint64_t& version = note.fetched ? picture.fetched : picture.shown;
  if (note.version < version) return;
  version = std::min(note.version, record_.version);
  if (!note.fetched) picture.trouble = shortened(note.trouble, trouble_bytes);
  applying.put(job_rows::picture(id_), picture);
  record_.fetched_ms = applying.wall_ms;
  applying.put(job_rows::record(id_), record_);
}

bool Job::picture_is_out() const {
  const msg::PictureRecord& picture = picture_.front();
  return picture.fetched == record_.version || (!picture_due() && picture.trouble.empty());
}

msg::JobOpened Job::lose(const Namer& namer, const std::string& hash, BlobBook& blobs,
                         Applying& applying) {
  // A job that was stopped would run nothing again, so it keeps its hope of a holder's return.
  const bool was_stopped = over() && (open_items() > 0 || is_unclosed());
  if (was_stopped) return opened();
  const bool is_sum = namer.sort == NamerSort::sum;
  const RangeSet items =
      is_sum ? lose_sum(blobs, applying) : blobs.take_items(namer, hash, applying);
  RangeSet again;
  for (const Range range : items) {
    for (const Span& span : states_.in(range)) {
      // What a sum's items have returned since is still there to be folded.
      if (span.state.status != ItemStatus::done || span.state.unfetched == is_sum) continue;
      set(span.range, {.status = ItemStatus::open, .round = span.state.round + 1}, applying);
      again.insert(span.range);
    }
  }
  if (again.empty()) return opened();
  if (!is_sum && (again == items || has_image())) blobs.release(namer, hash, applying);
  record_.done -= again.count();
  record_.retried += again.count();
  if (!is_sum) record_.unfetched -= again.count();
  ++record_.opening;
  if (over()) {
    reopen(applying);
    // The jobs that it still awaited when it ended may be gone by now.
    record_.awaits.clear();
  }
  conclude(applying);
  msg::JobOpened news = opened();
  for (const Range range : again) add_open(range, news);
  return news;
}

RangeSet Job::lose_sum(BlobBook& blobs, Applying& applying) {
  // The file has all that was asked for, and a holder may yet return.
  if (over() && picture_is_out()) return {};
  msg::ImageSum& stored = picture_.front().sum.front();
  RangeSet folded{stored.folded};
  stored = {.serial = stored.serial + 1};
  applying.put(job_rows::picture(id_), picture_.front());
  blobs.name_only({NamerSort::sum, raw(id_)}, {}, applying);
  return folded;
}

msg::JobImage Job::image(const BlobBook& blobs) const {
  msg::JobImage found{.spec = spec_,
                      .sum = picture_.front().sum,
                      .version = record_.version,
                      .over = over(),
                      .unfolded = record_.unfetched};
  if (const auto* blob = blobs.find(found.sum.front().hash))
    found.sum.front().holders = blob->holders;
  return found;
}

msg::JobChore Job::chore() const {
  msg::JobChore chore{.job = id_, .origin = origin_, .over = over()};
  chore.folds = has_image() && (record_.unfetched > 0 || (!over() && record_.done > 0));
  chore.writes = picture_due();
  if (over() && record_.unfetched == 0 && (!has_image() || picture_is_out())) {
    const std::uint64_t late_ms =
        record_.fetched_ms - std::min(record_.fetched_ms, record_.ended_ms);
    const std::uint64_t grace_ms =
        std::min(forget_after_ms_, to_ms(book_settings.kept_after_fetch));
    if (forget_after_ms_ != 0)
      chore.forget_after_ms = std::max(forget_after_ms_, late_ms + grace_ms);
    chore.ended_ms = record_.ended_ms;
  }
  return chore;
}

}  // namespace mesh
