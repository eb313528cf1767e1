// A service whose view has another layout than the counter's. It counts its calls, or crashes.
#include <csignal>
#include <mesh/service.hpp>

namespace {

class Relaid : public mesh::sdk::Service {
 public:
  static constexpr std::uint32_t layout = 2;
  static constexpr std::uint64_t view_limit = sizeof(std::uint64_t);

  explicit Relaid(const mesh::sdk::Start& start)
      : Service(start), calls_(view().as<std::uint64_t>()) {}

  std::string call(std::string_view request) {
    if (request == "crash") std::raise(SIGKILL);
    return std::to_string(++calls_);
  }

 private:
  std::uint64_t& calls_;
};

}  // namespace

MESH_SERVICE(Relaid)
