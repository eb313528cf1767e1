// Adds from several clients at once, so that adds, repeats and the close race with each other.
#include "scenarios/job_feeder.hpp"

#include <algorithm>

#include "base/ranges.hpp"
#include "base/sha256.hpp"
#include "exec/input_part.hpp"
#include "scenarios/upload.hpp"
#include "schema/blobs.hpp"

namespace mesh::sim {

JobFeeder::JobFeeder(World& world, JobId job, std::uint64_t most, Owner owner)
    : world_(world),
      job_(job),
      most_(most),
      owner_(std::move(owner)),
      pause_(world.random().one_in(2) ? 200ms : 4s) {
  Random& random = world_.random();
  for (std::uint64_t clients = 1 + random.below(3); clients > 0; --clients) add_later();
  if (random.one_in(3)) world_.timeline().after(random.between(0s, 15s), [this] { close(); });
}

void JobFeeder::expect(bool holds, std::string_view what) {
  if (!holds) world_.fail(fmt::format("open job {}: {}", raw(job_), what));
}

void JobFeeder::add_later() {
  world_.timeline().after(world_.random().between(0s, pause_), [this] { add(); });
}

void JobFeeder::add() {
  if (concluding_ || offered_ == most_) return;
  Random& random = world_.random();
  const std::uint64_t count =
      std::min(most_ - offered_, random.one_in(3) ? 1 : 1 + random.below(1 + most_ / 4));
  std::vector<std::string> inputs;
  while (inputs.size() < count) inputs.push_back(fmt::format("input {}", ++offered_));
  const std::vector<std::string_view> views(inputs.begin(), inputs.end());
  Bytes part = *encode_part(fmt::format("of job {}", raw(job_)), views);
  msg::AddItems add{.job = job_, .count = count, .close = offered_ == most_ && random.one_in(2)};
  ++outstanding_;
  if (!random.one_in(5)) {
    add.part = std::move(part);
    return send(add);
  }
  add.blob = sha256(part);
  upload(world_, std::string{as_text(part)}, [this, add] { send(add); });
  blobs_[add.blob] = std::move(part);
}

void JobFeeder::close() {
  if (concluding_) return;
  ++outstanding_;
  send({.job = job_, .close = true});
}

void JobFeeder::send(const msg::AddItems& add) {
  close_sent_ = close_sent_ || add.close;
  owner_.ask(add, [this, add, was_closed = closed_at_.has_value()](const Payload& answer, bool) {
    --outstanding_;
    expect(!was_closed || add.count == 0 || answer.is<msg::Failure>(),
           "it took items after it was closed");
    take_answer(add, answer);
    if (add.count > 0) add_later();
    finish();
  });
}

void JobFeeder::take_answer(const msg::AddItems& add, const Payload& answer) {
  const auto added = answer.as<msg::ItemsAdded>();
  if (!added) {
    const std::string why = answer.as<msg::Failure>().value_or(msg::Failure{}).message;
    const auto says = [&](std::string_view words) { return why.find(words) != std::string::npos; };
    const bool has_cause =
        (close_sent_ && says("is closed")) || (owner_.may_be_stopped() && says("has ended"));
    return expect(add.count > 0 && has_cause, "an add was refused: " + why);
  }
  expect(added->count == add.count, "an add was taken in part");
  if (add.close) {
    const std::uint64_t count = added->first + added->count;
    expect(closed_at_.value_or(count) == count, "it has grown between two closes");
    closed_at_ = count;
  }
  if (add.count == 0) return;
  const msg::AddedPart part{
      .first = added->first, .count = add.count, .part = add.part, .blob = add.blob};
  expect(parts_.emplace(part.first, part).second, "two adds were given the same items");
  added_ += add.count;
  if (world_.random().one_in(2)) read(part.first + world_.random().below(part.count), false);
}

void JobFeeder::read(std::uint64_t position, bool goes_on) {
  ++outstanding_;
  const auto on_answer = [this, position, goes_on](const Payload& answer, bool stale) {
    --outstanding_;
    const auto inputs = answer.as<msg::Inputs>();
    if (!inputs && stale) {
      ++outstanding_;
      return world_.timeline().after(300ms, [this, position, goes_on] {
        --outstanding_;
        read(position, goes_on);
      });
    }
    if (!inputs || inputs->parts.empty()) return expect(false, "an acknowledged input is gone");
    std::uint64_t next = inputs->parts.front().first;
    expect(holds({next, next + inputs->parts.front().count}, position),
           "a page of inputs lacks the one that was asked for");
    for (const msg::AddedPart& part : inputs->parts) {
      const auto given = parts_.find(part.first);
      // Another client's add may be committed before that client has heard so.
      expect(given == parts_.end() ? !goes_on : given->second == part,
             "its stored inputs are not those that were given");
      expect(std::exchange(next, part.first + part.count) == part.first, "its inputs have a gap");
      if (goes_on && !part.blob.empty()) check_blob(part.blob);
    }
    if (goes_on && next < added_) return read(next, true);
    finish();
  };
  owner_.ask(msg::InputsQuery{.job = job_, .position = position}, on_answer);
}

void JobFeeder::check_blob(const std::string& hash) {
  ++outstanding_;
  owner_.ask(msg::BlobRead{.hash = hash, .length = blobs_[hash].size()},
             [this, hash](const Payload& answer, bool) {
               --outstanding_;
               const auto got = answer.as<msg::BlobBytes>();
               expect(got && got->bytes == blobs_[hash], "a blob of its inputs cannot be read");
               finish();
             });
}

void JobFeeder::conclude() {
  if (!std::exchange(concluding_, true)) finish();
}

/// One stage at a time, each once all before it has been answered.
void JobFeeder::finish() {
  if (!concluding_ || outstanding_ > 0) return;
  if (!closed_at_) {
    ++outstanding_;
    return send({.job = job_, .close = true});
  }
  expect(*closed_at_ == added_, "it has other items than those of the acknowledged adds");
  if (!std::exchange(read_back_, true) && added_ > 0) return read(0, true);
  concluded_ = true;
}

void JobFeeder::check_inputs_used() {
  for (const auto& [position, input] : world_.inputs_used[job_]) {
    if (position >= added_) return expect(false, "an item has run that nobody added");
    const msg::AddedPart& part = std::prev(parts_.upper_bound(position))->second;
    const auto given = PartView::open(part.blob.empty() ? part.part : blobs_.at(part.blob));
    expect(given->item(position - part.first) == input, "an item has run with another's input");
  }
}

void JobFeeder::check(const msg::JobView& view, std::uint64_t added_before) {
  expect(view.items >= added_before, "it lacks items whose add was acknowledged");
  expect(view.items <= offered_, "it has more items than were offered");
  expect(view.done + view.failed <= view.items, "it has results of items that it was not given");
  expect(view.open || close_sent_ || owner_.may_be_stopped(), "it takes no items, unclosed");
  expect(view.state != msg::JobState::done || close_sent_, "it is done, and was never closed");
}

}  // namespace mesh::sim
