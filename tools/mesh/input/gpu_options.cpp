// Reads decimal digits exactly, since 0.1 is no double.
#include "input/gpu_options.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "policy/cards.hpp"

namespace mesh::cli {

Result<std::uint32_t> parse_gpus(const std::string& text) {
  const std::size_t point = std::min(text.find('.'), text.size());
  const std::string whole = text.substr(0, point);
  std::string part = text.substr(std::min(point + 1, text.size()));
  const std::string digits = whole + part;
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string::npos) {
    return bad_input("'{}' is not a number of GPUs; write it like 1, 2 or 0.25", text);
  }
  constexpr std::size_t places = 3;
  if (part.find_first_not_of('0', places) != std::string::npos) {
    return bad_input("'{}' is finer than a thousandth of a GPU; round it to three decimals", text);
  }
  part.resize(places, '0');
  constexpr std::uint32_t most = max_cards * whole_card;
  std::uint32_t millis = 0;
  for (const char digit : whole + part) {
    millis = std::min(millis * 10 + static_cast<std::uint32_t>(digit - '0'), most + 1);
  }
  if (millis > most)
    return bad_input("{} is more than a member's limit of {} GPUs", text, max_cards);
  if (millis > whole_card && millis % whole_card != 0) {
    return bad_input("{} would span GPUs; ask for a whole number, or a fraction below 1", text);
  }
  return millis;
}

Result<std::uint64_t> parse_gpu_mem(const std::string& text) {
  auto size = parse_size(text);
  if (size && *size == 0) return bad_input("it must be more than 0; leave it out to book no GPU");
  return size;
}

}  // namespace mesh::cli
