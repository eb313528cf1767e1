// A service that does to its view in device memory whatever a test says, with the counter's
// kernels.
//
//   resize BYTES | poke OFFSET VALUE | stripe STEP | hash | steps | launch KERNEL THREADS | fault
#include <mesh/gpu_service.hpp>
#include <sstream>

namespace {

using Word = unsigned long long;

class CardProbe : public mesh::sdk::GpuService {
 public:
  static constexpr std::uint32_t layout = 1;
  static constexpr std::uint64_t view_limit = (std::uint64_t{32} << 20U) + 3;

  explicit CardProbe(const mesh::sdk::Start& start) : GpuService(start), host_(start.host) {
    if (start.text == "fault") add_one(nullptr);
  }

  std::string call(std::string_view request) {
    std::istringstream words{std::string{request}};
    std::string verb;
    std::string kernel;
    std::size_t first = 0;
    unsigned second = 0;
    words >> verb;
    if (verb == "launch") words >> kernel;
    words >> first >> second;
    if (verb == "hash") return std::to_string(std::hash<std::string>{}(bytes()));
    if (verb == "resize") view().resize(first);
    if (verb == "poke") write(view().at(first), static_cast<unsigned char>(second));
    if (verb == "stripe") stripe(first);
    if (verb == "steps") step_every({});
    if (verb == "fault") add_one(nullptr);
    if (verb == "launch") return launch_badly(kernel, static_cast<unsigned>(first));
    return "";
  }

  /// Flips a word far ahead, and so back again at every second step.
  void step() {
    Word* const word = view().at<Word>(view().size() / sizeof(Word) / 2 * sizeof(Word));
    launch("counter_add", 1, word, ++steps_ % 2 == 0 ? ~Word{0} : Word{1});
    add_one(view().at<Word>());
  }

 private:
  void add_one(Word* word) const { launch("counter_add", 1, word, Word{1}); }

  std::string bytes() const {
    std::string all(view().size(), '\0');
    read(all.data(), view().at(), all.size());
    return all;
  }

  void stripe(std::size_t step) const {
    std::string all = bytes();
    for (std::size_t at = 0; at < all.size(); at += step) all[at] = static_cast<char>(at % 251 + 1);
    write(view().at(), all.data(), all.size());
  }

  std::string launch_badly(const std::string& kernel, unsigned threads) const {
    Word zero = 0;
    std::array<void*, 2> arguments{&zero, &zero};
    const char* why = device().launch(host_, kernel.c_str(), 1, threads, arguments.data());
    return why == nullptr ? "" : why;
  }

  const mesh_host* host_;
  Word steps_ = 0;
};

}  // namespace

MESH_GPU_SERVICE(CardProbe, MESH_KERNELS_FILE)
