// Asks the actor for a life, and words it as variables.
#include "rank_start.hpp"

#include <array>
#include <climits>

#include "exec/runnable.hpp"
#include "user.hpp"

namespace mesh::worker {

msg::RankBegin await_rank_begin(Assignment& job) {
  job.channel.send(msg::RankBeginWanted{});
  while (true) {
    const Envelope frame = job.channel.await();
    if (frame.payload.is<msg::Peek>()) job.channel.send(msg::Peeked{}, frame.tag);
    if (auto begin = frame.payload.as<msg::RankBegin>()) {
      begin->checkpoint = borrow(begin->checkpoint);
      return std::move(*begin);
    }
  }
}

void add_rank_variables(std::vector<std::string>& environment, const msg::RankBegin& begin) {
  environment.insert(environment.end(), {fmt::format("MESH_RANK={}", begin.rank),
                                         fmt::format("MESH_RANKS={}", begin.ranks),
                                         fmt::format("MESH_LOCAL_RANK={}", begin.local_rank),
                                         fmt::format("MESH_LOCAL_RANKS={}", begin.local_ranks),
                                         fmt::format("MESH_MASTER_ADDR={}", begin.master_address),
                                         fmt::format("MESH_MASTER_PORT={}", begin.master_port),
                                         fmt::format("MESH_LAUNCH={}", begin.launch)});
}

void put_mesh_on_path(msg::JobSpec& spec) {
  std::array<char, PATH_MAX> own{};
  if (::readlink("/proc/self/exe", own.data(), own.size() - 1) <= 0) return;
  const std::string_view program = own.data();
  spec.env.push_back(
      fmt::format("PATH={}:{}", search_path(spec), program.substr(0, program.rfind('/'))));
}

}  // namespace mesh::worker
