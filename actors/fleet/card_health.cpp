// The growing pause of a card that keeps failing.
#include "fleet/card_health.hpp"

#include <algorithm>

#include "fleet/load_settings.hpp"

namespace mesh {

std::optional<Duration> CardHealth::fail(std::uint32_t device, const std::string& why,
                                         Instant now) {
  Failing& card = cards_[device];
  if (!card.why.empty()) return std::nullopt;
  if (now >= card.until + load_settings.max_card_pause) card.pause = {};
  card.pause =
      std::clamp(2 * card.pause, load_settings.first_card_pause, load_settings.max_card_pause);
  card.until = now + card.pause;
  card.why = why.empty() ? "it keeps failing" : why.substr(0, load_settings.max_card_reason_bytes);
  return card.pause;
}

std::vector<std::uint32_t> CardHealth::recover(Instant now) {
  std::vector<std::uint32_t> recovered;
  for (auto& [device, card] : cards_) {
    if (card.why.empty() || now < card.until) continue;
    card.why.clear();
    recovered.push_back(device);
  }
  return recovered;
}

void CardHealth::mark(std::vector<msg::GpuLoad>& cards) const {
  for (const auto& [device, card] : cards_) {
    if (device < cards.size()) cards[device].set_aside = card.why;
  }
}

bool lend_differently(const std::vector<msg::GpuLoad>& one,
                      const std::vector<msg::GpuLoad>& other) {
  return !std::equal(one.begin(), one.end(), other.begin(), other.end(),
                     [](const msg::GpuLoad& left, const msg::GpuLoad& right) {
                       return left.foreign == right.foreign && left.set_aside == right.set_aside;
                     });
}

}  // namespace mesh
