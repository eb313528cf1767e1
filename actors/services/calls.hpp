// The calls that one copy of a service has to run, and the record by which it runs each once.
#pragma once

#include <deque>
#include <map>

#include "base/actor.hpp"
#include "schema/orders.hpp"

namespace mesh {

class Calls {
 public:
  /// Keeps a call for its turn, or drops it when too many wait: its switchboard asks again.
  void take(MemberId caller, msg::RoutedCall call);

  /// Gives waiting calls to the runner, and repeats the answers to those that have been run.
  void feed(const Address& runner, Context& context);
  /// Records the answer. It is sent only with `permitted`.
  void answered(msg::RunnerAnswer answer, bool permitted, Context& context);
  /// The runner has dropped the calls that it had not started.
  void take_back();

  /// Tells every member that has called.
  void tell_callers(const Payload& news, Context& context) const;

  std::vector<msg::CallerRecord> records() const;
  void restore(const std::vector<msg::CallerRecord>& records);

  MESH_STATE(callers_, recorded_bytes_, waiting_, waiting_bytes_, given_, last_token_)

 private:
  /// One member's switchboard. Every call of an older session, or below `settled`, is over.
  struct Caller {
    std::uint64_t session = 0;
    std::uint64_t settled = 0;
    std::map<std::uint64_t, msg::RoutedAnswer> answers;

    MESH_STATE(session, settled, answers)
  };
  struct Call {
    MemberId caller = MemberId::none;
    msg::RoutedCall call;

    bool repeats(const Call& other) const;
    MESH_STATE(caller, call)
  };

  /// Brings the caller's record up to date with what the call says. False if the call is over.
  bool settle(const Call& call);
  void record(Caller& caller, msg::RoutedAnswer answer);

  std::map<MemberId, Caller> callers_;
  std::size_t recorded_bytes_ = 0;
  std::deque<Call> waiting_;
  std::size_t waiting_bytes_ = 0;
  /// With the runner, by the numbers that it knows them by.
  std::map<std::uint64_t, Call> given_;
  std::uint64_t last_token_ = 0;
};

}  // namespace mesh
