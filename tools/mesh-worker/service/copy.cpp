// Hears which copy this process is to hold.
#include "service/copy.hpp"

#include <climits>

#include "assignment.hpp"
#include "user.hpp"

namespace mesh::worker {
namespace {

std::string absolute(const std::string& path) {
  std::array<char, PATH_MAX> here{};
  if (path.empty() || path.starts_with('/') || ::getcwd(here.data(), here.size()) == nullptr) {
    return path;
  }
  return fmt::format("{}/{}", here.data(), path);
}

}  // namespace

std::vector<std::string> Copy::environment() const {
  std::vector<std::string> variables = inherited_environment(work());
  variables.push_back("MESH_SERVICE=" + spec().name);
  variables.push_back("MESH_MEMBER=" + start.member_name);
  show_only_cards(variables, start.gpus, start.hide_other_gpus);
  return variables;
}

void Copy::fail(msg::Trouble trouble, std::string why) {
  kill_descendants();
  channel.send(
      msg::RunnerFailed{.trouble = trouble, .why = std::move(why), .call = memory.running_call});
  leave(0);
}

void Copy::fail_to_restore(const Error& error) {
  fail(error.fault == Fault::bad_input ? msg::Trouble::no_view : msg::Trouble::failed,
       error.message);
}

Copy await_copy(Descriptor socket, WorkerMemory& memory) {
  Copy copy{.channel = Channel{std::move(socket)}, .memory = memory};
  auto setup = copy.channel.await().payload.as<msg::ServiceSetup>();
  const Envelope second = copy.channel.await();
  auto start = second.payload.as<msg::RunnerStart>();
  if (!setup || !start || start->spec.size() != 1 || start->spec.front().work.size() != 1) {
    copy.fail(msg::Trouble::failed, "the service's description is damaged; deploy it again");
  }
  copy.setup = std::move(*setup);
  copy.start = std::move(*start);
  copy.start_tag = second.tag;
  copy.program_hash = copy.start.program.substr(copy.start.program.rfind('/') + 1);
  copy.start.program = absolute(borrow(copy.start.program));
  copy.start.checkpoint = absolute(borrow(copy.start.checkpoint));
  copy.spool = absolute(reachable(copy.setup.spool));
  copy.files = ServiceFiles{absolute(reachable(copy.setup.services))};
  if (const Result<> prepared = copy.files.prepare(); !prepared) {
    copy.fail(msg::Trouble::failed, prepared.error().message);
  }
  return copy;
}

}  // namespace mesh::worker
