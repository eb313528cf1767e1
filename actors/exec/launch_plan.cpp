// Sizes launches, and keeps account of which items have results, are on the card or are suspects.
#include "exec/launch_plan.hpp"

#include <algorithm>

#include "base/units.hpp"

namespace mesh {
namespace {

constexpr double fading = 0.75;
constexpr double patience_in_a_search = 20;
constexpr std::uint64_t wary_growth = 8;
/// A launch has time to spare when it takes less than one part in so many of its limit.
constexpr int spare_time_parts = 4;
/// A launch's segments run one after another, so each costs at least the time of one item.
constexpr int max_segments = 4;
constexpr std::size_t max_faults_in_a_row = 8;

}  // namespace

LaunchPlan::LaunchPlan(GpuSettings settings, const msg::JobSpec& spec, std::uint32_t variant)
    : settings_(std::move(settings)),
      keep_(spec.keep),
      variant_(variant),
      numbering_(spec.segments) {
  if (spec.item_timeout_ms != 0) item_timeout_ = from_ms(spec.item_timeout_ms);
}

LaunchPlan::Batch* LaunchPlan::find(std::uint64_t id) {
  const auto found = std::find_if(batches_.begin(), batches_.end(),
                                  [&](const Batch& batch) { return batch.id == id; });
  return found == batches_.end() ? nullptr : &*found;
}

const LaunchPlan::Batch& LaunchPlan::batch_of(const Launch& launch) const {
  return *std::find_if(batches_.begin(), batches_.end(),
                       [&](const Batch& batch) { return batch.id == launch.batch; });
}

void LaunchPlan::assign(const msg::WorkerAssign& assign) {
  const std::uint64_t first = assign.range.first();
  batches_.push_back({.id = assign.batch,
                      .attempt = assign.attempt,
                      .first = first,
                      .next = first,
                      .end = first + length(assign.range)});
  settle();
}

Range LaunchPlan::trim(std::uint64_t id, std::uint64_t count) {
  Batch* batch = find(id);
  if (batch == nullptr || batch->aborted) return {};
  const std::uint64_t spare = batch->end - std::max(batch->next, batch->suspects_end);
  const Range given{batch->end - std::min(count, spare), batch->end};
  batch->end = given.first();
  settle();
  return given;
}

void LaunchPlan::abort(std::uint64_t id, Instant now) {
  Batch* batch = find(id);
  if (batch == nullptr || batch->aborted) return;
  if (search_ && batch->suspects() > 0) search_->excused = true;
  batch->aborted = now;
  for (Launch& launch : launches_) launch.wanted = launch.wanted && launch.batch != id;
  settle();
}

void LaunchPlan::abort_all(Instant now) {
  for (const Batch& batch : std::deque{batches_}) abort(batch.id, now);
}

void LaunchPlan::ready(const msg::GpuReady& ready) {
  card_ = ready;
  for (Batch& batch : batches_) {
    if (search_ && search_->found && batch.suspects() > 0) blame(batch);
  }
  settle();
}

std::uint64_t LaunchPlan::launch_size() const {
  const Duration target =
      card_.has_payloads ? settings_.payload_launch_target : settings_.launch_target;
  const double timed =
      recent_seconds_ > 0 ? recent_items_ / recent_seconds_ * to_seconds(target) : 0;
  const std::uint64_t size =
      std::max(card_.width, static_cast<std::uint64_t>(std::min(timed, 0x1p40)));
  return std::max<std::uint64_t>(1, std::min(size, card_.most));
}

std::uint64_t LaunchPlan::reach_from(std::uint64_t position) const {
  std::uint64_t end = position;
  for (int segment = 0; segment < max_segments && end < numbering_.count(); ++segment) {
    end += numbering_.from(end).count();
  }
  return end < numbering_.count() ? end - position : UINT64_MAX;
}

void LaunchPlan::learn(std::uint64_t items, Duration took) {
  recent_items_ = recent_items_ * fading + static_cast<double>(items);
  recent_seconds_ = recent_seconds_ * fading + to_seconds(took);
  wary_size_ = wary_size_ >= launch_size() ? UINT64_MAX : wary_size_ * wary_growth;
  if (timely_size_ != UINT64_MAX && took * spare_time_parts < full_limit(items)) {
    timely_size_ = std::max(timely_size_, 2 * items);
    if (timely_size_ >= launch_size()) timely_size_ = UINT64_MAX;
  }
}

std::optional<msg::GpuLaunch> LaunchPlan::next_launch(Instant now) {
  const std::uint64_t cap = std::min(wary_size_, timely_size_);
  const bool alone = search_ || cap != UINT64_MAX;
  if (launches_.size() >= (alone ? 1 : settings_.launches_ahead)) return std::nullopt;
  const auto batch = std::find_if(batches_.begin(), batches_.end(), [](const Batch& one) {
    return !one.aborted && one.next < one.end;
  });
  if (batch == batches_.end()) return std::nullopt;
  const std::uint64_t left = batch->end - batch->next;
  const std::uint64_t size = std::min(launch_size(), cap);
  // In equal parts, so that a batch does not end in a scrap.
  const std::uint64_t parts = (left + size - 1) / size;
  std::uint64_t count = (left + parts - 1) / parts;
  if (batch->suspects() > 0) {
    count = std::min((batch->suspects() + 1) / 2, std::max<std::uint64_t>(1, card_.most));
  }
  count = std::min(count, reach_from(batch->next));
  if (launches_.empty()) oldest_since_ = now;
  launches_.push_back({++last_serial_, batch->id, {batch->next, batch->next + count}});
  batch->next += count;
  return msg::GpuLaunch{.serial = last_serial_, .range = launches_.back().range};
}

bool LaunchPlan::ended(msg::GpuLaunchEnded end, Instant now) {
  if (launches_.empty() || launches_.front().serial != end.serial) return false;
  const Launch launch = launches_.front();
  std::uint64_t reached = launch.range.first();
  for (const msg::Run& run : end.runs) {
    if (run.range.first() != reached || is_empty(run.range)) return false;
    reached = run.range.end();
  }
  if (reached > launch.range.end()) return false;
  launches_.pop_front();
  card_.most = end.most;
  const Duration took = now - std::exchange(oldest_since_, now);
  if (!end.runs.empty()) {
    faults_in_a_row_ = 0;
    // A half may not fill the card, so it tells how long items take and not the card's rate.
    if (search_) {
      slowest_half_ = std::max(slowest_half_, took);
    } else {
      learn(length(launch.range), took);
    }
  }
  if (launch.wanted) {
    Batch& batch = *find(launch.batch);
    batch.first = reached;
    for (msg::Run& run : end.runs) {
      run.attempt = batch.attempt;
      run.variant = variant_;
      news_.results.push_back({.batch = batch.id});
      news_.results.back().runs.push_back(std::move(run));
    }
    // Results go out in item order, so those of the later launches are of no use.
    if (reached < launch.range.end()) rewind();
  } else {
    news_.discarded.push_back(launch.serial);
  }
  settle();
  return true;
}

void LaunchPlan::rewind() {
  for (Launch& launch : launches_) launch.wanted = false;
  for (Batch& batch : batches_) batch.next = batch.first;
}

std::optional<Instant> LaunchPlan::deadline() const {
  if (launches_.empty()) return std::nullopt;
  const Launch& oldest = launches_.front();
  if (const std::optional<Instant> aborted = batch_of(oldest).aborted) {
    return std::max(*aborted, oldest_since_) + settings_.abort_courtesy;
  }
  return oldest_since_ + present_limit(length(oldest.range));
}

Duration LaunchPlan::full_limit(std::uint64_t items) const {
  return items == 1 ? item_timeout() : std::max(item_timeout(), settings_.least_timeout);
}

Duration LaunchPlan::present_limit(std::uint64_t items) const {
  if (items == 1 || !search_ || !search_->for_hang) return full_limit(items);
  // Cutting a half short blames nobody, and waiting out each would take long.
  const auto filling = static_cast<double>(std::max(items, card_.width));
  const double by_rate = recent_items_ > 0 ? filling * recent_seconds_ / recent_items_ : 0;
  const double patience = std::max(by_rate, to_seconds(slowest_half_)) * patience_in_a_search;
  if (patience >= to_seconds(full_limit(items))) return full_limit(items);
  return std::max(from_seconds(patience), settings_.least_timeout);
}

void LaunchPlan::faulted(std::string why, std::string printed) {
  suspect({.why = std::move(why), .printed = std::move(printed)});
}

void LaunchPlan::overdue() {
  if (launches_.empty() || batch_of(launches_.front()).aborted) {
    interrupted();
    return;
  }
  std::string why = "timed out after " + format_duration(item_timeout());
  if (!item_timeout_) why += " on the GPU; --item-timeout sets another limit";
  const std::uint64_t items = length(launches_.front().range);
  const bool cut_short = present_limit(items) < full_limit(items);
  if (!cut_short && items > 1) timely_size_ = std::min(timely_size_, items / 2);
  // Under a shortened limit or a user's own, a launch may just have needed longer.
  suspect(
      {.why = std::move(why), .for_hang = true, .excused = cut_short || item_timeout_.has_value()});
}

void LaunchPlan::suspect(Search search) {
  const bool alone = launches_.size() == 1 && length(launches_.front().range) == 1;
  search.found = alone && batch_of(launches_.front()).suspects() > 0;
  for (Batch& batch : batches_) batch.suspects_end = 0;
  for (const Launch& launch : launches_) {
    if (launch.wanted) find(launch.batch)->suspects_end = launch.range.end();
    search.excused = search.excused || !launch.wanted;
  }
  search_ = std::move(search);
  interrupted();
}

void LaunchPlan::interrupted() {
  rewind();
  for (const Launch& launch : std::exchange(launches_, {}))
    news_.discarded.push_back(launch.serial);
  settle();
}

void LaunchPlan::blame(Batch& batch) {
  msg::Note note{.position = batch.first, .failed = true, .why = search_->why};
  if (const std::string& printed = search_->printed; !printed.empty()) {
    note.outputs.push_back(
        {.stream = msg::Stream::err, .size = printed.size(), .bytes = to_bytes(as_bytes(printed))});
  }
  msg::Run run{.range = only(batch.first),
               .attempt = batch.attempt,
               .sparse = keep_ != msg::Keep::collect,
               .notes = {std::move(note)},
               .variant = variant_};
  if (!run.sparse) run.values = {0};
  news_.results.push_back({.batch = batch.id, .runs = {std::move(run)}});
  batch.next = ++batch.first;
  if (search_->for_hang) {
    // This item explains the timeouts, and their launches' size does not.
    timely_size_ = UINT64_MAX;
  } else {
    ++faults_in_a_row_;
    last_fault_ = search_->why;
  }
  search_.reset();
  wary_size_ = 1;
}

void LaunchPlan::settle() {
  const auto has_suspects = [](const Batch& batch) { return batch.suspects() > 0; };
  if (search_ && std::none_of(batches_.begin(), batches_.end(), has_suspects)) {
    if (!search_->excused) news_.unexplained.push_back(search_->why);
    search_.reset();
  }
  std::erase_if(batches_, [&](const Batch& batch) {
    const auto own = [&](const Launch& launch) { return launch.batch == batch.id; };
    if ((!batch.aborted && batch.first < batch.end) ||
        std::any_of(launches_.begin(), launches_.end(), own)) {
      return false;
    }
    auto& results = news_.results;
    if (results.empty() || results.back().batch != batch.id) results.push_back({.batch = batch.id});
    results.back().ended = true;
    return true;
  });
}

std::optional<std::string> LaunchPlan::hopeless() const {
  if (faults_in_a_row_ < max_faults_in_a_row) return std::nullopt;
  return fmt::format("{} items in a row faulted on the GPU, the last with {}", faults_in_a_row_,
                     last_fault_);
}

std::optional<std::uint32_t> LaunchPlan::running(std::uint64_t position) const {
  for (const Launch& launch : launches_) {
    if (launch.wanted && holds(launch.range, position)) return batch_of(launch).attempt;
  }
  return std::nullopt;
}

}  // namespace mesh
