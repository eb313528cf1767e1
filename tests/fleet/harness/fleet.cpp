// Starts and stops members, and asks them things as a user would.
#include "harness/fleet.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <set>
#include <stdexcept>

#include "harness/kept_ports.hpp"

namespace mesh::test {
namespace {

/// How much a report shows.
struct ReportSettings {
  std::size_t commands = 20;
  std::size_t stream_bytes = 600;
  std::size_t log_bytes = 6000;
};
constexpr ReportSettings report_settings;

std::string tail(const std::string& text, std::size_t bytes) {
  return text.size() <= bytes ? text : "..." + text.substr(text.size() - bytes);
}

std::string describe(const Launch& launch, const Ended& ended) {
  std::string line = "$";
  for (const std::string& word : launch.argv) line += " " + word;
  return fmt::format("{}\nexit code {}\n{}{}", line, ended.code,
                     tail(ended.out, report_settings.stream_bytes),
                     tail(ended.err, report_settings.stream_bytes));
}

/// Kills whatever still runs below this process, and says what that was.
Words kill_descendants() {
  Words killed;
  for (const pid_t pid : descendants(::getpid())) {
    killed.push_back(fmt::format("process {} was left running: {}", pid, command_line(pid)));
    ::kill(pid, SIGKILL);
  }
  return killed;
}

}  // namespace

std::string built(std::string_view name) {
  std::array<char, PATH_MAX> self{};
  if (::readlink("/proc/self/exe", self.data(), self.size() - 1) < 0) {
    throw std::runtime_error("cannot read /proc/self/exe");
  }
  const std::string_view path = self.data();
  return fmt::format("{}/{}", path.substr(0, path.rfind('/', path.rfind('/') - 1)), name);
}

std::string example(std::string_view name) {
  return built(fmt::format("examples/{}.so", name));
}

Fleet::Fleet() {
  // Orphans come here and not to init, so that none can escape notice.
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ::mkdir(folder("").c_str(), 0700);
}

Fleet::~Fleet() {
  release_ports();
  incarnations_.clear();
  while (!kill_descendants().empty()) ::waitpid(-1, nullptr, 0);
  while (::waitpid(-1, nullptr, WNOHANG) > 0) continue;
}

Launch Fleet::launch_of(std::string_view program, const Words& arguments) const {
  return {.argv = Words{built(program)} + arguments,
          .env = {"MESH_AUTOSTART=0", "XDG_STATE_HOME=" + scratch_ / "state"},
          .cwd = scratch_.path()};
}

Launch Fleet::member_launch(const std::string& name, const Words& flags) const {
  return launch_of("bin/mesh-node", Words{"--dir", folder(name), "--name", name, "--listen",
                                          "127.0.0.1:0", "--when-busy", "ignore"} +
                                        flags);
}

void Fleet::start(const std::string& name, const Launch& launch) {
  incarnations_.push_back({name, std::make_unique<Process>(launch)});
  Process& started = process(name);
  eventually(name + " answers", [&] {
    if (!started.running()) throw std::runtime_error(name + " did not start: " + started.err());
    const Ended status = mesh({"status", "--json"}, name);
    if (status.code != 0) return false;
    const Json answer = Json::parse(status.out);
    if (answer["pid"].number() != started.pid()) return false;
    note_address(name, answer["address"].text());
    return true;
  });
}

void Fleet::add(const std::string& name, const Words& flags, const Words& wrapper) {
  Launch launch = member_launch(name, flags);
  launch.argv = wrapper + launch.argv;
  if (!running_members().empty()) launch.env.push_back("MESH_JOIN=" + invite());
  start(name, launch);
  await_leader();
  await_member(name, "up");
}

void Fleet::add_three() {
  for (const char* name : {"a", "b", "c"}) add(name, {"--cpus", "1"});
  await_voters(3);
}

void Fleet::resume(const std::string& name, const Words& flags) {
  start(name, launch_of("bin/mesh-node", Words{"--dir", folder(name)} + flags));
}

int Fleet::stop(const std::string& name) {
  latest(name).told_to_end = true;
  process(name).signal(SIGTERM);
  const int code = process(name).wait().code;
  keep_port(name);
  return code;
}

void Fleet::kill(const std::string& name) {
  latest(name).told_to_end = true;
  process(name).signal(SIGKILL);
  process(name).wait();
  keep_port(name);
}

void Fleet::kill_all() {
  const Words names = running_members();
  for (const std::string& name : names) process(name).signal(SIGSTOP);
  for (const std::string& name : names) kill(name);
}

Fleet::Incarnation& Fleet::latest(const std::string& name) {
  const auto found = std::find_if(incarnations_.rbegin(), incarnations_.rend(),
                                  [&](const Incarnation& one) { return one.name == name; });
  if (found == incarnations_.rend()) throw std::runtime_error("no member is named " + name);
  return *found;
}

Process& Fleet::process(const std::string& name) {
  return *latest(name).process;
}

Words Fleet::running_members() {
  Words names;
  for (const Incarnation& one : incarnations_) {
    if (one.process->running()) names.push_back(one.name);
  }
  return names;
}

Launch Fleet::client(const Words& arguments, const std::string& via) {
  Launch launch = launch_of("bin/mesh", arguments);
  const Words names = via.empty() ? running_members() : Words{via};
  launch.env.push_back("MESH_DIR=" + folder(names.empty() ? "none" : names.front()));
  return launch;
}

Ended Fleet::run(const Launch& launch) {
  Ended ended = test::run(launch);
  std::string entry = describe(launch, ended);
  if (transcript_.empty() || transcript_.back() != entry) transcript_.push_back(std::move(entry));
  if (transcript_.size() > report_settings.commands) transcript_.pop_front();
  return ended;
}

Ended Fleet::mesh(const Words& arguments, const std::string& via) {
  return run(client(arguments, via));
}

std::string Fleet::output(const Words& arguments, const std::string& via) {
  const Launch launch = client(arguments, via);
  Ended ended = run(launch);
  if (ended.code != 0) throw std::runtime_error("this failed: " + describe(launch, ended));
  return std::move(ended.out);
}

Json Fleet::json(const Words& arguments, const std::string& via) {
  return Json::parse(output(arguments + Words{"--json"}, via));
}

std::string Fleet::invite() {
  return lines_of(output({"invite"})).at(0);
}

std::string Fleet::submit(const Words& arguments, const std::string& via) {
  return lines_of(output(Words{"submit"} + arguments, via)).at(0);
}

std::string Fleet::newest_job() {
  std::int64_t newest = 0;
  for (const Json& row : json({"jobs"}).elements()) newest = std::max(newest, row["id"].number());
  return std::to_string(newest);
}

std::vector<Json> Fleet::results(const std::string& id, const Words& flags) {
  return Json::parse_lines(output(Words{"results", id, "--json"} + flags));
}

Json Fleet::member(const std::string& name) {
  for (const Json& row : json({"members"}).elements()) {
    if (row["name"].text() == name) return row;
  }
  throw std::runtime_error("mesh members does not list " + name);
}

std::size_t Fleet::voters() {
  std::size_t count = 0;
  for (const Json& row : json({"members"}).elements()) count += row["voter"].flag() ? 1 : 0;
  return count;
}

std::string Fleet::await_leader() {
  std::set<std::string> named;
  eventually("the members agree on a leader", [&] {
    named.clear();
    const Words names = running_members();
    for (const std::string& name : names) {
      const Json leader = json({"status"}, name)["leader"];
      named.insert(leader.is_null() ? "" : leader.text());
    }
    return named.size() == 1 && std::count(names.begin(), names.end(), *named.begin()) == 1;
  });
  return *named.begin();
}

void Fleet::await_voters(std::size_t count) {
  eventually(fmt::format("{} members vote", count), [&] { return voters() == count; });
  // A change of voters counts once it is committed, which a later write proves.
  const std::string leader = await_leader();
  if (member(leader)["state"].text() == "up") output({"uncordon", leader});
}

void Fleet::await_stored(const std::string& name) {
  const std::string leader = await_leader();
  const auto await_index = [&](const std::string& field) {
    const std::int64_t commit = json({"status"}, leader)["commit"].number();
    eventually(fmt::format("entry {} is {} on {}", commit, field, name), [&] {
      return json({"shell", "-c", "raft"}, name)[field].number() >= commit;
    });
  };
  await_index("applied");
  // A follower applies entries before its disk has them or their rows. It writes in order, so a
  // later entry proves both.
  output({"uncordon", leader});
  await_index("durable");
}

void Fleet::await_member(const std::string& name, const std::string& state) {
  eventually(name + " is " + state, [&] {
    const std::vector<Json> rows = json({"members"}).elements();
    return std::any_of(rows.begin(), rows.end(), [&](const Json& row) {
      return row["name"].text() == name && row["state"].text() == state;
    });
  });
}

void Fleet::await_job(const std::string& id, const std::string& state) {
  eventually("job " + id + " is " + state, [&] { return job(id)["state"].text() == state; });
}

Words Fleet::shut_down() {
  Words faults;
  for (const Incarnation& one : incarnations_) {
    if (!one.told_to_end && !one.process->running()) faults.push_back(one.name + " ended unasked");
  }
  for (const Incarnation& one : incarnations_) one.process->signal(SIGTERM);
  for (Incarnation& one : incarnations_) {
    if (std::exchange(one.told_to_end, true)) continue;
    if (!one.process->ends_within(patience)) {
      faults.push_back(one.name + " did not stop on SIGTERM");
    } else if (const int code = one.process->wait().code; code != 0) {
      faults.push_back(fmt::format("{} ended with exit code {}", one.name, code));
    }
    keep_port(one.name);
  }
  try {
    eventually("no process is left", [] { return descendants(::getpid()).empty(); });
  } catch (const std::runtime_error&) {
    faults = faults + kill_descendants();
  }
  return faults;
}

std::string Fleet::report() const {
  std::string text = "---- the last commands\n";
  for (const std::string& entry : transcript_) text += entry;
  for (const Incarnation& one : incarnations_) {
    text += fmt::format("---- the log of {}, process {}\n{}", one.name, one.process->pid(),
                        tail(one.process->err(), report_settings.log_bytes));
  }
  return text;
}

}  // namespace mesh::test
