// A simulated user with one gang: submits it, waits, and checks its results and its output.
#pragma once

#include <map>

#include "checkers/gang_lives.hpp"
#include "schema/jobs.hpp"

namespace mesh::sim {

class GangOwner {
 public:
  /// A spec without a command is a program's.
  GangOwner(World& world, GangLives& lives, msg::JobSpec spec);

  void submit();
  // These do nothing before the submit has been answered.
  void cancel();
  void retry();

  /// Waits for the job's end, and checks it.
  void conclude() { concluding_ = true; }
  bool concluded() const { return concluded_; }

  JobId id() const { return id_; }
  /// As last seen.
  const msg::JobView& view() const { return view_; }

 private:
  void send_submit();
  void change(const Payload& command);
  void follow();
  void read_results();
  void check_failure(const std::string& why);
  void read_output(std::uint64_t from);
  void check_output();
  void expect(bool holds, std::string_view what);

  World& world_;
  GangLives& lives_;
  msg::JobSpec spec_;
  JobId id_ = JobId::none;
  msg::JobView view_;
  /// By rank: the incarnation that gave its result.
  std::vector<std::uint64_t> last_lives_;
  /// By launch and rank.
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::string> output_;
  bool cancelled_ = false;
  std::uint64_t outstanding_ = 0;
  bool concluding_ = false;
  bool concluded_ = false;
};

}  // namespace mesh::sim
