// Takes the lanes in turn, and shrinks them when memory is short.
#include "gpu/launcher.hpp"

#include <algorithm>

namespace mesh::gpu {
namespace {

Trouble no_room_for_one(const Trouble& trouble) {
  return {Cause::no_room, "there is no memory for even one item: " + trouble.why +
                              "; nvidia-smi shows what holds the card's"};
}

void cut(std::vector<msg::Segment>& numbers, std::uint64_t most) {
  std::uint64_t count = 0;
  for (msg::Segment& segment : numbers) {
    segment = {segment.first(), segment.step(), std::min(segment.count(), most - count)};
    count += segment.count();
  }
  std::erase_if(numbers, [](const msg::Segment& segment) { return segment.count() == 0; });
}

}  // namespace

Checked<Launcher> Launcher::create(const Card& card, const LaneRules& rules,
                                   const LauncherSettings& settings) {
  const auto free = card.free_bytes();
  if (!free) return free.error();
  const JobKernel& kernel = *rules.kernel;
  const std::uint64_t lane_bytes = *free / settings.memory_parts / settings.lanes;
  std::uint64_t items =
      std::min({settings.max_items, kernel.most_items(), lane_bytes / kernel.bytes_per_item()});
  if (rules.keep == msg::Keep::collect) items = std::min(items, settings.max_collected);
  if (kernel.payload_bytes() > 0) {
    items = std::min(
        {items, settings.max_payloads, settings.max_payload_bytes / kernel.payload_bytes()});
  }
  Launcher launcher;
  launcher.rules_ = rules;
  launcher.lane_count_ = settings.lanes;
  launcher.capacity_ = std::max<std::uint64_t>(items, 1);
  if (const auto made = launcher.make_lanes(); !made) return made.error();
  return launcher;
}

Checked<> Launcher::make_lanes() {
  lanes_.clear();
  next_lane_ = 0;
  short_of_memory_ = false;
  while (lanes_.size() < lane_count_) {
    auto lane = Lane::create(rules_, capacity_);
    if (lane) {
      lanes_.push_back(std::move(*lane));
    } else if (lane.error().cause != Cause::no_room) {
      return lane.error();
    } else if (capacity_ > 1) {
      lanes_.clear();
      capacity_ /= 2;
    } else {
      // Fewer lanes are slower, and better than none.
      return lanes_.empty() ? no_room_for_one(lane.error()) : Checked<>{};
    }
  }
  return {};
}

Checked<> Launcher::start(std::vector<msg::Segment> numbers) {
  if (short_of_memory_) {
    if (auto made = make_lanes(); !made) return made;
  }
  cut(numbers, capacity_);
  Lane& lane = lanes_[next_lane_++ % lanes_.size()];
  Checked<> queued = lane.start(numbers);
  if (queued) started_.push_back(&lane);
  if (queued || queued.error().cause != Cause::no_room) return queued;
  if (capacity_ == 1) return no_room_for_one(queued.error());
  // The lanes hold memory for the capacity, however few items this launch had.
  capacity_ /= 2;
  short_of_memory_ = true;
  started_.push_back(nullptr);
  return lane.abandon();
}

Checked<bool> Launcher::done() const {
  return started_.front() == nullptr ? Checked<bool>{true} : started_.front()->done();
}

Checked<Yield> Launcher::finish() {
  Lane* lane = started_.front();
  started_.pop_front();
  Checked<Yield> yield = lane == nullptr ? Yield{.most = capacity_} : lane->finish();
  if (yield) yield->most = std::min(yield->most, capacity_);
  return yield;
}

}  // namespace mesh::gpu
