// Queues a launch with its copies, and reads what they brought.
#include "gpu/lane.hpp"

#include <algorithm>
#include <cstring>

namespace mesh::gpu {
namespace {

using Pair = Gatherer::Pair;

/// Of a buffer on the card that the host has to search.
constexpr std::size_t piece_bytes = std::size_t{1} << 20U;

std::string reason_at(const mesh_gpu_reasons& reasons, std::size_t place) {
  const char* text = place < MESH_GPU_REASONS ? std::data(reasons.texts[place]) : "";
  if (*text == '\0') return "failed, and its reason was not kept";
  return {text, ::strnlen(text, MESH_GPU_REASON_BYTES)};
}

/// Calls `visit` with each element that is not zero, and its index, until that returns false.
template <class T, class Visit>
Checked<> search(const Stream& stream, const DeviceMemory& memory, std::uint64_t count,
                 Visit visit) {
  std::vector<T> piece;
  for (std::uint64_t start = 0; start < count; start += piece.size()) {
    piece.resize(std::min<std::uint64_t>(count - start, piece_bytes / sizeof(T)));
    auto* bytes = reinterpret_cast<std::uint8_t*>(piece.data());
    Checked<> read =
        stream.download({bytes, piece.size() * sizeof(T)}, memory.address() + start * sizeof(T));
    if (read) read = stream.wait();
    if (!read) return read;
    for (std::size_t index = 0; index < piece.size(); ++index) {
      if (piece[index] != 0 && !visit(start + index, piece[index])) return {};
    }
  }
  return {};
}

/// The size at which a launch like this one would fill half the room.
std::uint64_t half_filling(std::uint64_t items, std::size_t used, std::size_t room) {
  return used == 0 ? UINT64_MAX : std::max<std::uint64_t>(1, items * room / 2 / used);
}

}  // namespace

Checked<Lane> Lane::create(const LaneRules& rules, std::uint64_t capacity) {
  Lane lane;
  lane.rules_ = rules;
  std::size_t kept_bytes = 0;
  if (rules.keep == msg::Keep::collect) kept_bytes = capacity * sizeof(std::int64_t);
  if (rules.keep == msg::Keep::nonzero) {
    kept_bytes = std::min<std::uint64_t>(capacity, rules.max_nonzero) * sizeof(Pair);
  }
  Checked<> made = keep(lane.stream_, Stream::create());
  if (made) made = keep(lane.done_, Event::create());
  if (made) made = keep(lane.buffers_, rules.kernel->allocate(lane.stream_, capacity));
  if (made) made = keep(lane.report_, PinnedMemory::allocate(sizeof(Report)));
  if (made) made = keep(lane.kept_, PinnedMemory::allocate(kept_bytes));
  if (made) made = keep(lane.payloads_, PinnedMemory::allocate(lane.buffers_.payloads.size()));
  if (lane.gathers()) {
    if (made) made = keep(lane.urgent_, Stream::create(Stream::Priority::urgent));
    if (made) made = keep(lane.gathered_, Event::create());
    if (made) made = keep(lane.found_, DeviceMemory::allocate(sizeof(Report::found)));
    if (made) made = keep(lane.pairs_, DeviceMemory::allocate(kept_bytes));
  }
  if (!made) return made.error();
  return lane;
}

Checked<> Lane::start(std::span<const msg::Segment> numbers) {
  count_ = 0;
  for (const msg::Segment& segment : numbers) count_ += segment.count();
  Checked<> queued = stream_.zero(buffers_.values.address(), count_ * sizeof(std::int64_t));
  if (queued) queued = stream_.zero(found_.address(), found_.size());
  std::uint64_t index = 0;
  for (const msg::Segment& segment : numbers) {
    if (queued) queued = rules_.kernel->launch(stream_, segment, buffers_, index);
    index += segment.count();
  }
  if (queued && gathers()) queued = queue_gathering();
  if (queued) queued = queue_copies();
  return queued ? done_.record(stream_) : queued;
}

Checked<> Lane::queue_gathering() {
  Checked<> queued = done_.record(stream_);
  if (queued) queued = done_.hold_back(urgent_);
  if (queued) {
    queued = rules_.gatherer->gather(urgent_, buffers_.values.address(),
                                     static_cast<std::uint32_t>(count_), found_.address(), pairs_);
  }
  if (queued) queued = urgent_.download(bytes_of(report_.as<Report>()->found), found_.address());
  if (queued) queued = gathered_.record(urgent_);
  return queued ? gathered_.hold_back(stream_) : queued;
}

Checked<> Lane::queue_copies() {
  Checked<> queued =
      stream_.download(bytes_of(report_.as<Report>()->reasons), buffers_.reasons.address());
  if (queued && rules_.keep == msg::Keep::collect) {
    queued = stream_.download(kept_.bytes().first(count_ * sizeof(std::int64_t)),
                              buffers_.values.address());
  }
  if (!queued) return queued;
  return stream_.download(payloads_.bytes().first(count_ * rules_.kernel->payload_bytes()),
                          buffers_.payloads.address());
}

Checked<> Lane::abandon() const {
  const Checked<> quiet = stream_.wait();
  return quiet && gathers() ? urgent_.wait() : quiet;
}

Checked<Yield> Lane::finish() {
  Yield yield{.count = count_,
              .payloads = payloads_.bytes(),
              .payload_bytes = rules_.kernel->payload_bytes(),
              .most = UINT64_MAX};
  if (rules_.keep == msg::Keep::collect) yield.values = {kept_.as<std::int64_t>(), count_};
  Checked<> taken = done_.wait();
  if (taken && report_.as<Report>()->reasons.addresses[0] != 0) taken = take_failed(yield);
  if (taken && rules_.keep == msg::Keep::nonzero) taken = take_nonzero(yield);
  if (!taken) return taken.error();
  return yield;
}

Checked<> Lane::take_failed(Yield& yield) {
  const mesh_gpu_reasons& reasons = report_.as<Report>()->reasons;
  Checked<> taken = search<std::uint8_t>(
      stream_, buffers_.failed, count_, [&](std::uint64_t index, std::uint8_t mark) {
        if (yield.failed.size() == rules_.max_failed) yield.count = index;
        if (index < yield.count) yield.failed.push_back({index, reason_at(reasons, mark - 1U)});
        return index < yield.count;
      });
  yield.most = half_filling(yield.count, yield.failed.size(), rules_.max_failed);
  if (taken) taken = stream_.zero(buffers_.failed.address(), count_);
  return taken ? stream_.zero(buffers_.reasons.address(), buffers_.reasons.size()) : taken;
}

Checked<> Lane::take_nonzero(Yield& yield) {
  const std::size_t found = gathers() ? report_.as<Report>()->found : SIZE_MAX;
  if (found > kept_.bytes().size() / sizeof(Pair)) return sift_values(yield);
  if (found == 0) return {};
  Checked<> taken = stream_.download(kept_.bytes().first(found * sizeof(Pair)), pairs_.address());
  if (taken) taken = stream_.wait();
  if (!taken) return taken;
  const std::span pairs{kept_.as<Pair>(), found};
  std::sort(pairs.begin(), pairs.end(),
            [](const Pair& left, const Pair& right) { return left.index < right.index; });
  yield.nonzero = pairs;
  yield.most = std::min(yield.most, half_filling(count_, found, rules_.max_nonzero));
  return {};
}

/// The slow way, for when the card's list has overflowed or there is none.
Checked<> Lane::sift_values(Yield& yield) {
  std::size_t found = 0;
  Checked<> taken = search<std::int64_t>(
      stream_, buffers_.values, yield.count, [&](std::uint64_t index, std::int64_t value) {
        if (found == rules_.max_nonzero) yield.count = index;
        if (index < yield.count)
          kept_.as<Pair>()[found++] = {static_cast<std::int64_t>(index), value};
        return index < yield.count;
      });
  yield.nonzero = {kept_.as<Pair>(), found};
  yield.most = std::min(yield.most, half_filling(yield.count, found, rules_.max_nonzero));
  return taken;
}

}  // namespace mesh::gpu
