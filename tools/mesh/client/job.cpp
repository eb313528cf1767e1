// Opens jobs and pages through their results.
#include "client/job.hpp"

#include <algorithm>
#include <charconv>

#include "client/blobs.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

/// With no leader a member may answer a poll at once, and asking again at once would spin.
void pace(Instant asked_at, Duration wait) {
  if (now() - asked_at < wait / 2) nap(std::min<Duration>(wait / 2, 50ms));
}

std::size_t weight_of(const msg::Run& run) {
  std::size_t bytes =
      sizeof run + (run.values.size() + run.positions.size()) * sizeof(std::int64_t);
  for (const msg::Note& note : run.notes) {
    bytes += sizeof note + note.why.size();
    for (const msg::Output& output : note.outputs) bytes += sizeof output + output.bytes.size();
  }
  return bytes;
}

template <class Element, class IsBefore>
std::size_t count_before(const std::vector<Element>& sorted, IsBefore is_before) {
  return static_cast<std::size_t>(std::partition_point(sorted.begin(), sorted.end(), is_before) -
                                  sorted.begin());
}

}  // namespace

bool has_ended(msg::JobState state) {
  return state != msg::JobState::held && state != msg::JobState::pending &&
         state != msg::JobState::running;
}

Result<JobId> parse_job_id(std::string_view text) {
  std::uint64_t number = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), number);
  if (parsed.ec != std::errc{} || parsed.ptr != text.end() || number == 0) {
    return bad_input("'{}' is not a job id, which is a number from 1; `mesh jobs` lists them",
                     shortened(text, 60));
  }
  return JobId{number};
}

Result<msg::JobView> view_job(Client& client, const msg::JobsQuery& query, const Asking& asking) {
  const Instant asked_at = now();
  auto views = client.ask<msg::JobViews>(query, asking);
  if (!views) return views.error();
  if (views->jobs.empty()) return bad_input("there is no job {}; see `mesh jobs`", raw(query.job));
  if (!has_ended(views->jobs.front().state)) pace(asked_at, from_ms(query.wait_ms));
  return std::move(views->jobs.front());
}

Job::Job(JobId job, msg::JobSpec description, ReadBlob list)
    : id(job), spec(std::move(description)), numbering(spec.segments) {
  if (list) item_list = with_page_cache(std::move(list));
}

Job::Job(JobId job, const msg::JobSpec& description, Client& client)
    : Job(job, description,
          description.item_list.empty() ? ReadBlob{} : blob_reader(client, description.item_list)) {
  if (spec.open) added_values = value_reader(client, job);
}

Result<Item> Job::item_at(std::uint64_t position) const {
  Item item{.number = numbering.number_at(position)};
  if (added_values) {
    auto value = added_values(position);
    if (!value) return value.error();
    if (*value) item.cells.push_back(std::move(**value));
  }
  if (!item_list) return item;
  auto cells = read_item(item_list, position);
  if (!cells) return cells.error();
  item.cells = std::move(*cells);
  return item;
}

Result<msg::JobSpec> spec_of(JobId id, ByteView encoded) {
  auto spec = decode<msg::JobSpec>(encoded);
  if (!spec || !Numbering::sound(spec->segments)) {
    return failure("the description of job {} is damaged", raw(id));
  }
  return std::move(*spec);
}

namespace {

Result<Job> job_in_view(Client& client, JobId id, Result<msg::JobView> view) {
  if (!view) return view.error();
  const auto spec = spec_of(id, view->spec);
  if (!spec) return spec.error();
  Job job(id, *spec, client);
  job.view = std::move(*view);
  return job;
}

}  // namespace

Result<Job> open_job(Client& client, JobId id, const Asking& asking) {
  return job_in_view(client, id, view_job(client, {.job = id, .detail = true}, asking));
}

Result<Job> open_counted_job(Client& client, JobId id) {
  return job_in_view(client, id,
                     view_job(client, {.job = id, .detail = true, .count_blobs = true}));
}

const msg::Output* ItemResult::output(msg::Stream stream) const {
  if (note == nullptr) return nullptr;
  for (const msg::Output& one : note->outputs) {
    if (one.stream == stream) return &one;
  }
  return nullptr;
}

ResultCursor::ResultCursor(const Stretch& stretch, msg::Keep keep)
    : run_(*stretch.run),
      keep_(keep),
      position_(stretch.range.first()),
      end_(stretch.range.end()),
      listed_(count_before(run_.positions, [&](std::uint64_t one) { return one < position_; })),
      noted_(count_before(run_.notes, [&](const auto& one) { return one.position < position_; })) {}

bool ResultCursor::next(ItemResult& result) {
  while (step(result)) {
    if (keep_ == msg::Keep::collect || result.failed()) return true;
    if (keep_ == msg::Keep::nonzero && result.value.value_or(0) != 0) return true;
  }
  return false;
}

bool ResultCursor::step(ItemResult& result) {
  const std::uint64_t noted = noted_ < run_.notes.size() ? run_.notes[noted_].position : end_;
  const std::uint64_t listed = listed_ < run_.positions.size() ? run_.positions[listed_] : end_;
  if (run_.sparse) position_ = std::min(noted, listed);
  if (position_ >= end_) return false;
  result = {.position = position_, .run = &run_};
  if (noted == position_) result.note = &run_.notes[noted_++];
  if (!run_.sparse || listed == position_) {
    const std::size_t index = run_.sparse ? listed_++ : position_ - run_.range.first();
    if (index < run_.values.size()) result.value = run_.values[index];
  }
  ++position_;
  return true;
}

ResultReader::ResultReader(Client& client, JobId job, RangeSet wanted, Order order,
                           bool only_failed, const ResultSettings& settings)
    : client_(client),
      job_(job),
      wanted_(std::move(wanted)),
      order_(order),
      only_failed_(only_failed),
      settings_(settings) {}

RangeSet ResultReader::choose_asked() const {
  // With no room, a poll must not be answered by results that cannot be taken.
  if (held_bytes_ > settings_.held_bytes) return {idle_pages_ > 0 ? only(head()) : wanted_.front()};
  RangeSet asked;
  for (const Range range : wanted_) {
    if (asked.pieces() == settings_.asked_ranges) break;
    asked.insert(range);
  }
  return asked;
}

Result<std::vector<Stretch>> ResultReader::next(Duration wait) {
  const RangeSet asked = choose_asked();
  const Instant asked_at = now();
  wait = std::min(wait, longest_poll);
  auto page = client_.ask<msg::Results>(
      msg::ResultsQuery{.job = job_,
                        .wanted = asked.ranges(),
                        .only_failed = only_failed_,
                        .wait_ms = static_cast<std::uint32_t>(to_ms(wait))},
      {.outwait_stale_refusal = true});
  if (!page) return page.error();
  state_ = page->state;
  stale_ = client_.stale();

  RangeSet taken = RangeSet{page->covered}.within(asked);
  const bool gaps_are_final = order_ == Order::standing || has_ended(state_);
  if (gaps_are_final && !page->more) {
    wanted_.erase(asked);
  } else if (gaps_are_final && !taken.empty()) {
    wanted_.erase(Range{0, taken.back().end()});
  } else if (gaps_are_final) {
    return failure("the member announces more results of job {} but sends none", raw(job_));
  } else {
    if (held_bytes_ > settings_.held_bytes) {
      taken = taken.contains(head()) ? RangeSet{taken.front()} : RangeSet{};
    }
    wanted_.erase(taken);
  }
  idle_pages_ = taken.empty() ? idle_pages_ + 1 : 0;
  if (idle_pages_ > 1 && !gaps_are_final) pace(asked_at, wait);
  hold(std::move(page->runs), taken);
  return release();
}

void ResultReader::hold(std::vector<msg::Run> runs, const RangeSet& taken) {
  for (msg::Run& run : runs) {
    const auto shared = std::make_shared<const msg::Run>(std::move(run));
    for (const Range part : taken.within(shared->range)) {
      if (held_.emplace(part.first(), Stretch{part, shared}).second) {
        held_bytes_ += weight_of(*shared);
      }
    }
  }
}

std::vector<Stretch> ResultReader::release() {
  const bool all = order_ == Order::arrival || finished();
  std::vector<Stretch> due;
  while (!held_.empty() && (all || held_.begin()->first < head())) {
    due.push_back(std::move(held_.begin()->second));
    held_.erase(held_.begin());
    held_bytes_ -= weight_of(*due.back().run);
  }
  return due;
}

}  // namespace mesh::cli
