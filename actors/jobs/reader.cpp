// Reads each round's rows, and keeps of them what the job book says is standing.
#include "jobs/reader.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "exec/numbering.hpp"
#include "jobs/job_rows.hpp"
#include "jobs/open_settings.hpp"
#include "jobs/runs.hpp"
#include "jobs/settings.hpp"

namespace mesh {
namespace {

/// Each may bring a page into memory.
constexpr std::size_t max_readings = 64;

/// A page of results as it is put together. It ends at the first item that any round cannot reach.
class Page {
 public:
  bool add_round(const RangeSet& items, const msg::Scanned& scanned) {
    covered_.insert(items);
    if (scanned.stopped_early && !scanned.rows.empty()) stop_at(scanned.rows.back().key.c());
    for (const msg::Row& row : scanned.rows) {
      auto stored = decode<msg::StoredRun>(row.value);
      if (!stored || stored->run.size() != 1) return false;
      auto unpacked = unpack(std::move(stored->run.front()));
      if (!unpacked) return false;
      const RangeSet standing = items.within(unpacked->range);
      if (stored->why.empty() && standing.count() == length(unpacked->range)) {
        runs_.push_back(std::move(*unpacked));
        continue;
      }
      for (const Range range : standing) {
        if (stored->why.empty()) {
          runs_.push_back(slice(*unpacked, range));
        } else {
          add_failed(slice(*unpacked, range), stored->why);
        }
      }
    }
    return true;
  }

  void finish(msg::Results& results) {
    std::sort(runs_.begin(), runs_.end(), [](const msg::Run& left, const msg::Run& right) {
      return left.range.first() < right.range.first();
    });
    for (msg::Run& run : runs_) {
      if (run.range.first() >= end_) break;
      results.runs.push_back(run.range.end() <= end_ ? std::move(run) : slice(run, {0, end_}));
    }
    results.more = results.more || covered_.back().end() > end_;
    results.covered = covered_.within(Range{0, end_}).ranges();
  }

 private:
  void stop_at(std::uint64_t position) { end_ = std::min(end_, position); }

  /// Any number of items may have failed for one reason, so their notes are made only here.
  void add_failed(msg::Run run, const std::string& why) {
    const std::uint64_t first = run.range.first();
    if (first >= end_) return;
    const std::uint64_t room =
        job_settings.page_pieces - std::min(notes_, job_settings.page_pieces - 1);
    if (length(run.range) >= room) {
      run.range = {first, first + room};
      stop_at(run.range.end());
    }
    for (auto position = first; position < run.range.end(); ++position) {
      run.notes.push_back({.position = position, .failed = true, .why = why});
    }
    notes_ += run.notes.size();
    runs_.push_back(std::move(run));
  }

  std::vector<msg::Run> runs_;
  RangeSet covered_;
  std::uint64_t end_ = UINT64_MAX;
  std::size_t notes_ = 0;
};

Payload inputs_in(const msg::Scanned& scanned, const msg::InputsQuery& query) {
  msg::Inputs inputs{.job = query.job};
  for (const msg::Row& row : scanned.rows) {
    auto part = decode<msg::AddedPart>(row.value);
    if (!part) return failure("stored inputs of job {} are damaged", raw(query.job));
    inputs.parts.push_back(std::move(*part));
  }
  if (inputs.parts.empty() || inputs.parts.front().first > query.position) {
    return failure("stored inputs of job {} are missing", raw(query.job));
  }
  return inputs;
}

}  // namespace

void Reader::receive(const Envelope& mail, Context& context) {
  dispatch<msg::ReadResults, msg::InputsQuery, msg::Rows, msg::Failure>(
      mail.payload, [&](auto&& message) { on(std::forward<decltype(message)>(message), context); });
}

void Reader::on(const msg::InputsQuery& query, Context& context) {
  if (input_readings_.size() >= max_readings) {
    context.reply(
        unavailable("{} pages of inputs are being read, which is the limit", max_readings));
    return;
  }
  input_readings_[++last_tag_] = {context.asker(), query};
  const msg::Scan scan{.from = job_rows::inputs(query.job, query.position + 1),
                       .through = item_limit,
                       .max_bytes = open_settings.inputs_page_bytes};
  context.send(local(Role::store), msg::ReadRows{.scans = {scan}}, last_tag_);
}

void Reader::on(msg::ReadResults plan, Context& context) {
  if (readings_.size() >= max_readings) {
    context.reply(
        unavailable("{} pages of results are being read, which is the limit", max_readings));
    return;
  }
  msg::ReadRows read;
  for (const auto& round : plan.rounds) {
    read.scans.push_back(
        {.from = job_rows::run(plan.job, round.round, round.items.front().first() + 1),
         .through = round.items.back().end(),
         .max_bytes = job_settings.page_bytes / plan.rounds.size()});
  }
  readings_[++last_tag_] = {context.asker(), std::move(plan)};
  context.send(local(Role::store), read, last_tag_);
}

void Reader::on(const msg::Rows& rows, Context& context) {
  if (const auto inputs = input_readings_.extract(context.tag())) {
    context.answer(inputs.mapped().asker, inputs_in(rows.scans.at(0), inputs.mapped().query));
    return;
  }
  auto reading = readings_.extract(context.tag());
  if (!reading) return;
  auto& [asker, plan] = reading.mapped();
  Page page;
  for (std::size_t i = 0; i < plan.rounds.size(); ++i) {
    if (!page.add_round(RangeSet{plan.rounds[i].items}, rows.scans.at(i))) {
      context.answer(asker, failure("stored results of job {} are damaged", raw(plan.job)));
      return;
    }
  }
  page.finish(plan.page.front());
  context.answer(asker, plan.page.front());
}

void Reader::on(const msg::Failure& failed, Context& context) {
  if (const auto reading = readings_.extract(context.tag())) {
    context.answer(reading.mapped().asker, failed);
  } else if (const auto inputs = input_readings_.extract(context.tag())) {
    context.answer(inputs.mapped().asker, failed);
  }
}

}  // namespace mesh
