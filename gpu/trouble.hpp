// A failure around a GPU as a value, with what it says about the program and the card.
#pragma once

#include <string>
#include <utility>
#include <variant>

#include "schema/exec.hpp"

namespace mesh::gpu {

enum class Cause {
  /// The card or the host is short of memory or disk, or somebody has the card to themselves.
  no_room,
  /// This card, its driver or this host cannot run the program, though another may.
  unsupported,
  /// The program is wrong, on any card.
  bad_program,
  /// A kernel or a call failed. The context is spoilt, and only a new process gets another.
  faulted,
  /// The card or its driver fails, whatever it is given.
  bad_device
};

struct Trouble {
  Cause cause = Cause::faulted;
  std::string why;
};

/// For trouble while a program is loaded or set up.
inline msg::Refusal refusal_for(Cause cause) {
  if (cause == Cause::no_room) return msg::Refusal::no_room;
  if (cause == Cause::unsupported) return msg::Refusal::unsupported;
  return cause == Cause::bad_device ? msg::Refusal::bad_device : msg::Refusal::unusable;
}

/// As Result, with a Trouble for its error.
template <class T = std::monostate>
class [[nodiscard]] Checked {
 public:
  Checked() = default;
  Checked(T value) : state_(std::move(value)) {}
  Checked(Trouble trouble) : state_(std::move(trouble)) {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() { return std::get<0>(state_); }
  const T& operator*() const { return std::get<0>(state_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  const Trouble& error() const { return std::get<1>(state_); }

 private:
  std::variant<T, Trouble> state_;
};

}  // namespace mesh::gpu
