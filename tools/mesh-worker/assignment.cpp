// Builds the environment that user code sees.
#include "assignment.hpp"

#include <set>

#include "exec/open_mpi.hpp"
#include "mpich_topology.hpp"

namespace mesh::worker {

std::vector<std::string> inherited_environment(const msg::JobSpec& spec) {
  std::set<std::string_view> taken{"MESH_JOB",
                                   "MESH_ITEM",
                                   "MESH_VALUE",
                                   "MESH_ATTEMPT",
                                   "MESH_MEMBER",
                                   "MESH_RANK",
                                   "MESH_RANKS",
                                   "MESH_LOCAL_RANK",
                                   "MESH_MASTER_ADDR",
                                   "MESH_MASTER_PORT",
                                   "MESH_CHECKPOINT_DIR",
                                   "MESH_SERVICE",
                                   "MESH_STATE",
                                   "MESH_PORT",
                                   "MESH_CPUS",
                                   "MESH_LOCAL_RANKS",
                                   "MESH_CHECKPOINT",
                                   "MESH_LAUNCH",
                                   "PMI_FD",
                                   "PMI_RANK",
                                   "PMI_SIZE",
                                   "MPI_LOCALRANKID",
                                   "MPI_LOCALNRANKS"};
  std::vector<std::string> variables;
  // From the back, because the last value given for a name stands.
  std::for_each(spec.env.rbegin(), spec.env.rend(), [&](const std::string& variable) {
    const std::string_view name = std::string_view{variable}.substr(0, variable.find('='));
    if (!taken.insert(name).second) return;
    variables.push_back(name == "PWD" && !spec.cwd.empty() ? "PWD=" + spec.cwd : variable);
  });
  std::reverse(variables.begin(), variables.end());
  std::erase_if(variables, is_open_mpi_guard);
  drop_mpich_topology(variables);
  return variables;
}

void show_only_cards(std::vector<std::string>& variables, const std::vector<std::string>& uuids,
                     bool hide_others) {
  if (uuids.empty() && !hide_others) return;
  std::string setting = "CUDA_VISIBLE_DEVICES=";
  std::erase_if(variables, [&](const std::string& one) { return one.starts_with(setting); });
  for (const std::string& uuid : uuids) setting += (&uuid == &uuids.front() ? "" : ",") + uuid;
  variables.push_back(std::move(setting));
}

std::vector<std::string> Assignment::environment() const {
  std::vector<std::string> variables = inherited_environment(spec);
  show_only_cards(variables, start.gpus, start.hide_other_gpus);
  variables.push_back(fmt::format("MESH_JOB={}", raw(start.job)));
  variables.push_back("MESH_MEMBER=" + start.member_name);
  return variables;
}

}  // namespace mesh::worker
