// Starts members and commands, and collects what they print.
#include "trial_fleet.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/scanning.hpp"
#include "base/units.hpp"
#include "client/local_member.hpp"
#include "exec/processes.hpp"
#include "settings.hpp"

namespace mesh::selftest {
namespace {

/// This process's variables under these, less those that would lead to the user's own fleet.
Words environment_with(Words variables) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const std::string_view name = variable.substr(0, variable.find('=') + 1);
    const auto sets_it = [&](const std::string& own) { return own.starts_with(name); };
    if (name == "MESH_JOIN=" || std::any_of(variables.begin(), variables.end(), sets_it)) continue;
    variables.emplace_back(variable);
  }
  return variables;
}

std::string last_words(const Started& started) {
  const auto printed = read_file(started.files + ".err", settings.output_bytes);
  const std::string line = printed ? last_line(*printed) : "";
  return line.empty() ? "it gave no reason" : line;
}

}  // namespace

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Words lines_of(std::string_view text) {
  Words lines;
  while (!text.empty()) lines.emplace_back(take_until(text, '\n'));
  return lines;
}

bool has_ended(const Started& started) {
  siginfo_t ending{};
  return ::waitid(P_PID, static_cast<id_t>(started.id), &ending, WEXITED | WNOHANG | WNOWAIT) !=
             0 ||
         ending.si_pid != 0;
}

Result<> await(std::string_view what, const std::function<Result<bool>()>& holds) {
  const Instant deadline = cli::now() + settings.patience;
  for (Duration pause = 1ms; cli::now() < deadline; pause = std::min(2 * pause, settings.look)) {
    const Result<bool> held = holds();
    if (!held) return held.error();
    if (*held) return {};
    cli::nap(pause);
  }
  return failure("gave up waiting until {}, after {}", what, format_duration(settings.patience));
}

TrialFleet::TrialFleet(std::string folder, std::string card)
    : folder_(std::move(folder)), card_(std::move(card)) {}

Result<Started> TrialFleet::fork_as(std::string name, int input) {
  Started started{.files = path(std::to_string(++started_)), .name = std::move(name)};
  const auto nothing = open_file("/dev/null", O_RDONLY);
  const auto out = open_file(started.files + ".out", O_WRONLY | O_CREAT);
  const auto err = open_file(started.files + ".err", O_WRONLY | O_CREAT);
  for (const auto* file : {&nothing, &out, &err}) {
    if (!*file) return file->error();
  }
  started.id = ::fork();
  if (started.id < 0) return system_failure("cannot start " + started.name);
  if (started.id > 0) return started;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::dup2(input < 0 ? nothing->get() : input, STDIN_FILENO) < 0 ||
      ::dup2(out->get(), STDOUT_FILENO) < 0 || ::dup2(err->get(), STDERR_FILENO) < 0 ||
      ::chdir(folder_.c_str()) != 0) {
    ::_exit(127);
  }
  return started;
}

Result<Started> TrialFleet::start(Words words, Words variables, int input) {
  auto started = fork_as(fmt::format("`{} {}`", words.at(0), words.at(1)), input);
  if (!started || started->id != 0) return started;
  words.front() = cli::beside_this_executable(words.front());
  variables = environment_with(std::move(variables) + Words{"MESH_DIR=" + path(first_member_),
                                                            "MESH_AUTOSTART=0", "PWD=" + folder_,
                                                            "CUDA_VISIBLE_DEVICES=" + card_});
  ::execve(words.front().c_str(), pointers_to(words).data(), pointers_to(variables).data());
  std::perror(words.front().c_str());
  ::_exit(127);
}

Result<std::string> TrialFleet::aside(std::string name,
                                      const std::function<Result<std::string>()>& work) {
  const auto started = fork_as(std::move(name), -1);
  if (!started) return started.error();
  if (started->id != 0) return finish(*started);
  const Result<std::string> made = work();
  const Result<> said = write_all(made ? STDOUT_FILENO : STDERR_FILENO,
                                  as_bytes(made ? *made : made.error().message));
  ::_exit(made && said ? 0 : 1);
}

Result<Started> TrialFleet::begin(const Words& arguments, int input) {
  return start(Words{"mesh"} + arguments, {}, input);
}

Result<std::string> TrialFleet::finish(const Started& started, int code) {
  int status = 0;
  // The end of a timed job is read off this wait, so it looks often.
  const Instant deadline = cli::now() + settings.patience;
  while (::waitpid(started.id, &status, WNOHANG) == 0) {
    cli::nap(1ms);
    if (cli::now() < deadline) continue;
    ::kill(started.id, SIGKILL);
    return failure("{} did not end in {}: {}", started.name, format_duration(settings.patience),
                   last_words(started));
  }
  if (!WIFEXITED(status) || WEXITSTATUS(status) != code) {
    return failure("{} ended with {}: {}", started.name, describe_ending(status),
                   last_words(started));
  }
  return read_file(started.files + ".out", settings.output_bytes);
}

Result<std::string> TrialFleet::mesh(const Words& arguments, int code) {
  const auto started = begin(arguments);
  return started ? finish(*started, code) : started.error();
}

Result<> TrialFleet::add(const std::string& name) {
  Words variables;
  if (first_member_.empty()) {
    first_member_ = name;
  } else {
    const auto token = mesh({"invite"});
    if (!token) return token.error();
    variables.push_back("MESH_JOIN=" + token->substr(0, token->find('\n')));
  }
  const auto member = start({"mesh-node", "--dir", path(name), "--name", name, "--listen",
                             "127.0.0.1:0", "--when-busy", "ignore"},
                            variables, -1);
  if (!member) return member.error();
  return await(name + " is up", [&]() -> Result<bool> {
    if (has_ended(*member)) {
      return failure("the member {} did not start: {}", name, last_words(*member));
    }
    // A command would wait for a member that is about to give up.
    if (!connect_to_member({path(name)})) return false;
    const auto listed = mesh({"members", "--json"});
    if (!listed) return false;
    const auto rows = nlohmann::json::parse(*listed);
    return std::any_of(rows.begin(), rows.end(), [&](const nlohmann::json& row) {
      return row.at("name") == name && row.at("state") == "up";
    });
  });
}

Error TrialFleet::explained(const Error& error, const std::string& subject) {
  const auto text = mesh({"explain", subject, "--json"});
  if (!text) return error;
  const auto explanation = nlohmann::json::parse(*text);
  std::string message = error.message;
  const auto add_reason = [&](const nlohmann::json& part) {
    const auto why = part.find("why");
    if (why == part.end() || !why->is_string() || why->get<std::string>().empty()) return;
    message += "; " + why->get<std::string>();
  };
  add_reason(explanation);
  for (const auto& score : explanation.value("scores", nlohmann::json::array())) add_reason(score);
  return failure("{}", message);
}

Error TrialFleet::give_up(const Error& error, const std::string& job) {
  Error whole = explained(error, job);
  if (const auto cancelled = mesh({"cancel", job}); !cancelled) {
    whole.message += "; " + cancelled.error().message;
  }
  return whole;
}

}  // namespace mesh::selftest
