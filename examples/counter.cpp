// A service that keeps a total, and a view of any size to move.
//
//   add N       adds to the total, and answers it; so do all the others but `digest`
//   get
//   fill SIZE   makes the view hold SIZE random bytes after the total
//   churn SIZE  rewrites that many of those bytes a second, at random pages; 0 stops
//   digest      answers a hash of the view
#include <algorithm>
#include <array>
#include <cstring>
#include <mesh/service.hpp>

#include "call_words.hpp"

namespace {

using namespace call_words;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::size_t page_bytes = 4096;
constexpr std::uint64_t largest_fill_gib = 4;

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
  static constexpr std::uint64_t view_limit = sizeof(State) + (largest_fill_gib << 30U);

  explicit Counter(const mesh::sdk::Start& start) : Service(start), state_(view().as<State>()) {
    if (!start.restored) {
      state_.random = static_cast<std::uint64_t>(Clock::now().time_since_epoch().count());
    }
    churn(state_.churn_bytes_per_second);
  }

  std::string call(std::string_view request) {
    const auto [verb, argument, alone, one] = read_call(request);
    if (verb == "digest" && alone) return digest();
    if (verb == "add" && one) {
      add(argument);
    } else if (verb == "fill" && one) {
      fill(parse_size(argument, largest_fill_gib));
    } else if (verb == "churn" && one) {
      churn(parse_size(argument, largest_fill_gib));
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
