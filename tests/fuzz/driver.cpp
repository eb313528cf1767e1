// Stands in for libFuzzer: runs a target on the given files, or else on its seeds and on mutations
// of them that are the same at every run.
#include "base/files.hpp"
#include "base/random.hpp"
#include "target.hpp"

namespace mesh::fuzz {
namespace {

struct DriverSettings {
  /// About a second for the slowest target.
  static constexpr int mutations = 20'000;
  /// More edits than this leave little of a seed's structure.
  static constexpr std::uint64_t edits = 4;
  static constexpr std::size_t file_bytes = std::size_t{64} << 20U;
};

void run(std::string_view input) {
  // A block of the exact size, so that ASan sees a read past its end.
  const Bytes bytes = to_bytes(as_bytes(input));
  LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
}

void edit(std::string& input, const std::string& donor, Random& random) {
  const std::size_t at = random.below(input.size() + 1);
  const std::size_t length = 1 + random.below(8);
  const std::string piece = donor.substr(random.below(donor.size() + 1), length);
  switch (random.below(8)) {
    case 0:
      input.erase(at, random.one_in(4) ? std::string::npos : length);
      break;
    case 1:
      input.insert(at, piece);
      break;
    case 2:
      input.replace(at, piece.size(), piece);
      break;
    case 3:
      input.replace(at, length, length, random.one_in(2) ? '\0' : '\xff');
      break;
    case 4:
      input.replace(at, 1, 1, static_cast<char>(random.next()));
      break;
    default:
      if (at < input.size()) input[at] = static_cast<char>(input[at] ^ (1 << random.below(8)));
  }
}

void run_mutations() {
  const std::vector<std::string> all = seeds();
  for (const std::string& seed : all) run(seed);
  Random random(1);
  for (int count = 0; count < DriverSettings::mutations; ++count) {
    std::string input = all.at(random.below(all.size()));
    for (auto edits = 1 + random.below(DriverSettings::edits); edits > 0; --edits) {
      edit(input, all.at(random.below(all.size())), random);
    }
    run(input);
  }
  fmt::print("{} seeds and {} mutations passed\n", all.size(), DriverSettings::mutations);
}

}  // namespace
}  // namespace mesh::fuzz

int main(int argc, char** argv) {
  if (argc == 1) mesh::fuzz::run_mutations();
  for (int index = 1; index < argc; ++index) {
    const auto input = mesh::read_file(argv[index], mesh::fuzz::DriverSettings::file_bytes);
    if (!input) {
      fmt::print(stderr, "{}\n", input.error().message);
      return 2;
    }
    mesh::fuzz::run(*input);
  }
  return 0;
}
