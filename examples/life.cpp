// A lockstep service: Conway's Life on a torus, of which each rank has a band of rows. In each step
// a rank computes a generation, and sends its neighbours its edges and rank 0 its tally.
//
//   --setup size=N,pace=MS,until=N   the side (64); the time for a step (10); the last generation
//   get   answers `generation=G alive=A digest=D epoch=E`
//
// The digest covers every generation up to G, and is the same for any number of ranks.
#include <cinttypes>
#include <cstring>
#include <mesh/service.hpp>
#include <utility>

#include "call_words.hpp"

namespace {

constexpr std::uint64_t smallest_size = 16;
constexpr std::uint64_t largest_size = 4096;
constexpr std::uint64_t slowest_pace_ms = 3'600'000;

/// The finalizer of SplitMix64.
std::uint64_t mixed(std::uint64_t word) {
  word += 0x9E3779B97F4A7C15U;
  word = (word ^ (word >> 30U)) * 0xBF58476D1CE4E5B9U;
  word = (word ^ (word >> 27U)) * 0x94D049BB133111EBU;
  return word ^ (word >> 31U);
}

struct Setup {
  std::uint64_t size = 64;
  std::uint64_t pace_ms = 10;
  std::uint64_t until = INT64_MAX;
};

std::uint64_t number_within(std::string_view word, std::uint64_t least, std::uint64_t most) {
  const auto number = static_cast<std::uint64_t>(call_words::parse_number(word));
  if (number >= least && number <= most) return number;
  call_words::refuse(word, "is not from " + std::to_string(least) + " to " + std::to_string(most));
}

Setup read_setup(std::string_view text) {
  Setup setup;
  while (!text.empty()) {
    const std::string_view pair = text.substr(0, text.find_first_of(", "));
    text.remove_prefix(std::min(text.size(), pair.size() + 1));
    const std::string_view value = pair.substr(pair.find('=') + 1);
    if (pair.starts_with("size=")) {
      setup.size = number_within(value, smallest_size, largest_size);
    } else if (pair.starts_with("pace=")) {
      setup.pace_ms = number_within(value, 0, slowest_pace_ms);
    } else if (pair.starts_with("until=")) {
      setup.until = number_within(value, 0, INT64_MAX);
    } else if (!pair.empty()) {
      call_words::refuse(pair, "is none of size=N, pace=MS and until=N");
    }
  }
  return setup;
}

class Life : public mesh::sdk::Service {
  /// Of the live cells of one generation. Those of the bands add up.
  struct Tally {
    std::uint64_t alive;
    std::uint64_t sum;
  };

  /// The band follows it in the view, a byte for each cell.
  struct State {
    std::uint64_t size;
    /// The band holds the generation before this one.
    std::uint64_t next;
    // Rank 0's account, which is one generation behind the bands.
    std::uint64_t generation;
    std::uint64_t alive;
    std::uint64_t digest;
  };

  /// A message's first byte: the row above the receiver's band, the row below it, or a Tally.
  enum Kind : char { above = 'a', below = 'b', tally = 't' };

 public:
  static constexpr std::uint32_t layout = 1;
  static constexpr std::uint64_t view_limit = sizeof(State) + largest_size * largest_size;

  explicit Life(const mesh::sdk::Start& start)
      : Service(start), setup_(read_setup(start.text)), state_(view().as<State>()) {
    if (!is_rank()) throw std::invalid_argument("life runs in lockstep; pass --group-size N");
    if (start.restored && state_.size != setup_.size) {
      throw std::invalid_argument("the grid has another size; pass --fresh to start anew");
    }
    state_.size = setup_.size;
    first_row_ = setup_.size * rank() / ranks();
    rows_ = setup_.size * (rank() + 1) / ranks() - first_row_;
    view().resize(sizeof(State) + rows_ * setup_.size);
    std::printf("rank %" PRIu32 " of %" PRIu32 " begins epoch %" PRIu64 " at step %" PRIu64 "\n",
                rank(), ranks(), epoch(), step_number());
    step_every(std::chrono::milliseconds{setup_.pace_ms});
  }

  std::string call(std::string_view request) const {
    if (request != "get") throw std::invalid_argument("life answers only `get`");
    if (state_.next < 2) return "generation=none";
    return "generation=" + std::to_string(state_.generation) +
           " alive=" + std::to_string(state_.alive) + " digest=" + std::to_string(state_.digest) +
           " epoch=" + std::to_string(epoch());
  }

  /// A step follows at once, so what it is given need not be kept in the view.
  void receive_from(std::uint32_t /*rank*/, std::string_view message) {
    const std::string_view body = message.substr(1);
    if (message.front() != tally) {
      (message.front() == above ? above_ : below_) = body;
      return;
    }
    Tally one{};
    std::memcpy(&one, body.data(), sizeof one);
    heard_ = {heard_.alive + one.alive, heard_.sum + one.sum};
  }

  void step() {
    const Tally heard = std::exchange(heard_, {});
    if (state_.next > setup_.until + 1) {
      // mesh takes a step to stop a group, and a later `until` needs these messages again.
      stop_steps();
    } else if (state_.next++ == 0) {
      sow();
    } else {
      state_.generation = state_.next - 2;
      state_.alive = heard.alive;
      state_.digest = mixed(state_.digest + heard.sum);
      breed();
    }
    tell_others();
  }

 private:
  char* band() const { return reinterpret_cast<char*>(view().data() + sizeof(State)); }
  std::uint64_t cells() const { return rows_ * setup_.size; }
  std::uint64_t hash_of(std::uint64_t cell) const { return mixed(first_row_ * setup_.size + cell); }

  void sow() const {
    for (std::uint64_t cell = 0; cell < cells(); ++cell) {
      band()[cell] = hash_of(cell) % 3 == 0 ? 1 : 0;
    }
  }

  void breed() const {
    const std::uint64_t size = setup_.size;
    const std::string old = above_ + std::string{band(), cells()} + below_;
    for (std::uint64_t cell = 0; cell < cells(); ++cell) {
      int block = 0;
      for (std::uint64_t row = cell / size; row < cell / size + 3; ++row) {
        for (std::uint64_t step = 0; step < 3; ++step) {
          block += old.at(row * size + (cell + size - 1 + step) % size);
        }
      }
      band()[cell] = block == 3 || (block == 4 && old[cell + size] == 1) ? 1 : 0;
    }
  }

  void tell_others() const {
    Tally own{};
    for (std::uint64_t cell = 0; cell < cells(); ++cell) {
      if (band()[cell] == 1) own = {own.alive + 1, own.sum + hash_of(cell)};
    }
    const auto tell = [this](std::uint32_t to, Kind kind, const char* data, std::size_t size) {
      send_to(to % ranks(), static_cast<char>(kind) + std::string{data, size});
    };
    tell(rank() + ranks() - 1, below, band(), setup_.size);
    tell(rank() + 1, above, band() + cells() - setup_.size, setup_.size);
    tell(0, tally, reinterpret_cast<const char*>(&own), sizeof own);
  }

  Setup setup_;
  State& state_;
  std::uint64_t first_row_ = 0;
  std::uint64_t rows_ = 0;
  std::string above_;
  std::string below_;
  Tally heard_{};
};

}  // namespace

MESH_SERVICE(Life)
