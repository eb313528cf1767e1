// One gang's life as its owner sees it.
#include "scenarios/gang_owner.hpp"

#include "base/sha256.hpp"
#include "jobs/runs.hpp"
#include "scenarios/job_owner.hpp"
#include "scenarios/upload.hpp"
#include "schema/gang_streams.hpp"

namespace mesh::sim {
namespace {

using msg::JobState;

constexpr Duration gang_look_again = 400ms;

}  // namespace

GangOwner::GangOwner(World& world, GangLives& lives, msg::JobSpec spec)
    : world_(world), lives_(lives), spec_(std::move(spec)) {
  spec_.segments = {{0, 1, spec_.ranks}};
}

void GangOwner::expect(bool holds, std::string_view what) {
  if (!holds) world_.fail(fmt::format("gang {}: {}", raw(id_), what));
}

void GangOwner::submit() {
  if (!spec_.command.empty()) return send_submit();
  const std::string program = "the program of " + spec_.name;
  spec_.programs = {{.name = "a.so", .hash = sha256(as_bytes(program)), .arch = "sim"}};
  upload(world_, program, [this] { send_submit(); });
}

void GangOwner::send_submit() {
  ask_trusted(world_, msg::SubmitJob{.spec = encode(spec_).copy()},
              [this](const Payload& answer, bool) {
                if (const auto refusal = answer.as<msg::Failure>()) {
                  return expect(false, "the submit was refused: " + refusal->message);
                }
                id_ = answer.as<msg::Submitted>().value().job;
                follow();
              });
}

void GangOwner::change(const Payload& command) {
  if (id_ == JobId::none) return;
  ++outstanding_;
  ask_trusted(world_, command, [this](const Payload& answer, bool) {
    expect(answer.is<msg::JobChanged>(), "a change was refused");
    --outstanding_;
  });
}

void GangOwner::cancel() {
  cancelled_ = true;
  change(msg::CancelJob{.job = id_});
}

void GangOwner::retry() {
  change(msg::RetryJob{.job = id_});
}

void GangOwner::follow() {
  const bool may_conclude = concluding_ && outstanding_ == 0;
  ask_trusted(world_, msg::JobsQuery{.job = id_}, [=, this](const Payload& answer, bool stale) {
    if (!stale) {
      view_ = answer.as<msg::JobViews>().value().jobs.at(0);
      expect(view_.state != JobState::pending || !view_.waiting.empty(),
             "it waits, and no reason is given");
      expect(view_.done == 0 || view_.done == spec_.ranks, "only some of its ranks are done");
      if (may_conclude && view_.state == JobState::cancelled) {
        expect(cancelled_, "it was cancelled, and nobody asked for that");
        concluded_ = true;
        return;
      }
      if (may_conclude && view_.state > JobState::running) return read_results();
    }
    world_.timeline().after(gang_look_again, [this] { follow(); });
  });
}

void GangOwner::read_results() {
  const msg::ResultsQuery query{.job = id_, .wanted = {{0, spec_.ranks}}};
  ask_trusted(world_, query, [this](const Payload& answer, bool stale) {
    if (stale) return read_results();
    const auto page = answer.as<msg::Results>().value();
    expect(page.runs.size() == spec_.ranks, "it has ended, and some rank has no result");
    for (const msg::Run& run : page.runs) {
      const bool failed = !failures_in(run).empty();
      expect(failed == (view_.state == JobState::failed), "a rank's result is not its gang's");
      if (failed) check_failure(run.notes.front().why);
      last_lives_.push_back(static_cast<std::uint64_t>(value_at(run, run.range.first())));
    }
    concluded_ = view_.state == JobState::failed;
    if (concluded_ || world_.failure()) return;
    lives_.check_ending(id_, last_lives_);
    read_output(0);
  });
}

void GangOwner::check_failure(const std::string& why) {
  const bool is_meant = why == "it was meant to" &&
                        GangConduct::from_setup(spec_.setup).failing_attempts >= spec_.attempts;
  const bool has_crashed =
      why.find("--crash-limit") != std::string::npos &&
      lives_.record(id_).ranks.at(lives_.record(id_).failed_rank).starts >= spec_.crash_limit;
  expect(is_meant || has_crashed || why.starts_with("its gang ended"), "it has failed: " + why);
}

void GangOwner::read_output(std::uint64_t from) {
  const msg::GangOutputQuery query{.job = id_, .from = from, .wait_ms = 200};
  ask_trusted(world_, query, [this, from](const Payload& answer, bool stale) {
    if (stale) return read_output(from);
    const auto page = answer.as<msg::GangOutput>().value();
    for (const msg::OutputRow& row : page.rows) {
      for (const msg::OutputPiece& piece : row.pieces) {
        output_[{piece.launch, piece.rank}] += as_text(piece.bytes);
      }
    }
    if (!page.over) return read_output(page.next);
    check_output();
  });
}

/// After a new launch, what a program printed before its checkpoint belongs to an earlier one.
void GangOwner::check_output() {
  for (std::uint32_t rank = 0; rank < spec_.ranks; ++rank) {
    const RankPast& past = lives_.life(id_, last_lives_.at(rank));
    const std::string& kept = output_[{past.begin.launch, rank}];
    const bool may_lack_start = !spec_.programs.empty() && past.begin.launch > 1;
    expect(may_lack_start ? past.printed.ends_with(kept) : past.printed == kept,
           fmt::format("rank {} has printed\n{}and its log holds\n{}", rank, past.printed, kept));
  }
  concluded_ = true;
}

}  // namespace mesh::sim
