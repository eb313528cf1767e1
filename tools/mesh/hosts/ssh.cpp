// Words one session's command line and input, and reads its outcome.
#include "hosts/ssh.hpp"

#include <algorithm>
#include <atomic>
#include <sstream>
#include <thread>

#include "base/units.hpp"
#include "exec/processes.hpp"
#include "hosts/child.hpp"
#include "hosts/settings.hpp"

namespace mesh::cli::hosts {
namespace {

constexpr int ssh_failure_code = 255;

/// All that the login shell sees, which may be csh or fish. It has sh read a size and that much of
/// a script, and no byte of what follows on stdin.
constexpr std::string_view remote_command =
    R"sh(exec sh -c 'read -r size && eval "$(dd bs=1 count="$size" 2>/dev/null)"')sh";

std::string quoted_for_sh(std::string_view word) {
  std::string quoted = " '";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

std::string session_input(const ListedHost& host, const Errand& errand) {
  std::string script = "set --" + quoted_for_sh(errand.kind) + quoted_for_sh(host.name) +
                       quoted_for_sh(host.dir) + quoted_for_sh(errand.bundle_id);
  for (const std::string& word : errand.words) script += quoted_for_sh(word);
  script += "\n";
  script += errands_text();
  std::string input = fmt::format("{}\n{}", script.size(), script);
  input += errand.input;
  return input;
}

/// ssh keeps the first value that it is given for each option.
Words session_command(const Words& options, const ListedHost& host) {
  Words words{"ssh", "-T"};
  if (!host.user.empty()) words.insert(words.end(), {"-l", host.user});
  if (!host.ssh_port.empty()) words.insert(words.end(), {"-p", host.ssh_port});
  words.insert(words.end(), options.begin(), options.end());
  words.insert(words.end(),
               {"-o", "BatchMode=yes", "-o", "ClearAllForwardings=yes", "-o", "RemoteCommand=none",
                "-o", fmt::format("ConnectTimeout={}", HostSettings::connect_timeout / 1s), "--",
                host.host, std::string{remote_command}});
  return words;
}

Answers answers_in(const std::string& printed) {
  constexpr std::string_view mark = "mesh-says ";
  Answers answers;
  std::istringstream lines(printed);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t blank = line.find(' ', mark.size());
    if (!line.starts_with(mark) || blank == std::string::npos) continue;
    answers[line.substr(mark.size(), blank - mark.size())] = line.substr(blank + 1);
  }
  return answers;
}

Error session_failure(std::string complaint) {
  const auto has = [&](std::string_view words) { return complaint.find(words) != complaint.npos; };
  std::string_view advice = "see that plain ssh reaches it";
  if (has("Permission denied (")) {
    advice = "no password is asked for, so give it your key with ssh-copy-id, or run ssh-add";
  } else if (has("IDENTIFICATION HAS CHANGED")) {
    advice = "its host key has changed; run plain ssh to see more";
  } else if (has("Host key verification failed")) {
    advice = "log in once with plain ssh, or add -o StrictHostKeyChecking=accept-new";
  }
  std::erase(complaint, '\r');
  std::string line = last_line(complaint);
  if (line.ends_with('.')) line.pop_back();
  return unavailable("{}; {}", line.empty() ? "ssh failed" : line, advice);
}

}  // namespace

Result<Answers> Ssh::send(const ListedHost& host, const Errand& errand) const {
  const auto end = run_child({.words = session_command(options, host),
                              .input = session_input(host, errand),
                              .limit = timeout,
                              .out_bytes = HostSettings::answer_bytes});
  if (!end) return unavailable("{}", end.error().message);
  Answers answers = answers_in(end->out);
  if (answers.contains("finished")) return answers;
  if (answers.contains("error")) return failure("{}", answers["error"]);
  if (end->timed_out) {
    return unavailable("no answer in {}; see that plain ssh reaches it, or raise --host-timeout",
                       format_duration(timeout));
  }
  if (end->code == ssh_failure_code) return session_failure(end->err);
  const std::string said = last_line(end->err.empty() ? end->out : end->err);
  return unavailable("its shell stopped early{}{}; the login must run commands, and not read stdin",
                     said.empty() ? "" : ": ", said);
}

void Ssh::for_each(std::size_t count, const std::function<void(std::size_t)>& task) const {
  std::atomic<std::size_t> next = 0;
  std::vector<std::jthread> threads(std::min(parallel, count));
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (std::size_t index = next++; index < count; index = next++) task(index);
    });
  }
}

}  // namespace mesh::cli::hosts
