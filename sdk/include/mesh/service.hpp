// Makes a C++17 class into a mesh service:
//
//   class Tally : public mesh::sdk::Service {
//    public:
//     static constexpr std::uint32_t layout = 1;
//     static constexpr std::uint64_t view_limit = sizeof(std::int64_t);
//     using Service::Service;
//     std::string call(std::string_view) { return std::to_string(++view().as<std::int64_t>()); }
//   };
//   MESH_SERVICE(Tally)
//
// The class is made once in each process, from a Start. Only its view moves with it. It may have
// any of these, which service.h describes:
//
//   std::string call(std::string_view request);
//   void step();
//   void receive(std::string_view channel, std::string_view message);
//   void receive_from(std::uint32_t rank, std::string_view message);
//   void freeze();
//   void resume();
//
// An exception from its constructor fails the start, and one from `call` refuses the call. One from
// `step`, `receive` or `receive_from` is printed, and the service goes on. One from `freeze` or
// `resume` ends the process, since its view cannot be trusted.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "mesh/service.h"

namespace mesh::sdk {

struct Start {
  const mesh_host* host = nullptr;
  /// The service's --op and --setup.
  std::int64_t op = 0;
  std::string text;
  /// Whether the view comes from a move or a checkpoint.
  bool restored = false;
};

/// The bytes that move with a service. Pointers into them hold in this process, as it grows too.
class View {
 public:
  explicit View(const mesh_host* host) : host_(host) {}

  std::byte* data() const { return static_cast<std::byte*>(host_->view); }
  std::size_t size() const { return host_->view_size; }

  /// New bytes are zero. Throws if the size is over the declared limit.
  void resize(std::size_t bytes) const {
    if (host_->resize(host_, bytes) == 0) return;
    throw std::length_error("a view of " + std::to_string(bytes) + " bytes is over its limit");
  }

  /// The start of the view, which grows to hold a T if it must.
  template <class T>
  T& as() const {
    static_assert(std::is_trivially_copyable_v<T>, "a view is carried as bytes");
    if (size() < sizeof(T)) resize(sizeof(T));
    return *static_cast<T*>(host_->view);
  }

 private:
  const mesh_host* host_;
};

class Service {
 public:
  explicit Service(const Start& start) : host_(start.host) {}

  View view() const { return View{host_}; }

  /// Zero takes steps back to back. There are none until this is called, in each process; but a
  /// rank begins with zero, and may be given a step early when its group has to stop.
  void step_every(std::chrono::nanoseconds period) const {
    host_->step_every(host_, period.count());
  }
  void stop_steps() const { host_->step_every(host_, MESH_NO_STEPS); }

  /// The names of its channels. There are none in the constructor.
  std::vector<std::string> inputs() const { return channels(false); }
  std::vector<std::string> outputs() const { return channels(true); }

  bool has_room(const std::string& output) const {
    return host_->has_room(host_, output.c_str()) != 0;
  }

  /// False if there is no such output, it is full, or the message is over MESH_MAX_MESSAGE_BYTES.
  /// At the start of `step` and `receive`, every output has room for one.
  bool send(const std::string& output, std::string_view message) const {
    return host_->send(host_, output.c_str(), message.data(), message.size()) != 0;
  }

  /// Whether it is in a lockstep group. Any other service is rank 0 of 1, in epoch 0, at step 0.
  bool is_rank() const {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the pointer's own size is meant.
    return MESH_HAS(mesh_host, host_, lockstep) && host_->lockstep != nullptr;
  }
  std::uint32_t rank() const { return is_rank() ? host_->lockstep->rank : 0; }
  std::uint32_t ranks() const { return is_rank() ? host_->lockstep->ranks : 1; }
  std::uint64_t epoch() const { return is_rank() ? host_->lockstep->epoch : 0; }
  /// Of the running step, or else of the next.
  std::uint64_t step_number() const { return is_rank() ? host_->lockstep->step : 0; }

  /// The rank gets it just before its next step. False outside `step` and `receive_from`, if there
  /// is no such rank, or past MESH_MAX_MESSAGE_BYTES, MESH_MAX_STEP_MESSAGES or
  /// MESH_MAX_STEP_BYTES.
  bool send_to(std::uint32_t receiver, std::string_view message) const {
    return is_rank() &&
           host_->lockstep->send_to(host_, receiver, message.data(), message.size()) != 0;
  }

 private:
  std::vector<std::string> channels(bool output) const {
    std::vector<std::string> names;
    for (std::size_t index = 0;; ++index) {
      const mesh_channel* one = host_->channel(host_, index);
      if (one == nullptr) return names;
      if ((one->output != 0) == output) names.emplace_back(one->name);
    }
  }

  const mesh_host* host_;
};

namespace detail {

template <class T>
using CallOf = decltype(std::declval<T&>().call(std::string_view{}));
template <class T>
using StepOf = decltype(std::declval<T&>().step());
template <class T>
using ReceiveOf = decltype(std::declval<T&>().receive(std::string_view{}, std::string_view{}));
template <class T>
using ReceiveFromOf =
    decltype(std::declval<T&>().receive_from(std::uint32_t{}, std::string_view{}));
template <class T>
using FreezeOf = decltype(std::declval<T&>().freeze());
template <class T>
using ResumeOf = decltype(std::declval<T&>().resume());

template <template <class> class Use, class T, class = void>
inline constexpr bool has = false;
template <template <class> class Use, class T>
inline constexpr bool has<Use, T, std::void_t<Use<T>>> = true;

/// Gives `failed` the words of what `body` throws.
template <class Body, class Failed>
void guarded(Body body, Failed failed) noexcept {
  try {
    body();
  } catch (const std::exception& thrown) {
    failed(thrown.what());
  } catch (...) {
    failed("threw an exception that is not a std::exception");
  }
}

inline void print_exception(const char* why) {
  std::fprintf(stderr, "uncaught exception: %s\n", why);
}

inline void die_of_exception(const char* why) {
  print_exception(why);
  std::abort();
}

template <class Program>
class Hosted {
 public:
  static const mesh_service* describe() {
    static const mesh_service service = [] {
      mesh_service table{};
      table.size = sizeof table;
      table.abi_version = MESH_ABI_VERSION;
      table.start = start;
      table.stop = [](void* state) { delete static_cast<Hosted*>(state); };
      if constexpr (has<CallOf, Program>) table.call = call;
      if constexpr (has<StepOf, Program>) table.step = step;
      if constexpr (has<ReceiveOf, Program>) table.receive = receive;
      if constexpr (has<ReceiveFromOf, Program>) table.receive_from = receive_from;
      if constexpr (has<FreezeOf, Program>) table.freeze = freeze;
      if constexpr (has<ResumeOf, Program>) table.resume = resume;
      return table;
    }();
    return &service;
  }

 private:
  explicit Hosted(const Start& given) : host_(given.host), program_(given) {}

  static Program& program(void* state) { return static_cast<Hosted*>(state)->program_; }

  static int start(const mesh_start* given, void** state) {
    *state = nullptr;
    guarded(
        [&] {
          *state = new Hosted(Start{given->host, given->op, given->text, given->restored != 0});
        },
        [&](const char* why) { std::snprintf(given->error, given->error_size, "%s", why); });
    return *state == nullptr ? 1 : 0;
  }

  static void call(void* state, mesh_bytes request) {
    const mesh_host* host = static_cast<Hosted*>(state)->host_;
    guarded(
        [&] {
          const auto& answer = program(state).call(std::string_view{request.data, request.size});
          const std::string_view bytes = answer;
          host->answer(host, bytes.data(), bytes.size());
        },
        [&](const char* why) { host->refuse(host, why); });
  }

  static void step(void* state) {
    guarded([&] { program(state).step(); }, print_exception);
  }

  static void receive(void* state, const char* channel, mesh_bytes message) {
    const std::string_view bytes{message.data, message.size};
    guarded([&] { program(state).receive(std::string_view{channel}, bytes); }, print_exception);
  }

  static void receive_from(void* state, std::uint32_t rank, mesh_bytes message) {
    const std::string_view bytes{message.data, message.size};
    guarded([&] { program(state).receive_from(rank, bytes); }, print_exception);
  }

  static void freeze(void* state) {
    guarded([&] { program(state).freeze(); }, die_of_exception);
  }

  static void resume(void* state) {
    guarded([&] { program(state).resume(); }, die_of_exception);
  }

  const mesh_host* host_;
  Program program_;
};

}  // namespace detail
}  // namespace mesh::sdk

#define MESH_SERVICE(Program)                                 \
  MESH_DECLARE_SERVICE(Program::layout, Program::view_limit); \
  extern "C" const mesh_service* mesh_service_entry() {       \
    return ::mesh::sdk::detail::Hosted<Program>::describe();  \
  }
