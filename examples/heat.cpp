// A gang that lets heat spread over a square plate: `-n 4 --setup steps=1000,size=1024`.
//
// Each rank has a band of the plate's rows, and trades its outer rows with its neighbours at each
// step. Rank 0 prints a checksum of the final grid, which is the same for any number of ranks.
#include <algorithm>
#include <vector>

#include "rank_setup.hpp"

namespace {

using mesh::sdk::bytes_of;
using mesh::sdk::Rank;
using rank_setup::mix;

/// Above a quarter, the steps would swing ever wider.
constexpr double conduction = 0.2;
constexpr double hottest_start = 100;
constexpr std::int64_t steps_between_checks = 100;

/// The view is this, and then the band's cells.
struct Progress {
  std::int64_t step;
  std::int64_t announced;
  double hottest;
};

class Band {
 public:
  Band(Rank self, std::size_t size)
      : self_(self),
        size_(size),
        first_(share(self.rank())),
        rows_(share(self.rank() + 1) - first_),
        above_(size),
        below_(size),
        before_(size) {
    self.resize_view(sizeof(Progress) + rows_ * size * sizeof(double));
    cells_ = reinterpret_cast<double*>(self.view() + sizeof(Progress));
  }

  /// Specks of warmth, so that every cell's history shows in the checksum.
  void fill() {
    for (std::size_t cell = 0; cell < rows_ * size_; ++cell) {
      cells_[cell] = hottest_start * static_cast<double>(mix(place_of(cell) + 1) % 1024) / 1024;
    }
  }

  void step() {
    trade_edges();
    // In place: `above_` follows along, with the row above as it was before this step.
    for (std::size_t index = 0; index < rows_; ++index) {
      std::copy_n(row(index), size_, before_.data());
      conduct(row(index), above_.data(), before_.data(),
              index + 1 < rows_ ? row(index + 1) : below_.data());
      std::swap(above_, before_);
    }
  }

  double hottest() const { return *std::max_element(cells_, cells_ + rows_ * size_); }

  /// A sum of integers, which no way of dividing the plate can change.
  std::uint64_t checksum() const {
    std::uint64_t sum = 0;
    for (std::size_t cell = 0; cell < rows_ * size_; ++cell) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &cells_[cell], sizeof bits);
      sum += mix(bits ^ mix(place_of(cell)));
    }
    return sum;
  }

 private:
  std::size_t share(int ranks) const {
    return size_ * static_cast<std::size_t>(ranks) / static_cast<std::size_t>(self_.ranks());
  }
  std::uint64_t place_of(std::size_t cell) const { return first_ * size_ + cell; }
  double* row(std::size_t index) const { return cells_ + index * size_; }

  /// All around the plate it is 0 degrees.
  void trade_edges() {
    const int up = self_.rank() - 1;
    const int down = self_.rank() + 1;
    if (up >= 0) self_.send(up, bytes_of(row(0), size_));
    if (down < self_.ranks()) {
      self_.exchange(down, bytes_of(row(rows_ - 1), size_), down).copy_to(below_.data(), size_);
    }
    if (up >= 0) {
      self_.receive(up).copy_to(above_.data(), size_);
    } else {
      std::fill(above_.begin(), above_.end(), 0);
    }
  }

  void conduct(double* into, const double* above, const double* own, const double* below) const {
    const auto next = [&](std::size_t at, double left, double right) {
      return own[at] + conduction * ((above[at] + below[at]) + (left + right) - 4 * own[at]);
    };
    const std::size_t last = size_ - 1;
    into[0] = next(0, 0, own[1]);
    for (std::size_t at = 1; at < last; ++at) into[at] = next(at, own[at - 1], own[at + 1]);
    into[last] = next(last, own[last - 1], 0);
  }

  Rank self_;
  std::size_t size_;
  std::size_t first_;
  std::size_t rows_;
  double* cells_ = nullptr;
  /// These three carry nothing from one step to the next.
  std::vector<double> above_;
  std::vector<double> below_;
  std::vector<double> before_;
};

void heat(Rank self) {
  rank_setup::Settings settings(self, {{"steps", 1000}, {"size", 1024}});
  const std::int64_t steps = settings.number("steps", 0, INT64_MAX - 1);
  Band band(self,
            static_cast<std::size_t>(settings.number("size", std::max(self.ranks(), 2), 65536)));
  auto& progress = self.view_as<Progress>();
  if (!self.restored()) {
    band.fill();
    progress.hottest = hottest_start;
  }
  for (; progress.step < steps; ++progress.step) {
    settings.begin_step(progress.step, progress.announced);
    band.step();
    if ((progress.step + 1) % steps_between_checks != 0) continue;
    const double hottest = self.all_reduce(band.hottest(), mesh::sdk::Reduce::max);
    if (!(hottest <= progress.hottest)) self.fail("the plate has grown hotter by itself");
    progress.hottest = hottest;
  }
  const std::uint64_t checksum = self.sum(band.checksum());
  if (self.rank() == 0) std::printf("checksum %016" PRIx64 "\n", checksum);
}

}  // namespace

MESH_RANK_PROGRAM(heat)
