// A service that keeps a total, and a view of any size to move.
//
//   add N       adds to the total, and answers it; so do all the others but `digest`
//   get
//   fill SIZE   makes the view hold SIZE random bytes after the total
//   churn SIZE  rewrites that many of those bytes a second, at random pages; 0 stops
//   digest      answers a hash of the view
#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstring>
#include <mesh/service.hpp>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::size_t page_bytes = 4096;
constexpr std::uint64_t largest_fill_bytes = std::uint64_t{4} << 30U;

[[noreturn]] void refuse(std::string_view word, const std::string& why) {
  throw std::invalid_argument("'" + std::string{word} + "' " + why);
}

std::string_view take_word(std::string_view& text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(blanks)));
  const std::string_view word = text.substr(0, text.find_first_of(blanks));
  text.remove_prefix(word.size());
  return word;
}

std::int64_t parse_number(std::string_view word) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  if (error != std::errc{} || end != word.end()) refuse(word, "is not a 64-bit whole number");
  return number;
}

/// As mesh writes sizes: `512M`, `2GiB`, `1.5g`, `100B`.
std::uint64_t parse_size(std::string_view word) {
  double amount = 0;
  const auto [end, error] =
      std::from_chars(word.begin(), word.end(), amount, std::chars_format::fixed);
  std::string unit{end, word.end()};
  for (char& letter : unit) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  if (word == "0") return 0;
  const std::size_t power = unit.empty() ? std::string::npos : std::string{"bkmgt"}.find(unit[0]);
  const bool known =
      power != std::string::npos &&
      (unit.size() == 1 || (power > 0 && (unit.substr(1) == "ib" || unit.substr(1) == "b")));
  if (error != std::errc{} || !known || !(amount >= 0)) {
    refuse(word, "is not a size; write it with a unit, such as 256M");
  }
  const double bytes = amount * static_cast<double>(std::uint64_t{1} << (10 * power));
  if (bytes > static_cast<double>(largest_fill_bytes)) refuse(word, "is over the limit of 4G");
  return static_cast<std::uint64_t>(bytes);
}

/// The finaliser of SplitMix64.
std::uint64_t mix(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
  return bits ^ (bits >> 31U);
}

class Counter : public mesh::sdk::Service {
  /// The start of the view. The filled part follows it.
  struct State {
    std::int64_t total;
    std::uint64_t random;
    std::uint64_t churn_bytes_per_second;
  };

 public:
  static constexpr std::uint32_t layout = 1;
  static constexpr std::uint64_t view_limit = sizeof(State) + largest_fill_bytes;

  explicit Counter(const mesh::sdk::Start& start) : Service(start), state_(view().as<State>()) {
    if (!start.restored) {
      state_.random = static_cast<std::uint64_t>(Clock::now().time_since_epoch().count());
    }
    churn(state_.churn_bytes_per_second);
  }

  std::string call(std::string_view request) {
    std::string_view rest = request;
    const std::string_view verb = take_word(rest);
    const std::string_view argument = take_word(rest);
    const bool alone = argument.empty();
    const bool one = !alone && take_word(rest).empty();
    if (verb == "digest" && alone) return digest();
    if (verb == "add" && one) {
      add(argument);
    } else if (verb == "fill" && one) {
      fill(parse_size(argument));
    } else if (verb == "churn" && one) {
      churn(parse_size(argument));
    } else if (verb != "get" || !alone) {
      refuse(request.substr(0, 80), "is none of: add N, get, fill SIZE, churn SIZE, digest");
    }
    return std::to_string(state_.total);
  }

  void step() {
    const Clock::time_point now = Clock::now();
    // A pause is not made up for.
    const std::chrono::duration<double> passed = std::min<Clock::duration>(now - churned_, 100ms);
    churned_ = now;
    owed_bytes_ += passed.count() * static_cast<double>(state_.churn_bytes_per_second);
    const auto pages = static_cast<std::uint64_t>(owed_bytes_) / page_bytes;
    owed_bytes_ -= static_cast<double>(pages * page_bytes);
    const std::size_t size = view().size();
    for (std::uint64_t count = 0; count < pages; ++count) {
      const std::size_t page = random() % ((size + page_bytes - 1) / page_bytes) * page_bytes;
      scramble(std::max(page, sizeof(State)), std::min(page + page_bytes, size));
    }
  }

 private:
  std::uint64_t random() { return mix(state_.random += 0x9E3779B97F4A7C15U); }

  void add(std::string_view word) {
    std::int64_t sum = 0;
    if (__builtin_add_overflow(state_.total, parse_number(word), &sum)) {
      refuse(word, "would take the total past 64 bits");
    }
    state_.total = sum;
  }

  void scramble(std::size_t first, std::size_t end) {
    std::byte* const bytes = view().data();
    const std::uint64_t seed = random();
    std::size_t at = first;
    for (; at + sizeof seed <= end; at += sizeof seed) {
      const std::uint64_t word = mix(seed + at);
      std::memcpy(bytes + at, &word, sizeof word);
    }
    for (; at < end; ++at) bytes[at] = static_cast<std::byte>(mix(seed + at));
  }

  void fill(std::uint64_t bytes) {
    const std::size_t before = view().size();
    view().resize(sizeof(State) + bytes);
    scramble(before, view().size());
  }

  void churn(std::uint64_t bytes_per_second) {
    state_.churn_bytes_per_second = bytes_per_second;
    churned_ = Clock::now();
    if (bytes_per_second == 0) {
      stop_steps();
    } else {
      step_every(5ms);
    }
  }

  std::string digest() const {
    const std::byte* const bytes = view().data();
    const std::size_t size = view().size();
    std::uint64_t hash = size;
    std::size_t at = 0;
    for (; at + sizeof hash <= size; at += sizeof hash) {
      std::uint64_t word = 0;
      std::memcpy(&word, bytes + at, sizeof word);
      hash += mix(word + mix(at));
    }
    for (; at < size; ++at) hash = mix(hash + static_cast<std::uint64_t>(bytes[at]));
    std::array<char, 17> text{};
    std::snprintf(text.data(), text.size(), "%016llx", static_cast<unsigned long long>(hash));
    return text.data();
  }

  State& state_;
  Clock::time_point churned_;
  double owed_bytes_ = 0;
};

}  // namespace

MESH_SERVICE(Counter)
