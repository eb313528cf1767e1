// The job that this process serves, and its ties to the worker actor.
#pragma once

#include <string>
#include <vector>

#include "channel.hpp"
#include "exec/worker_memory.hpp"

namespace mesh::worker {

/// Each variable once, and without those that described the submitter's own item or service.
std::vector<std::string> inherited_environment(const msg::JobSpec& spec);

/// Sets CUDA_VISIBLE_DEVICES to these cards. With none, it is left alone unless `hide_others`.
void show_only_cards(std::vector<std::string>& variables, const std::vector<std::string>& uuids,
                     bool hide_others);

struct Assignment {
  Channel channel;
  WorkerMemory& memory;
  msg::ProcessSetup setup;
  msg::WorkerStart start;
  msg::JobSpec spec;

  /// The submitter's variables, and then its cards, MESH_JOB and MESH_MEMBER.
  std::vector<std::string> environment() const;
};

}  // namespace mesh::worker
