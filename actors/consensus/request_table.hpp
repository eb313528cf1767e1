// The answers to recent requests, so that one that is repeated takes effect once.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>

#include "base/state.hpp"
#include "consensus/machine.hpp"
#include "consensus/settings.hpp"

namespace mesh {

class RequestTable {
 public:
  /// Not a setting: every replica must forget the same requests. A client repeats one for 10 s,
  /// in which a fleet may take tens of thousands of submits.
  static constexpr Amount limit{65536, 4U << 20U};

  std::optional<Payload> answer_to(std::uint64_t request) const;
  void record(std::uint64_t request, const Payload& answer, Applying& applying);
  bool restore(const msg::Row& row);

  MESH_STATE(answers_, arrivals_, bytes_)

 private:
  struct Arrival {
    std::uint64_t index;
    std::uint64_t request;

    MESH_STATE(index, request)
  };

  void keep(const Arrival& arrival, Payload answer);

  std::map<std::uint64_t, Payload> answers_;
  std::deque<Arrival> arrivals_;
  std::uint64_t bytes_ = 0;
};

}  // namespace mesh
