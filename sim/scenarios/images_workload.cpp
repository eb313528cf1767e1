// Each item has a pixel of its own, so one that is added twice or never changes the sum.
#include "scenarios/images_workload.hpp"

#include <algorithm>

#include "base/sha256.hpp"
#include "easel/memory_easel.hpp"
#include "images/canvas.hpp"
#include "schema/blob_book.hpp"
#include "schema/consensus.hpp"

namespace mesh::sim {
namespace {

/// Longer than the curator's longest pause and its wait for a lost holder, with time to run again.
constexpr Duration time_to_finish = 40min;

Bytes sum_of(const Items& items, const RangeSet& positions) {
  Canvas canvas;
  for (const Range range : positions) {
    for (std::uint64_t position = range.first(); position < range.end(); ++position) {
      BlobWindow tile(to_bytes(as_bytes(items.payload(position))));
      invariant(static_cast<bool>(canvas.add(position, tile, 0, items.payload_bytes)),
                "a simulated tile can be added");
    }
  }
  return stored_form(canvas);
}

}  // namespace

void ImagesWorkload::start(Duration span) {
  world_.watch(*this);
  Random& random = world_.random();
  for (std::uint64_t number = 1 + random.below(6); number > 0; --number) {
    const std::uint64_t count = 1 + random.below(std::uint64_t{4} << random.below(7));
    const Items items{.seed = random.next(),
                      .length_us = 100 + random.below(to_ms(span) * 3000 / (count + 4)),
                      .failing_one_in = random.one_in(3) ? 2 + random.below(20) : 0,
                      .payload_bytes = Items::tile_bytes,
                      .tiles = true};
    const msg::JobSpec spec{.segments = {{1, 1, count}},
                            .command = {"simulated"},
                            .setup = items.to_setup(),
                            .keep = random.one_in(3) ? msg::Keep::collect : msg::Keep::count,
                            .crash_limit = 100,
                            .origin = world_.any_host().id(),
                            .image = fmt::format("/{}.png", number)};
    Rendering& job = jobs_.emplace_back(Rendering{items, spec});
    world_.timeline().after(random.between(0s, span / 2), [this, &job] { submit(job); });
  }
  for (std::uint64_t count = random.below(10); count > 0; --count) {
    world_.timeline().after(random.between(0s, span), [this] { meddle(); });
  }
}

void ImagesWorkload::submit(Rendering& job) {
  world_.ask(msg::SubmitJob{.spec = encode(job.spec).copy()},
             [this, &job](const Payload& answer, bool /*stale*/) {
               const auto submitted = answer.as<msg::Submitted>();
               if (!submitted) return world_.fail("a job with an image was refused");
               job.id = submitted->job;
             });
}

void ImagesWorkload::meddle() {
  Random& random = world_.random();
  const auto any_of = [&](auto& all) {
    return std::next(all.begin(), static_cast<std::ptrdiff_t>(random.below(all.size())));
  };
  const JobId job = any_of(jobs_)->id;
  const auto& files = world_.any_host().blobs->blobs;
  if (!files.empty() && random.one_in(2)) {
    const std::string hash =
        !sums_.empty() && random.one_in(2) ? any_of(sums_)->first : any_of(files)->first;
    for (const auto& [id, host] : world_.hosts()) payloads_.erase_copy(host, hash);
  } else if (job != JobId::none && random.one_in(2)) {
    world_.ask(msg::ModifyJob{.job = job, .sets_exposure = true, .exposure = 1},
               [](const Payload& /*answer*/, bool /*stale*/) {});
  } else if (job != JobId::none) {
    runs_.note_retry(job);
    world_.ask(msg::RetryJob{.job = job}, [](const Payload& /*answer*/, bool /*stale*/) {});
  }
}

void ImagesWorkload::on_step(const Step& step) {
  if (step.self.role == Role::assembler) {
    step.each_sent<msg::Ask>([&](const Address& /*desk*/, const msg::Ask& ask) {
      const auto fold = Payload{ask.kind, ask.body}.as<msg::FoldImage>();
      if (fold) sums_.emplace(fold->sum.at(0).hash, *fold);
    });
    const auto answer = step.mail.payload.as<msg::Answer>();
    if (!answer) return;
    if (const auto image = Payload{answer->kind, answer->body}.as<msg::JobImage>())
      check_sum(*image);
  } else if (step.self.role == Role::curator) {
    step.each_sent<msg::Propose>([&](const Address& /*replica*/, const msg::Propose& proposal) {
      const auto lost = Payload{proposal.kind, proposal.body}.as<msg::LoseBlob>();
      if (lost) excuse_items_of(lost->hash);
    });
  }
}

/// Only a sum that the book has taken must be right: one that has lost a race may lack items.
void ImagesWorkload::check_sum(const msg::JobImage& image) {
  const msg::ImageSum& sum = image.sum.at(0);
  if (sum.hash.empty()) return;
  const msg::JobSpec spec = decode<msg::JobSpec>(image.spec).value();
  if (sum.hash != sha256(sum_of(Items::from_setup(spec.setup), RangeSet{sum.folded}))) {
    world_.fail(fmt::format("a checkpoint of {} does not have each of its items once", spec.image));
  }
}

void ImagesWorkload::excuse_items_of(const std::string& sum) {
  for (auto [one, end] = sums_.equal_range(sum); one != end; ++one) {
    for (const Range range : one->second.sum.at(0).folded) {
      for (std::uint64_t position = range.first(); position < range.end(); ++position) {
        runs_.note_lost_payload(one->second.job, position);
      }
    }
  }
}

/// Nothing if it is stale, or the run has failed.
std::optional<Payload> ImagesWorkload::answer_to(const Payload& request) {
  const auto got = std::make_shared<std::optional<std::pair<Payload, bool>>>();
  world_.ask(request, [got](const Payload& answer, bool stale) { got->emplace(answer, stale); });
  if (!world_.run_until([&] { return got->has_value(); }, time_to_finish)) return std::nullopt;
  return (*got)->second ? std::nullopt : std::optional{(*got)->first};
}

std::string ImagesWorkload::obstacle(const Rendering& job) {
  if (job.id == JobId::none) return "is not submitted";
  const auto answer = answer_to(msg::JobsQuery{.job = job.id});
  if (!answer) return "cannot be read";
  const msg::JobView view = answer->as<msg::JobViews>().value().jobs.at(0);
  if (view.state == msg::JobState::failed) {
    runs_.note_retry(job.id);
    answer_to(msg::RetryJob{.job = job.id});
  }
  if (view.state != msg::JobState::done) return "is not done: " + view.waiting;
  if (view.unfetched > 0) return "is not folded: " + view.picture_trouble;
  if (world_.hosts().at(job.spec.origin).removed) return {};
  if (view.picture_due || !view.picture_trouble.empty()) {
    return "is not painted: " + view.picture_trouble;
  }
  if (world_.pictures[job.spec.image] != sum_of(job.items, {Range{0, job.count()}})) {
    world_.fail(fmt::format("the picture of job {} does not have each item once", raw(job.id)));
  }
  return {};
}

void ImagesWorkload::conclude() {
  const Instant end = world_.now() + time_to_finish;
  for (const Rendering& job : jobs_) {
    for (std::string why; !world_.failure() && !(why = obstacle(job)).empty();) {
      if (world_.now() >= end) {
        world_.fail(fmt::format("after the faults have healed, job {} {}", raw(job.id), why));
      }
      world_.run_until([] { return false; }, 1s);
    }
  }
  for (const Rendering& job : jobs_) answer_to(msg::ForgetJob{.job = job.id});
}

}  // namespace mesh::sim
