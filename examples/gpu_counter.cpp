// A service that keeps a total, and a view of any size to move, in device memory.
//
//   add N       adds to the total, and answers it; so do all the others but `digest`
//   get
//   fill SIZE   makes the view hold SIZE random bytes after the total
//   stir N      rewrites N words of those, spread evenly
//   digest      answers a hash of the view
//
// The same --op and the same calls make the same view.
#include <mesh/gpu_service.hpp>
#include <numeric>

#include "call_words.hpp"

namespace {

using namespace call_words;
using Word = unsigned long long;

constexpr std::uint64_t largest_fill_gib = 1;
constexpr Word most_threads = 32768;

/// The view is words: the total, how often random ones have been drawn, and the filled part.
constexpr Word total_word = 0;
constexpr Word draws_word = 1;
constexpr Word first_filled_word = 2;

class GpuCounter : public mesh::sdk::GpuService {
 public:
  static constexpr std::uint32_t layout = 1;
  static constexpr std::uint64_t view_limit =
      first_filled_word * sizeof(Word) + (largest_fill_gib << 30U);

  explicit GpuCounter(const mesh::sdk::Start& start)
      : GpuService(start), words_(view().at<Word>()), sums_(allocate<Word>(most_threads)) {
    if (start.restored) return;
    view().resize(first_filled_word * sizeof(Word));
    write(words_ + draws_word, static_cast<Word>(start.op) << 32U);
  }

  std::string call(std::string_view request) {
    const auto [verb, argument, alone, one] = read_call(request);
    if (verb == "digest" && alone) return digest();
    if (verb == "add" && one) {
      add(argument);
    } else if (verb == "fill" && one) {
      fill(parse_size(argument, largest_fill_gib));
    } else if (verb == "stir" && one) {
      stir(argument);
    } else if (verb != "get" || !alone) {
      refuse(request.substr(0, 80), "is none of: add N, get, fill SIZE, stir N, digest");
    }
    return std::to_string(total());
  }

 private:
  std::int64_t total() const { return static_cast<std::int64_t>(read(words_ + total_word)); }
  Word count() const { return view().size() / sizeof(Word); }

  void add(std::string_view word) {
    const std::int64_t amount = parse_number(word);
    if (std::int64_t sum = 0; __builtin_add_overflow(total(), amount, &sum)) {
      refuse(word, "would take the total past 64 bits");
    }
    launch("counter_add", 1, words_ + total_word, static_cast<Word>(amount));
  }

  /// `words` of them, `stride` apart.
  void scramble(Word first, Word words, Word stride) {
    launch("counter_add", 1, words_ + draws_word, Word{1});
    launch("counter_scramble", std::min(words, most_threads), words_ + first, words, stride,
           words_ + draws_word);
  }

  void fill(std::uint64_t bytes) {
    const Word before = count();
    view().resize((first_filled_word + (bytes + sizeof(Word) - 1) / sizeof(Word)) * sizeof(Word));
    if (count() > before) scramble(before, count() - before, 1);
  }

  void stir(std::string_view word) {
    const auto words = static_cast<Word>(parse_number(word));
    const Word filled = count() - first_filled_word;
    if (words == 0 || words > filled) {
      refuse(word, "is not from 1 to " + std::to_string(filled) + ", the words that are filled");
    }
    const Word stride = filled / words;
    const Word offset = read(words_ + draws_word) * 0x9E3779B97F4A7C15U % stride;
    scramble(first_filled_word + offset, words, stride);
  }

  std::string digest() const {
    std::vector<Word> sums(std::min(count(), most_threads));
    launch("counter_digest", sums.size(), words_, count(), sums_, Word{sums.size()});
    read(sums.data(), sums_, sums.size() * sizeof(Word));
    std::array<char, 17> text{};
    std::snprintf(text.data(), text.size(), "%016llx",
                  std::accumulate(sums.begin(), sums.end(), count()));
    return text.data();
  }

  /// Both are device addresses.
  Word* words_;
  Word* sums_;
};

}  // namespace

MESH_GPU_SERVICE(GpuCounter, MESH_KERNELS_FILE)
