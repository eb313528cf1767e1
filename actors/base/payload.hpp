// A message as an immutable, shared FlatBuffer, and the way in and out of that form.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "base/bytes.hpp"

namespace mesh {

/// The plain C++ form of a table in schema/.
template <class T>
concept Message = requires {
  typename T::TableType;
};

/// Which table a payload holds: the FNV-1a hash of the table's name.
using Kind = std::uint32_t;

constexpr Kind kind_named(std::string_view name) {
  Kind hash = 2166136261U;
  for (const char letter : name) hash = (hash ^ static_cast<std::uint8_t>(letter)) * 16777619U;
  return hash;
}

template <Message T>
constexpr Kind kind_of = kind_named(T::TableType::GetFullyQualifiedName());

/// From this size on, a message is worth the trouble of not copying it.
constexpr std::size_t large_payload_bytes = std::size_t{64} << 10U;

template <Message... Kinds>
constexpr bool is_one_of(Kind kind) {
  return ((kind == kind_of<Kinds>) || ...);
}

class Payload;

template <Message T>
Payload encode(const T& message);

/// Fills a message that has its defaults, if the bytes pass the FlatBuffers verifier.
template <Message T>
bool decode_into(ByteView bytes, T& fresh);

/// Nothing unless the bytes pass the FlatBuffers verifier.
template <Message T>
[[gnu::noinline]] std::optional<T> decode(ByteView bytes) {
  std::optional<T> message(std::in_place);
  if (!decode_into(bytes, *message)) message.reset();
  return message;
}

class Payload {
 public:
  Payload() = default;
  Payload(Kind kind, Bytes bytes) : kind_(kind) {
    auto owner = std::make_shared<const Bytes>(std::move(bytes));
    bytes_ = *owner;
    owner_ = std::move(owner);
  }
  /// Bytes that stay where they are, inside something that `owner` keeps alive and unchanged.
  Payload(Kind kind, ByteView bytes, std::shared_ptr<const void> owner)
      : kind_(kind), bytes_(bytes), owner_(std::move(owner)) {}

  /// Implicit, so that a message can be written wherever a payload is wanted.
  template <Message T>
  Payload(const T& message) : Payload(encode(message)) {}

  Kind kind() const { return kind_; }
  ByteView bytes() const { return owner_ ? bytes_ : ByteView{}; }
  Bytes copy() const { return to_bytes(bytes()); }

  template <Message T>
  bool is() const {
    return kind_ == kind_of<T>;
  }

  template <Message T>
  std::optional<T> as() const {
    if (!is<T>()) return std::nullopt;
    return decode<T>(bytes());
  }

 private:
  Kind kind_ = 0;
  ByteView bytes_;
  std::shared_ptr<const void> owner_;
};

/// Calls `handler` with the message, if it is a sound one of the listed types, and says whether it
/// did. A type listed twice, or two whose kinds collide, does not compile.
template <Message First, Message... Rest, class Handler>
bool dispatch(const Payload& payload, Handler&& handler) {
  static_assert(((kind_of<First> != kind_of<Rest>)&&...));
  if (payload.is<First>()) {
    First message;
    if (!decode_into(payload.bytes(), message)) return false;
    handler(std::move(message));
    return true;
  }
  if constexpr (sizeof...(Rest) > 0) {
    return dispatch<Rest...>(payload, handler);
  } else {
    return false;
  }
}

}  // namespace mesh
