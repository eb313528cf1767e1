// A service's program, loaded into this process: the host of the ABI in mesh/service.h.
#pragma once

#include <mesh/service.h>

#include <optional>
#include <string>
#include <vector>

#include "service/channel_ends.hpp"
#include "service/copy.hpp"
#include "service/program_view.hpp"
#include "service/rank_ends.hpp"

namespace mesh::worker {

class HostedProgram {
 public:
  /// Enters the service's folder and environment, loads the program and opens its view, or fails
  /// the copy. `rank` is null unless it is in a lockstep group.
  HostedProgram(Copy& copy, ProgramView& view, ChannelEnds& channels, RankEnds* rank);
  HostedProgram(const HostedProgram&) = delete;
  HostedProgram& operator=(const HostedProgram&) = delete;
  ~HostedProgram() = default;

  /// Fails the copy if the program does not start.
  void start(bool restored);
  bool started() const { return started_; }

  msg::RunnerAnswer call(const msg::RunnerCall& call);
  /// Nothing while it wants no steps.
  std::optional<Duration> step_period() const;
  /// A rank is first given the messages for that step.
  void step();
  bool receives() const { return service_.receive != nullptr; }
  void receive(const ChannelEnds::Delivery& delivery);

  /// The program hears of these two only in turn, and only once it has started.
  void freeze();
  void resume();
  void stop();

 private:
  static HostedProgram& self(const mesh_host* host);
  [[noreturn]] void unsupported(std::string why);
  void enter();
  void load();
  void open_view(void* library);
  void offer_host();
  void answer(ByteView bytes);
  void refuse(const char* why);

  Copy& copy_;
  ProgramView& view_;
  ChannelEnds& channels_;
  RankEnds* rank_;
  /// putenv keeps pointers into these.
  std::vector<std::string> environment_;
  mesh_service service_{};
  mesh_host host_{};
  void* state_ = nullptr;
  bool started_ = false;
  bool frozen_ = false;
  std::int64_t step_period_ns_ = MESH_NO_STEPS;
  /// To the running call.
  msg::RunnerAnswer answer_;
};

}  // namespace mesh::worker
