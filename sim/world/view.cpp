// Which pages a change writes.
#include "world/view.hpp"

#include "base/random.hpp"

namespace mesh::sim {

void View::change(std::uint64_t token, bool is_call) {
  const auto write = [this](std::uint64_t page, std::uint64_t word) {
    pages.at(page) = word;
    dirty.insert(page);
  };
  Random random(chain() ^ Random(token).next());
  if (is_call) write(0, calls() + 1);
  write(1, random.next() | 1U);
  if (random.one_in(32) && pages.size() < most_pages) {
    pages.emplace_back();
    write(pages.size() - 1, random.next());
  }
  write(2 + random.below(pages.size() - 2), random.next());
}

}  // namespace mesh::sim
