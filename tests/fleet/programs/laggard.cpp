// A rank whose steps take far longer on the member that its setup names. A call answers how many
// steps its view has seen, and how many its group has taken.
#include <mesh/service.hpp>
#include <thread>

namespace {

using namespace std::chrono_literals;

class Laggard : public mesh::sdk::Service {
 public:
  static constexpr std::uint32_t layout = 1;
  static constexpr std::uint64_t view_limit = sizeof(std::uint64_t);

  explicit Laggard(const mesh::sdk::Start& start)
      : Service(start), lags_(start.text == std::getenv("MESH_MEMBER")) {
    step_every(50ms);
  }

  std::string call(std::string_view /*request*/) const {
    return std::to_string(view().as<std::uint64_t>()) + " " + std::to_string(step_number());
  }

  void step() const {
    ++view().as<std::uint64_t>();
    if (lags_) std::this_thread::sleep_for(300ms);
  }

 private:
  bool lags_;
};

}  // namespace

MESH_SERVICE(Laggard)
