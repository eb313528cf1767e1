// A service that passes each message of its inputs on to all its outputs. With `--setup source=N`
// it sends the numbers from 1 to N, or without end for 0.
//
//   get   answers `received=R last=L gaps=G sent=S`; a gap is a number other than the last plus 1
#include <charconv>
#include <mesh/service.hpp>
#include <optional>

namespace {

using namespace std::chrono_literals;

std::optional<std::uint64_t> parse_number(std::string_view text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return number;
}

class Relay : public mesh::sdk::Service {
  struct State {
    std::uint64_t received;
    std::uint64_t last;
    std::uint64_t gaps;
    std::uint64_t sent;
  };

 public:
  static constexpr std::uint32_t layout = 1;
  static constexpr std::uint64_t view_limit = sizeof(State);

  explicit Relay(const mesh::sdk::Start& start) : Service(start), state_(view().as<State>()) {
    constexpr std::string_view source = "source=";
    if (start.text.empty()) return;
    const auto count = start.text.starts_with(source)
                           ? parse_number(start.text.substr(source.size()))
                           : std::nullopt;
    if (!count) throw std::invalid_argument("pass --setup source=N, or no --setup");
    last_to_send_ = *count == 0 ? UINT64_MAX : *count;
    step_every(0ms);
  }

  std::string call(std::string_view request) const {
    if (request != "get") throw std::invalid_argument("a relay answers only `get`");
    return "received=" + std::to_string(state_.received) + " last=" + std::to_string(state_.last) +
           " gaps=" + std::to_string(state_.gaps) + " sent=" + std::to_string(state_.sent);
  }

  void step() {
    if (state_.sent >= last_to_send_) {
      stop_steps();
    } else {
      // Until it has an output, there is no hurry.
      step_every(send_to_all(std::to_string(state_.sent + 1)) ? 0ms : 10ms);
    }
  }

  void receive(std::string_view /*channel*/, std::string_view message) {
    const std::uint64_t number = parse_number(message).value_or(0);
    ++state_.received;
    if (number != state_.last + 1) ++state_.gaps;
    state_.last = number;
    send_to_all(message);
  }

 private:
  /// Every output has room, since mesh takes no step and delivers nothing until then.
  bool send_to_all(std::string_view message) {
    bool sent = false;
    for (const std::string& output : outputs()) sent = send(output, message) || sent;
    if (sent) ++state_.sent;
    return sent;
  }

  State& state_;
  std::uint64_t last_to_send_ = 0;
};

}  // namespace

MESH_SERVICE(Relay)
