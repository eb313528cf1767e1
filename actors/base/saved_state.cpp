// Writes and reads a state as a stream of variable-length numbers and counted bytes.
#include "base/saved_state.hpp"

#include <stdexcept>

namespace mesh {
namespace {

constexpr unsigned bits_per_byte = 7;
constexpr std::uint8_t more_follows = 0x80;

class Saver final : public Archive {
 public:
  bool loads() const override { return false; }
  void number(std::string_view /*name*/, Number /*sort*/, std::uint64_t& bits) override {
    put(bits);
  }
  void text(std::string_view /*name*/, std::string& text) override { put(as_bytes(text)); }
  void bytes(std::string_view /*name*/, Bytes& bytes) override { put(bytes); }
  void message(std::string_view /*name*/, Payload& message) override {
    put(message.kind());
    put(message.bytes());
  }
  void begin_record(std::string_view /*name*/) override {}
  void begin_list(std::string_view /*name*/, std::size_t& count) override { put(count); }
  void end() override {}

  Bytes saved;

 private:
  void put(std::uint64_t number) {
    for (; number >= more_follows; number >>= bits_per_byte) {
      saved.push_back(static_cast<std::uint8_t>(number | more_follows));
    }
    saved.push_back(static_cast<std::uint8_t>(number));
  }

  void put(ByteView bytes) {
    put(bytes.size());
    saved.insert(saved.end(), bytes.begin(), bytes.end());
  }
};

class Loader final : public Archive {
 public:
  explicit Loader(ByteView saved) : rest_(saved) {}

  bool loads() const override { return true; }
  void number(std::string_view /*name*/, Number /*sort*/, std::uint64_t& bits) override {
    bits = take_number();
  }
  void text(std::string_view /*name*/, std::string& text) override {
    text = as_text(take(take_number()));
  }
  void bytes(std::string_view /*name*/, Bytes& bytes) override {
    bytes = to_bytes(take(take_number()));
  }
  void message(std::string_view /*name*/, Payload& message) override {
    const auto kind = static_cast<Kind>(take_number());
    message = {kind, to_bytes(take(take_number()))};
  }
  void begin_record(std::string_view /*name*/) override {}
  void begin_list(std::string_view /*name*/, std::size_t& count) override {
    count = take_number();
    if (count > rest_.size()) throw std::runtime_error("a list is longer than the state");
  }
  void end() override {}

  bool at_end() const { return rest_.empty(); }

 private:
  ByteView take(std::size_t count) {
    if (count > rest_.size()) throw std::runtime_error("it ends too early");
    return std::exchange(rest_, rest_.subspan(count)).first(count);
  }

  std::uint64_t take_number() {
    std::uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += bits_per_byte) {
      const std::uint8_t byte = take(1).front();
      number |= std::uint64_t{byte & (more_follows - 1U)} << shift;
      if (byte < more_follows) return number;
    }
    throw std::runtime_error("a number is too long");
  }

  ByteView rest_;
};

}  // namespace

std::optional<Bytes> save_state(Actor& actor) {
  Saver saver;
  if (!actor.show_state(saver)) return std::nullopt;
  return std::move(saver.saved);
}

Result<> load_state(Actor& actor, ByteView saved) {
  Loader loader(saved);
  try {
    if (!actor.show_state(loader)) return bad_input("this actor has no state to load");
  } catch (const std::exception& thrown) {
    return bad_input("a saved state is damaged: {}", thrown.what());
  }
  if (!loader.at_end()) return bad_input("a saved state is longer than this build expects");
  return {};
}

}  // namespace mesh
