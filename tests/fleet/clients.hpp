// Clients that keep a fleet busy through its faults, and hold it to all that it told them.
#pragma once

#include <map>
#include <memory>

#include "story.hpp"

namespace mesh::test {

/// One for each member. It submits a job there, waits for it, reads its output, and begins again.
class Clients {
 public:
  Clients(Story& story, const Words& members);

  /// Lets the clients work until they have seen this many more jobs to their end.
  void finish_jobs(std::size_t count);
  void work_for(Duration time);

  /// Ends the clients, and checks every job through every member. The faults must be over.
  void check();

 private:
  enum class Step { submit, wait, logs };

  struct Client {
    std::string member;
    Step step = Step::submit;
    std::string name;
    std::string id;
    std::unique_ptr<Process> process;
  };

  void advance();
  void begin_step(Client& client);
  void end_step(Client& client);
  void check_job(const std::string& id, const std::string& name);

  Story& story_;
  std::vector<Client> clients_;
  std::size_t submits_ = 0;
  /// By the job's id: the name of each that was acknowledged, and the output of each that was read.
  std::map<std::string, std::string> acknowledged_;
  std::map<std::string, std::string> outputs_;
};

}  // namespace mesh::test
