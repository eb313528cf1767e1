// Picks jobs of every shape, and things to do to them.
#include "scenarios/jobs_workload.hpp"

#include <algorithm>
#include <array>

#include "base/sha256.hpp"
#include "scenarios/upload.hpp"

namespace mesh::sim {
namespace {

/// The content of each of a job's variants.
std::string program_of(const msg::JobSpec& spec) {
  return "the program of " + spec.name;
}

void open_if_possible(msg::JobSpec& spec) {
  const auto is_native = [](const msg::Variant& one) { return one.form == msg::Form::native; };
  if (!std::all_of(spec.programs.begin(), spec.programs.end(), is_native)) return;
  spec.open = true;
  spec.item_list.clear();
  spec.send_each.clear();
}

}  // namespace

void JobsWorkload::start(Duration span) {
  Random& random = world_.random();
  const bool has_cards = !world_.hosts().begin()->second.record.host.front().gpus.empty();
  for (std::uint64_t count = 1 + random.below(6); count > 0; --count) {
    msg::JobSpec spec = random_spec();
    // A member that is not root serves only its own user's inputs.
    if (random.one_in(4) && !lab_.is_open()) {
      spec.origin = world_.any_host().id();
      spec.send_each = {"{}"};
    }
    if (has_cards && spec.send_each.empty() && !random.one_in(4)) ask_for_cards(spec);
    if (lab_.is_open()) lab_.dress(spec);
    if (has_open_jobs_ && !random.one_in(3)) open_if_possible(spec);
    const std::string program = spec.programs.empty() ? "" : program_of(spec);
    JobOwner& owner = owners_.emplace_back(world_, runs_, spec);
    if (!spec.send_each.empty()) origins_.emplace_back(&owner, spec.origin);
    world_.timeline().after(random.between(0s, span * 3 / 4), [this, &owner, program] {
      if (program.empty()) return owner.submit();
      upload(world_, program, [&owner] { owner.submit(); });
    });
  }
  for (std::uint64_t count = has_cards ? random.below(4) : 0; count > 0; --count) {
    world_.timeline().after(random.between(0s, span), [this] { trouble_a_card(); });
  }
  for (std::uint64_t count = random.one_in(2) ? 0 : random.below(10); count > 0; --count) {
    world_.timeline().after(random.between(0s, span), [this] { meddle(); });
  }
}

void JobsWorkload::start_in_lab(Duration span, bool beside_services) {
  lifts_limits_ = beside_services;
  lab_.open([this, span] {
    Random& random = world_.random();
    quiet_from_ = world_.now() + span + 1ms;
    start(span);
    if (random.one_in(2)) start(span);
    if (!random.one_in(3)) {
      msg::JobSpec spec = random_spec();
      lab_.make_hog(spec);
      hog_ = &owners_.emplace_back(world_, runs_, spec);
      hog_->submit();
    }
    if (random.one_in(3)) return;
    for (std::uint64_t count = random.below(12); count > 0; --count) {
      world_.timeline().after(random.between(0s, span), [this] {
        JobOwner& owner = any_owner();
        if (&owner == hog_ || world_.random().one_in(3)) return lab_.change_policy();
        lab_.meddle(owner);
      });
    }
  });
}

void JobsWorkload::once_ready(const std::function<void()>& act) {
  if (!lab_.is_open() || quiet_from_ != Instant::min()) return act();
  world_.timeline().after(200ms, [this, act] { once_ready(act); });
}

msg::JobSpec JobsWorkload::random_spec() {
  Random& random = world_.random();
  const auto sometimes = [&](std::uint64_t one_in, std::uint64_t low, std::uint64_t high) {
    return random.one_in(one_in) ? low + random.below(high - low + 1) : 0;
  };
  // From a few long items to many short ones, for up to half a minute of one slot.
  const std::uint64_t count = 1 + random.below(std::uint64_t{4} << random.below(8));
  const Items items{.seed = random.next(),
                    .length_us = 100 + random.below(30'000'000 / (count + 4)),
                    .long_one_in = count < 50 ? 0 : sometimes(3, 20, 100),
                    .failing_one_in = sometimes(3, 2, 50),
                    .hanging_one_in = sometimes(8, 50, 200),
                    .large_output_one_in = sometimes(4, 5, 50)};
  const std::string name = fmt::format("job-{}", owners_.size());
  return {.name = name,
          .priority = static_cast<std::int32_t>(sometimes(3, 1, 2)),
          .segments = {{1, 1, count}},
          .item_list = random.one_in(3) ? "the items of " + name : "",
          .command = {"simulated"},
          .setup = items.to_setup(),
          .keep = static_cast<msg::Keep>(sometimes(3, 1, 2)),
          .attempts = static_cast<std::uint32_t>(1 + sometimes(2, 1, 2)),
          .crash_limit = static_cast<std::uint32_t>(5 - sometimes(4, 1, 4)),
          .item_timeout_ms = 3000,
          .deadline_ms = sometimes(12, 500, 20'000),
          .max_fails = sometimes(10, 1, 5),
          .max_running = sometimes(5, 1, 4),
          .grace_ms = 1 + sometimes(2, 100, 2000),
          // The founder has room for the widest.
          .cpus = static_cast<std::uint32_t>(1 + sometimes(5, 1, 1))};
}

void JobsWorkload::ask_for_cards(msg::JobSpec& spec) {
  Random& random = world_.random();
  const auto add = [&](const char* name, msg::Form form) {
    spec.command.clear();
    spec.item_list.clear();
    spec.programs.push_back({.name = name,
                             .hash = sha256(as_bytes(program_of(spec))),
                             .arch = form == msg::Form::native ? "sim" : "",
                             .form = form});
  };
  if (random.one_in(2)) {
    add("a.fatbin", msg::Form::fatbin);
    if (random.one_in(2)) add("a.ptx", msg::Form::ptx);
    if (!random.one_in(4)) add("a.so", msg::Form::native);
    return;
  }
  constexpr std::array<std::uint32_t, 5> needs{0, 250, 600, 1000, 2000};
  spec.gpu_millis = needs.at(random.below(needs.size()));
  if (spec.gpu_millis == 0) spec.gpu_mem_bytes = (1 + random.below(8)) << 30U;
  if (random.one_in(3)) add("a.so", msg::Form::native);
}

void JobsWorkload::trouble_a_card() {
  Random& random = world_.random();
  Host& host = world_.any_host();
  const std::size_t cards = host.record.host.front().gpus.size();
  if (cards == 0) return;
  if (random.one_in(2)) {
    host.dooms_a_card = true;
    return;
  }
  const auto device = static_cast<std::uint32_t>(random.below(cards));
  host.foreign_cards.insert(device);
  world_.timeline().after(random.between(1s, 15s),
                          [&host, device] { host.foreign_cards.erase(device); });
}

JobOwner& JobsWorkload::any_owner() {
  const std::uint64_t place = world_.random().below(owners_.size());
  return *std::next(owners_.begin(), static_cast<std::ptrdiff_t>(place));
}

void JobsWorkload::meddle() {
  Random& random = world_.random();
  JobOwner& owner = any_owner();
  if (&owner == hog_) return;
  RangeSet items;
  if (random.one_in(2)) {
    const std::uint64_t first = random.below(owner.items());
    items.insert({first, first + 1 + random.below(owner.items() - first)});
  }
  switch (random.below(5)) {
    case 0:
      return owner.cancel(items);
    case 1:
    case 2:
      return owner.retry(items);
    default:
      return set_mode(world_.any_host(), static_cast<msg::Mode>(random.below(3)), random.one_in(2));
  }
}

void JobsWorkload::set_mode(const Host& host, msg::Mode mode, bool evict) {
  if (mode == msg::Mode::draining && evict) runs_.note_eviction(host.id());
  ++modes_unanswered_;
  world_.ask(msg::SetMode{.name = host.record.name,
                          .mode = mode,
                          .evict = evict,
                          .evict_after_ms = world_.random().below(1000)},
             [this](const Payload&, bool) { --modes_unanswered_; });
}

void JobsWorkload::conclude() {
  // The lab's jobs come only once its policy stands, and are then spread over a while.
  if (world_.now() < quiet_from_ || !lab_.is_quiet()) {
    world_.timeline().after(200ms, [this] { conclude(); });
    return;
  }
  if (lifts_limits_) lab_.lift_limits();
  for (JobOwner& owner : owners_) owner.conclude();
  await_owners();
}

void JobsWorkload::await_owners() {
  const auto is_out_of_the_way = [&](const JobOwner& one) {
    return &one == hog_ || one.concluded();
  };
  if (hog_ != nullptr && hog_->id() != JobId::none && also_() &&
      std::all_of(owners_.begin(), owners_.end(), is_out_of_the_way)) {
    std::exchange(hog_, nullptr)->cancel({});
  }
  if (modes_unanswered_ == 0 && !std::exchange(reopened_, true)) {
    for (const auto& [id, host] : world_.hosts()) {
      if (!host.expelled) set_mode(host, msg::Mode::open, false);
    }
  }
  // One whose inputs have left the fleet for good would wait for ever.
  std::erase_if(origins_, [&](const auto& one) {
    const auto& [owner, origin] = one;
    if (owner->id() == JobId::none || !world_.hosts().at(origin).expelled) return false;
    owner->cancel({});
    return true;
  });
  const auto is_concluded = [](const JobOwner& owner) { return owner.concluded(); };
  if (!std::all_of(owners_.begin(), owners_.end(), is_concluded) || modes_unanswered_ > 0 ||
      !also_()) {
    world_.timeline().after(200ms, [this] { await_owners(); });
    return;
  }
  world_.ask(msg::JobsQuery{}, [this](const Payload& answer, bool stale) {
    if (stale) return await_owners();
    if (answer.as<msg::JobViews>().value().jobs.size() != owners_.size() + other_jobs_) {
      world_.fail("the fleet has another number of jobs than were submitted");
    }
    counted_ = true;
  });
}

std::string JobsWorkload::unfinished() const {
  std::string text;
  for (const JobOwner& owner : owners_) {
    if (owner.concluded()) continue;
    const msg::JobView& view = owner.view();
    text += fmt::format("; job {} is {}, with {} of {} settled and {} leased ({})", raw(owner.id()),
                        wire::EnumNameJobState(view.state), view.done + view.failed, owner.items(),
                        view.leased, view.waiting);
  }
  return text;
}

}  // namespace mesh::sim
