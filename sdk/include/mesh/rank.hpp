// Makes a C++17 function into a program that runs as a gang:
//
//   std::int64_t add_up(mesh::sdk::Rank self) {
//     struct State { std::int64_t step, total; };
//     for (State& state = self.view_as<State>(); state.step < 1000; ++state.step) {
//       self.safe_point();
//       state.total += self.sum(state.step * self.rank());
//     }
//     return self.view_as<State>().total;
//   }
//   MESH_RANK_PROGRAM(add_up)
//
// rank.h says what each call does, and what a rank owes so that it can be replayed. An exception
// that leaves the function fails the rank.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>
#include <iostream>
#include <string>
#include <string_view>
#include <type_traits>

#include "mesh/rank.h"

namespace mesh::sdk {

constexpr int any_rank = MESH_ANY_RANK;

enum class Reduce : std::uint32_t { sum = MESH_SUM, min = MESH_MIN, max = MESH_MAX };

namespace detail {

/// mesh can flush only its own copy of the C++ library, and a program may bring another.
inline void flush_streams() {
  std::cout.flush();
  std::clog.flush();
}

template <class T>
constexpr std::uint32_t reduced_type() {
  static_assert(std::is_same_v<T, double> || (std::is_integral_v<T> && sizeof(T) == 8),
                "an all-reduce takes doubles or 64-bit integers");
  if constexpr (std::is_same_v<T, double>) return MESH_DOUBLE;
  return std::is_signed_v<T> ? MESH_INT64 : MESH_UINT64;
}

}  // namespace detail

/// Its bytes are valid until the next receive or exchange returns.
class Received {
 public:
  Received(const mesh_rank* self, const mesh_message* message)
      : self_(self),
        from_(message->from),
        bytes_(static_cast<const char*>(message->data), message->data_size) {}

  int from() const { return from_; }
  std::string_view bytes() const { return bytes_; }

  /// These two fail the rank unless the message has exactly that size.
  template <class T>
  void copy_to(T* values, std::size_t count) const {
    static_assert(std::is_trivially_copyable_v<T>, "a message is carried as bytes");
    if (bytes_.size() != count * sizeof(T)) {
      const std::string why = "it expected " + std::to_string(count * sizeof(T)) +
                              " bytes from rank " + std::to_string(from_) + ", and got " +
                              std::to_string(bytes_.size());
      mesh_fail_rank(self_, why.c_str());
    }
    if (count > 0) std::memcpy(values, bytes_.data(), bytes_.size());
  }

  template <class T>
  T as() const {
    T value{};
    copy_to(&value, 1);
    return value;
  }

 private:
  const mesh_rank* self_;
  int from_;
  std::string_view bytes_;
};

/// The bytes of these values, to be sent.
template <class T>
std::string_view bytes_of(const T* values, std::size_t count) {
  static_assert(std::is_trivially_copyable_v<T>, "a message is carried as bytes");
  return {reinterpret_cast<const char*>(values), count * sizeof(T)};
}

template <class T>
std::string_view bytes_of(const T& value) {
  static_assert(!std::is_pointer_v<T>, "a pointer means nothing to another rank; give a count");
  static_assert(!std::is_same_v<T, std::string_view>, "a string_view is sent as it is");
  return bytes_of(&value, 1);
}

/// A handle, which may be copied.
class Rank {
 public:
  explicit Rank(const mesh_rank* self) : self_(self) {}

  int rank() const { return self_->rank; }
  int ranks() const { return self_->ranks; }
  /// The job's --op and --setup.
  std::int64_t op() const { return self_->op; }
  std::string_view setup() const { return self_->text; }

  /// Whether the view was saved at a safe point, from which the function must then go on.
  bool restored() const { return self_->restored != 0; }
  /// Pointers into it hold in this process, as it grows too.
  std::byte* view() const { return static_cast<std::byte*>(self_->view); }
  std::size_t view_size() const { return self_->view_size; }
  /// New bytes are zero.
  void resize_view(std::size_t bytes) const { mesh_resize_view(self_, bytes); }

  /// The start of the view, which grows to hold a T if it must.
  template <class T>
  T& view_as() const {
    static_assert(std::is_trivially_copyable_v<T>, "a view is carried as bytes");
    if (view_size() < sizeof(T)) resize_view(sizeof(T));
    return *static_cast<T*>(self_->view);
  }

  void send(int to, std::string_view bytes) const {
    mesh_send(self_, to, bytes.data(), bytes.size());
  }
  /// `from` may be any_rank.
  Received receive(int from) const { return {self_, mesh_receive(self_, from)}; }
  /// A send and then a receive.
  Received exchange(int to, std::string_view bytes, int from) const {
    return {self_, mesh_exchange(self_, to, bytes.data(), bytes.size(), from)};
  }

  void barrier() const { mesh_barrier(self_); }

  template <class T>
  void all_reduce(T* values, std::size_t count, Reduce operation) const {
    mesh_all_reduce(self_, values, count, detail::reduced_type<T>(),
                    static_cast<std::uint32_t>(operation));
  }
  template <class T>
  T all_reduce(T value, Reduce operation) const {
    all_reduce(&value, 1, operation);
    return value;
  }
  template <class T>
  T sum(T value) const {
    return all_reduce(value, Reduce::sum);
  }

  bool save_wanted() const { return mesh_save_wanted(self_) != 0; }
  /// The view is now the rank's whole state.
  void safe_point() const {
    if (!save_wanted()) return;
    detail::flush_streams();
    mesh_safe_point(self_);
  }

  [[noreturn]] void fail(const std::string& why) const {
    detail::flush_streams();
    mesh_fail_rank(self_, why.c_str());
  }

 private:
  const mesh_rank* self_;
};

namespace detail {

template <auto function>
std::int64_t run_rank(const mesh_rank* given) noexcept {
  const Rank self{given};
  std::int64_t result = 0;
  try {
    if constexpr (std::is_void_v<decltype(function(self))>) {
      function(self);
    } else {
      result = static_cast<std::int64_t>(function(self));
    }
  } catch (const std::exception& thrown) {
    self.fail(thrown.what());
  } catch (...) {
    self.fail("threw an exception that is not a std::exception");
  }
  flush_streams();
  return result;
}

}  // namespace detail
}  // namespace mesh::sdk

/// `function` takes a mesh::sdk::Rank, and returns an integer or nothing.
#define MESH_RANK_PROGRAM(function)                                                         \
  extern "C" const mesh_rank_program* mesh_rank_entry() {                                   \
    static constexpr mesh_rank_program program{sizeof(mesh_rank_program), MESH_ABI_VERSION, \
                                               ::mesh::sdk::detail::run_rank<function>};    \
    return &program;                                                                        \
  }
