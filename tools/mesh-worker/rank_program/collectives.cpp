// Walks the tree, and combines values. A message is the call, and then its values.
#include "rank_program/collectives.hpp"

#include <mesh/rank.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

namespace mesh::worker {
namespace {

constexpr auto collective_lane = RankMail::Lane::collective;
constexpr std::size_t value_bytes = 8;

/// By the constants, less one.
constexpr std::array type_names{"doubles", "signed integers", "unsigned integers"};
constexpr std::array operation_names{"sum", "min", "max"};

bool is_all_reduce(const Collective& call) {
  return call.type - 1 < type_names.size() && call.operation - 1 < operation_names.size();
}

std::string describe(const Collective& call) {
  if (!is_all_reduce(call)) return "a barrier";
  return fmt::format("the {} of {} {}", operation_names.at(call.operation - 1), call.count,
                     type_names.at(call.type - 1));
}

template <class T>
T combined(std::uint32_t operation, T lower, T higher) {
  if (operation == MESH_SUM) return lower + higher;
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(higher)) return higher;
  }
  return operation == MESH_MIN ? std::min(lower, higher) : std::max(lower, higher);
}

template <class T>
void combine_as(std::uint32_t operation, Bytes& lower, const Bytes& higher) {
  for (std::size_t at = sizeof(Collective); at < lower.size(); at += value_bytes) {
    std::array<T, 2> pair{};
    std::memcpy(&pair.front(), &lower[at], value_bytes);
    std::memcpy(&pair.back(), &higher[at], value_bytes);
    const T value = combined(operation, pair.front(), pair.back());
    std::memcpy(&lower[at], &value, value_bytes);
  }
}

void combine(const Collective& call, Bytes& lower, const Bytes& higher) {
  if (call.type == MESH_DOUBLE) {
    combine_as<double>(call.operation, lower, higher);
  } else if (call.type == MESH_INT64 && call.operation != MESH_SUM) {
    combine_as<std::int64_t>(call.operation, lower, higher);
  } else {
    combine_as<std::uint64_t>(call.operation, lower, higher);
  }
}

}  // namespace

Result<> Collectives::all_reduce(const Collective& call, void* values) {
  if (!is_all_reduce(call)) {
    return failure("an all-reduce has no type {} or no operation {}; mesh/rank.h lists them",
                   call.type, call.operation);
  }
  if (call.count > MESH_MAX_RANK_MESSAGE_BYTES / value_bytes) {
    return failure("an all-reduce of {} values is over the limit of 16MiB; split it", call.count);
  }
  return run(call, values);
}

Result<> Collectives::run(const Collective& call, void* values) {
  const std::size_t size = call.count * value_bytes;
  Bytes own(sizeof call + size);
  std::memcpy(own.data(), &call, sizeof call);
  std::copy_n(static_cast<const std::uint8_t*>(values), size, own.data() + sizeof call);

  // `own` stands for the `reach` ranks from this one on.
  std::uint32_t reach = 1;
  for (; (rank_ & reach) == 0 && reach < ranks_; reach *= 2) {
    if (rank_ + reach >= ranks_) continue;
    const auto higher = receive(call, rank_ + reach);
    if (!higher) return higher.error();
    combine(call, own, *higher);
  }
  if (rank_ != 0) {
    mail_.queue(collective_lane, rank_ - reach, own);
    auto whole = receive(call, rank_ - reach);
    if (!whole) return whole.error();
    own = std::move(*whole);
  }
  for (reach /= 2; reach > 0; reach /= 2) {
    if (rank_ + reach < ranks_) mail_.queue(collective_lane, rank_ + reach, own);
  }
  mail_.flush();
  std::copy_n(own.data() + sizeof call, size, static_cast<std::uint8_t*>(values));
  return {};
}

Result<Bytes> Collectives::receive(const Collective& call, std::uint32_t from) {
  Bytes bytes = mail_.receive(collective_lane, static_cast<std::int32_t>(from)).bytes;
  Collective theirs;
  if (bytes.size() >= sizeof theirs) std::memcpy(&theirs, bytes.data(), sizeof theirs);
  if (theirs == call && bytes.size() == sizeof call + call.count * value_bytes) return bytes;
  return failure("it called for {}, and rank {} for {}; all ranks must make the same calls",
                 describe(call), from, describe(theirs));
}

}  // namespace mesh::worker
