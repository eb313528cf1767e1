// Expected failures as values, and broken invariants as the end of the process.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "schema/base.hpp"

namespace mesh {

using msg::Fault;

/// The same type inside a process and on the wire.
using Error = msg::Failure;

template <class... Args>
Error failure(fmt::format_string<Args...> format, Args&&... args) {
  return {.fault = Fault::failed, .message = fmt::format(format, std::forward<Args>(args)...)};
}

template <class... Args>
Error bad_input(fmt::format_string<Args...> format, Args&&... args) {
  return {.fault = Fault::bad_input, .message = fmt::format(format, std::forward<Args>(args)...)};
}

template <class... Args>
Error unavailable(fmt::format_string<Args...> format, Args&&... args) {
  return {.fault = Fault::unavailable, .message = fmt::format(format, std::forward<Args>(args)...)};
}

/// The system's words for an `errno` value.
std::string errno_text(int number);

/// "`what`: the system's words for the current errno".
Error system_failure(std::string_view what);

[[noreturn]] void broken(std::string_view expected);

/// Stops the process unless something that the code relies on holds. Never for input.
inline void invariant(bool holds, std::string_view expected) {
  if (!holds) broken(expected);
}

/// A value, or the error that stands in its place. `Result<>` has no value; `{}` is its success.
template <class T = std::monostate>
class [[nodiscard]] Result {
 public:
  Result() = default;
  Result(T value) : state_(std::move(value)) {}
  Result(Error error) : state_(std::move(error)) {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() { return std::get<0>(state_); }
  const T& operator*() const { return std::get<0>(state_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  const Error& error() const { return std::get<1>(state_); }

 private:
  std::variant<T, Error> state_;
};

}  // namespace mesh
