// No message is delivered, and no line leaves, that depends on a receive which a replay could
// forget. It would be an orphan if its author were lost just then, which few seeds bring about.
#pragma once

#include <map>
#include <set>

#include "schema/gang_book.hpp"
#include "world/world.hpp"

namespace mesh::sim {

class GangOrphans final : public Observer {
 public:
  explicit GangOrphans(World& world) : world_(world) { world.watch(*this); }

  void on_step(const Step& step) override;

 private:
  struct SafeReceives {
    /// How many of a rank's receives its launch began with.
    std::uint64_t scripted = 0;
    /// The logs that have been committed as filled in that launch.
    std::set<std::uint64_t> logs;
  };

  struct Logging {
    std::uint64_t version = 0;
    /// By launch and rank.
    std::map<std::pair<std::uint32_t, std::uint64_t>, SafeReceives> ranks;
    /// By log: how far a logger has confirmed it.
    std::map<std::uint64_t, std::uint64_t> ends;
  };

  /// A rank's actor, if its program replays.
  struct Receiver {
    JobId job = JobId::none;
    std::uint32_t launch = 0;
    /// It has heard that nothing of that launch will be replayed.
    bool has_ended = false;
  };

  void take_record(const msg::GangRecord& record);
  void on_rank(const Step& step);
  void check_message(const Receiver& receiver, ByteView message);
  void check_lines(const Receiver& receiver, std::uint32_t rank, std::string_view lines);
  /// `choices` counts the receives from any source that came before the deed.
  void check(const Receiver& receiver, std::uint64_t rank, std::uint64_t choices,
             std::string_view deed);

  World& world_;
  std::map<JobId, Logging> gangs_;
  std::map<Address, Receiver> receivers_;
};

}  // namespace mesh::sim
