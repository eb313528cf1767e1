// Which of a member's cards are set aside after failing, and until when.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "schema/load.hpp"

namespace mesh {

class CardHealth {
 public:
  /// Sets the card aside, and says for how long: twice as long as the last time, unless it has been
  /// well since. Nothing if it is set aside already.
  std::optional<Duration> fail(std::uint32_t device, const std::string& why, Instant now);

  /// The cards whose pause has just ended.
  std::vector<std::uint32_t> recover(Instant now);

  /// Fills in `set_aside`.
  void mark(std::vector<msg::GpuLoad>& cards) const;

 private:
  struct Failing {
    Duration pause{};
    Instant until;
    /// Empty once the pause has ended.
    std::string why;
  };

  std::map<std::uint32_t, Failing> cards_;
};

/// Whether the two differ in which cards may be given out.
bool lend_differently(const std::vector<msg::GpuLoad>& one, const std::vector<msg::GpuLoad>& other);

}  // namespace mesh
