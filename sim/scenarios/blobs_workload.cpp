// Picks the jobs and the damage, and sees that all comes right.
#include "scenarios/blobs_workload.hpp"

#include <algorithm>

namespace mesh::sim {
namespace {

/// Longer than the curator's longest pause and its wait for a lost holder, with time to run again.
constexpr Duration time_to_repair = 40min;
constexpr Duration time_to_collect = 5min;
/// Longer than the curator waits for a blob's last holder.
constexpr Duration long_absence = 6min;

constexpr std::uint64_t small_payload_bytes = 100;
constexpr std::uint64_t large_payload_bytes = 300'000;

template <class Container>
auto& any_of(Container& container, Random& random) {
  return *std::next(container.begin(), static_cast<std::ptrdiff_t>(random.below(container.size())));
}

}  // namespace

void BlobsWorkload::furnish() {
  Random& random = world_.random();
  large_ = random.one_in(3);
  world_.blob_limits.grace = random.between(5s, 20s);
  if (random.one_in(3)) {
    world_.blob_limits.quota_bytes = large_ ? (3 + random.below(6)) * large_payload_bytes
                                            : (10 + random.below(100)) * small_payload_bytes;
  }
}

void BlobsWorkload::start(Duration span) {
  Random& random = world_.random();
  for (std::uint64_t jobs = 1 + random.below(4); jobs > 0; --jobs) {
    const std::uint64_t count = 1 + random.below(large_ ? 6 : std::uint64_t{4} << random.below(6));
    Items items{.seed = random.next(),
                .length_us = 100 + random.below(20'000'000 / (count + 4)) / (1 + random.below(20)),
                .payload_bytes = large_ ? large_payload_bytes : small_payload_bytes};
    // Jobs that return the same bytes name the same blobs.
    if (!owners_.empty() && random.one_in(3)) items = owners_.back().items();
    PayloadOwner& owner = owners_.emplace_back(world_, payloads_, items, count, random.one_in(3));
    world_.timeline().after(random.between(0s, span * 3 / 4), [&owner] { owner.submit(); });
  }
  for (std::uint64_t count = random.one_in(3) ? 0 : random.below(12); count > 0; --count) {
    world_.timeline().after(random.between(0s, span), [this] { strike(); });
  }
}

void BlobsWorkload::strike() {
  Random& random = world_.random();
  const Host& host = world_.any_host();
  for (auto& [name, bytes] : host.blobs->drafts) {
    // Only what a member that is down has left: a running one has hashed its drafts already.
    if (!host.has_process() && !bytes.empty()) bytes.front() = Payloads::decay_mark;
  }
  auto& files = host.blobs->blobs;
  if (files.empty()) return;
  const std::string hash = any_of(files, random).first;
  switch (random.below(5)) {
    case 0:
      while (!files.empty()) payloads_.erase_copy(host, std::string{files.begin()->first});
      return;
    case 1:
      for (const auto& [id, each] : world_.hosts()) payloads_.erase_copy(each, hash);
      return;
    case 2:
      return payloads_.erase_copy(host, hash);
    default:
      return payloads_.decay_copy(host, hash);
  }
}

void BlobsWorkload::pass(Duration length) {
  world_.run_until([] { return false; }, length);
}

void BlobsWorkload::await(const std::function<std::string()>& obstacle, Duration limit) {
  const Instant end = world_.now() + limit;
  while (!world_.failure() && !obstacle().empty()) {
    if (world_.now() >= end) return world_.fail("after the faults have healed, " + obstacle());
    pass(1s);
  }
}

void BlobsWorkload::lift_quotas() {
  if (!std::exchange(world_.blob_limits.quota_bytes, std::nullopt)) return;
  for (auto& [id, host] : world_.hosts()) {
    host.blobs->limits = world_.blob_limits;
    World::stop(host);
    world_.restart(host);
    pass(3s);
  }
}

/// It has the last copies of some blobs, so their items run again; and then it returns.
void BlobsWorkload::lose_a_member_for_long() {
  Host& host = world_.any_host();
  if (consensus_.seats().voters.size() < 3 || host.removed || !host.has_process()) return;
  world_.crash(host, Power::off);
  for (const auto& [hash, bytes] : host.blobs->blobs) {
    if (world_.random().one_in(2)) continue;
    for (const auto& [id, other] : world_.hosts()) {
      if (id != host.id()) payloads_.erase_copy(other, hash);
    }
  }
  pass(long_absence);
  world_.start(host);
}

std::string BlobsWorkload::shortfall() const {
  const auto& hosts = world_.hosts();
  // A --worker member is given no copies.
  const auto takers = std::count_if(hosts.begin(), hosts.end(), [](auto& one) {
    return !one.second.expelled && !one.second.record.worker;
  });
  for (const PayloadOwner& owner : owners_) {
    std::string text = owner.shortfall(takers > 1 ? 2 : 1);
    if (!text.empty()) return text;
  }
  return {};
}

std::string BlobsWorkload::leftover() const {
  for (const auto& [id, host] : world_.hosts()) {
    if (host.expelled || host.blobs->blobs.empty()) continue;
    return fmt::format("member {} keeps blob {}, though every job is forgotten", raw(id),
                       host.blobs->blobs.begin()->first);
  }
  return {};
}

void BlobsWorkload::conclude() {
  if (owners_.empty()) return;
  pass(world_.random().between(0s, 2 * world_.blob_limits.grace));
  lift_quotas();
  if (world_.random().one_in(8)) lose_a_member_for_long();
  const auto any_decayed = [this]() -> std::string {
    for (const auto& [id, host] : world_.hosts()) {
      for (const auto& [hash, bytes] : host.blobs->blobs) {
        if (host.expelled || Payloads::has_sound_copy(host, hash)) continue;
        return fmt::format("member {} keeps a decayed copy of blob {}", raw(id), hash);
      }
    }
    return {};
  };
  await(any_decayed, time_to_repair);
  await([this] { return shortfall(); }, time_to_repair);
  for (PayloadOwner& owner : owners_) owner.read_all();
  for (PayloadOwner& owner : owners_) {
    await([&] { return owner.reading() ? "a read is never answered" : ""; }, time_to_collect);
  }
  for (PayloadOwner& owner : owners_) owner.forget();
  await([this] { return shortfall(); }, time_to_repair);
  await([this] { return leftover(); }, time_to_collect);
}

}  // namespace mesh::sim
