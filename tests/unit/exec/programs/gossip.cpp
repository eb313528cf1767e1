// A rank that notes what it is told, and in its next step sends what a call has asked for.
#include <mesh/service.hpp>
#include <sstream>
#include <utility>

namespace {

class Gossip : public mesh::sdk::Service {
 public:
  static constexpr std::uint32_t layout = 1;
  static constexpr std::uint64_t view_limit = 1;

  using Service::Service;

  /// `send RANK COUNT BYTES` is for the next step.
  std::string call(std::string_view request) {
    std::istringstream words{std::string{request}};
    std::string verb;
    words >> verb;
    if (verb == "seat") {
      return std::to_string(rank()) + " of " + std::to_string(ranks()) + " in " +
             std::to_string(epoch()) + " at " + std::to_string(step_number());
    }
    if (verb == "now") return send_to(0, "early") ? "sent" : "not sent";
    if (verb == "hold") stop_steps();
    if (verb == "send") words >> to_ >> count_ >> bytes_;
    return std::exchange(notes_, {});
  }

  void receive_from(std::uint32_t sender, std::string_view message) {
    notes_ += std::to_string(sender) + ":" + std::string{message} + " ";
  }

  void step() {
    notes_ += "step " + std::to_string(step_number()) + " ";
    for (; count_ > 0; --count_) {
      if (!send_to(to_, std::string(bytes_, 'm'))) notes_ += "refused ";
    }
    for (const std::string& output : outputs()) {
      while (send(output, "news")) notes_ += "out ";
    }
  }

 private:
  std::string notes_;
  std::uint32_t to_ = 0;
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace

MESH_SERVICE(Gossip)
