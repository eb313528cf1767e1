// One job's life as its owner sees it.
#include "scenarios/job_owner.hpp"

#include <algorithm>

#include "base/sha256.hpp"
#include "jobs/runs.hpp"
#include "scenarios/upload.hpp"
#include "schema/blobs.hpp"

namespace mesh::sim {
namespace {

using msg::JobState;

constexpr Duration job_look_again = 300ms;

bool has_ended(JobState state) {
  return state != JobState::held && state != JobState::pending && state != JobState::running;
}

}  // namespace

void ask_trusted(World& world, const Payload& request, const World::Answered& answered,
                 std::uint64_t id) {
  if (id == 0) id = world.random().next() | 1U;
  const auto again = [=, &world] {
    world.timeline().after(job_look_again,
                           [=, &world] { ask_trusted(world, request, answered, id); });
  };
  const Host& host = world.any_host();
  if (host.record.worker) return again();
  const auto on_answer = [=](const Payload& answer, bool stale) {
    const auto refusal = answer.as<msg::Failure>();
    if (refusal && refusal->fault == Fault::unavailable) return again();
    answered(answer, stale);
  };
  world.ask_at(host, request, on_answer, id);
}

JobOwner::JobOwner(World& world, ItemRuns& runs, msg::JobSpec spec)
    : world_(world),
      runs_(runs),
      spec_(std::move(spec)),
      items_(Items::from_setup(spec_.setup)),
      unseen_{Range{0, items()}} {}

void JobOwner::expect(bool holds, std::string_view what) {
  if (!holds) world_.fail(fmt::format("job {}: {}", raw(id_), what));
}

void JobOwner::ask(const Payload& request, const World::Answered& answered) {
  if (spec_.user.empty()) return world_.ask(request, answered);
  ask_trusted(world_, request, answered);
}

/// Until it is uploaded, `item_list` holds the list itself and not its hash.
void JobOwner::submit() {
  if (spec_.item_list.empty()) return send_submit();
  upload(world_, spec_.item_list, [this] {
    spec_.item_list = sha256(as_bytes(spec_.item_list));
    send_submit();
  });
}

void JobOwner::send_submit() {
  const Payload submit = msg::SubmitJob{.spec = encode(spec_).copy()};
  const auto on_answer = [this](const Payload& answer, bool) {
    const auto submitted = answer.as<msg::Submitted>();
    if (!submitted) return expect(false, "the submit was refused");
    id_ = submitted->job;
    if (spec_.open) start_feeding();
    follow();
  };
  if (spec_.send_each.empty()) return ask(submit, on_answer);
  ask_trusted(world_, submit, on_answer);
}

void JobOwner::start_feeding() {
  JobFeeder::Owner owner{
      .ask = [this](const Payload& request, const auto& answered) { ask(request, answered); },
      .may_be_stopped = [this] { return cancelled_ || spec_.deadline_ms + spec_.max_fails > 0; }};
  feeder_.emplace(world_, id_, items(), std::move(owner));
}

void JobOwner::follow() {
  if (concluding_ && feeder_) feeder_->conclude();
  const bool may_conclude = concluding_ && outstanding_ == 0 && (!feeder_ || feeder_->concluded());
  const std::uint64_t added = feeder_ ? feeder_->added() : 0;
  ask(msg::JobsQuery{.job = id_}, [this, may_conclude, added](const Payload& answer, bool stale) {
    const auto views = answer.as<msg::JobViews>();
    expect(views || stale, "it was acknowledged, and now is not there");
    if (views && !stale && feeder_) feeder_->check(views->jobs.at(0), added);
    if (views) take_view(views->jobs.at(0), stale);
    if (views && !stale && may_conclude && has_ended(view_.state)) {
      return read_all({Range{0, items()}}, 0);
    }
    ask(msg::ResultsQuery{.job = id_, .wanted = unseen_.ranges(), .wait_ms = 200},
        [this](const Payload& results, bool) {
          if (const auto page = results.as<msg::Results>()) take_results(*page);
          const Duration rest = has_ended(view_.state) ? 5 * job_look_again : job_look_again;
          world_.timeline().after(rest, [this] { follow(); });
        });
  });
}

void JobOwner::take_view(const msg::JobView& view, bool stale) {
  expect(view.name == spec_.name, "its id names another job");
  expect(view.done + view.failed <= items(), "it counts more results than it has items");
  if (stale) return;
  expect(view.state != JobState::pending || !view.waiting.empty(),
         "it waits, and no reason is given");
  expect(view.done >= view_.done, "it has fewer results than a read before showed");
  view_ = view;
  if (concluding_ && outstanding_ == 0 && view.state == JobState::held) hold(true);
}

void JobOwner::take_results(const msg::Results& page) {
  unseen_.erase(RangeSet{page.covered});
  for (const msg::Run& run : page.runs) {
    auto note = run.notes.begin();
    for (auto position = run.range.first(); position < run.range.end(); ++position) {
      const bool has_note = note != run.notes.end() && note->position == position;
      take_result(run, position, has_note ? &*note++ : nullptr);
    }
  }
}

void JobOwner::take_result(const msg::Run& run, std::uint64_t position, const msg::Note* note) {
  const Standing standing{run.member, run.attempt, note != nullptr && note->failed};
  const auto [before, is_new] = seen_.try_emplace(position, standing);
  expect(before->second == standing || (retried_ && before->second.failed),
         fmt::format("the result of item {} has changed", position));
  before->second = standing;

  const ItemRun item{run.member, id_, position, run.attempt};
  if (!standing.failed) {
    const std::int64_t kept = spec_.keep == msg::Keep::count ? 0 : items_.value(position);
    expect(value_at(run, position) == kept, "an item has the wrong value");
    expect(runs_.happened(item, Ending::succeeded), "an item has a result that no run gave");
    if (concluding_ && note != nullptr) check_output(note->outputs.at(0), position);
  } else if (note->why == "cancelled") {
    expect(cancelled_ || retried_, "an item was cancelled, and nobody asked for that");
  } else if (note->why.starts_with("its output could not be stored")) {
    expect(runs_.happened(item, Ending::succeeded), "an item has an output that no run gave");
  } else if (note->why == "it was meant to") {
    expect(runs_.happened(item, Ending::failed), "an item has a failure that no run gave");
    expect(run.attempt % spec_.attempts == 0, "an item failed with attempts left");
  }
}

void JobOwner::check_output(const msg::Output& output, std::uint64_t position) {
  if (output.hash.empty()) return expect(false, "a large output is in no blob");
  const auto stays = [&](MemberId holder) { return !world_.hosts().at(holder).removed; };
  if (std::none_of(output.holders.begin(), output.holders.end(), stays)) return;
  ++outstanding_;
  ask(msg::BlobRead{.hash = output.hash, .holders = output.holders, .length = output.size},
      [this, position](const Payload& answer, bool) {
        const auto read = answer.as<msg::BlobBytes>();
        expect(read && as_text(read->bytes) == items_.large_output(position),
               "a large output cannot be read back");
        --outstanding_;
      });
}

void JobOwner::read_all(RangeSet wanted, std::uint64_t failed) {
  const msg::ResultsQuery query{.job = id_, .wanted = wanted.ranges()};
  ask(query, [this, wanted = std::move(wanted), failed](const Payload& answer, bool stale) mutable {
    if (stale) return read_all(wanted, failed);
    const auto page = answer.as<msg::Results>();
    if (!page) return expect(false, "its results cannot be read");
    take_results(*page);
    for (const msg::Run& run : page->runs) failed += failures_in(run).count();
    wanted.erase(RangeSet{page->covered});
    if (page->more) return read_all(wanted, failed);
    for (const auto& [position, standing] : seen_) {
      expect(!wanted.contains(position) || (retried_ && standing.failed), "a result has gone");
    }
    // Results that were on their way when a job was stopped are still recorded.
    if (page->done != view_.done || page->failed != view_.failed) return follow();
    check_ending(items() - wanted.count(), failed);
  });
}

void JobOwner::check_ending(std::uint64_t standing, std::uint64_t failed) {
  if (feeder_) feeder_->check_inputs_used();
  const std::uint64_t given = feeder_ ? feeder_->added() : items();
  expect(view_.items == given, "it has another count of items than it was given");
  expect(standing == view_.done + view_.failed, "its counts differ from its results");
  expect(failed == view_.failed, "its count of failures differs from its results");
  expect(view_.cpu_us <= runs_.starts(id_) * cpu_us_per_run, "its use was counted twice");
  expect(view_.cpu_us >= view_.done * cpu_us_per_run, "some of its use was not counted");
  switch (view_.state) {
    case JobState::done:
      expect(view_.done == given, "it is done, and some items are not");
      break;
    case JobState::failed:
      expect(failed > 0, "it has failed, and no item has");
      expect(standing == given || spec_.max_fails != 0, "it has ended with items left");
      break;
    case JobState::cancelled:
      expect(cancelled_, "it was cancelled, and nobody asked for that");
      break;
    default:
      expect(spec_.deadline_ms != 0, "it has ended at a deadline that it does not have");
  }
  concluded_ = true;
}

void JobOwner::change(const Payload& command, bool must_succeed) {
  ++outstanding_;
  ask(command, [this, must_succeed](const Payload& answer, bool) {
    const std::string why = answer.as<msg::Failure>().value_or(msg::Failure{}).message;
    const bool is_too_late = !must_succeed && why.find("ended") != std::string::npos;
    expect(answer.is<msg::JobChanged>() || is_too_late, "a change was refused: " + why);
    --outstanding_;
  });
}

void JobOwner::cancel(const RangeSet& items) {
  if (id_ == JobId::none) return;
  cancelled_ = true;
  change(msg::CancelJob{.job = id_, .positions = items.ranges()});
}

void JobOwner::retry(const RangeSet& items) {
  if (id_ == JobId::none) return;
  retried_ = true;
  runs_.note_retry(id_);
  change(msg::RetryJob{.job = id_, .positions = items.ranges()});
}

void JobOwner::hold(bool release) {
  if (id_ != JobId::none) change(msg::HoldJob{.job = id_, .release = release}, false);
}

void JobOwner::modify(msg::JobField field, const msg::JobSpec& values) {
  if (id_ != JobId::none)
    change(msg::ModifyJob{.job = id_, .sets = {field}, .values = {values}}, false);
}

void JobOwner::conclude() {
  concluding_ = true;
}

}  // namespace mesh::sim
