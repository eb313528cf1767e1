// Looks a command up as execvp would, and foresees why the kernel would refuse it.
#include "exec/runnable.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <optional>

#include "base/files.hpp"
#include "exec/elf_file.hpp"
#include "exec/job_files.hpp"
#include "exec/placeholders.hpp"
#include "exec/script_copy.hpp"
#include "exec/shared_object.hpp"

namespace mesh {
namespace {

constexpr std::string_view default_search_path = "/usr/local/bin:/usr/bin:/bin";
/// More than the kernel reads of a `#!` line.
constexpr std::size_t head_bytes = 512;

std::string in_folder(const msg::JobSpec& spec, const std::string& path) {
  return path.starts_with('/') || spec.cwd.empty() ? path : spec.cwd + "/" + path;
}

/// Nothing if there is no such file, so that a search goes on in silence.
std::optional<Result<std::string>> try_file(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  if (S_ISDIR(status.st_mode)) return bad_input("{} is a directory, not a command", path);
  if (!S_ISREG(status.st_mode)) return bad_input("{} is not a regular file", path);
  if (::access(path.c_str(), X_OK) == 0) return path;
  if ((status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)) == 0) {
    return bad_input("{0} is not executable: it has no run bit; set it with chmod +x {0}", path);
  }
  return bad_input("{} may not be run by this user, or from this file system", path);
}

Result<std::string> locate(const std::string& word, const msg::JobSpec& spec) {
  if (word.empty()) return bad_input("command not found: its name is empty");
  if (word.find('/') != std::string_view::npos) {
    const std::string path = in_folder(spec, word);
    return try_file(path).value_or(bad_input("command not found: there is no file {}", path));
  }
  std::optional<Error> first_refusal;
  const std::string_view folders = search_path(spec);
  for (std::size_t start = 0; start <= folders.size();) {
    const std::string_view folder = folders.substr(start, folders.find(':', start) - start);
    start += folder.size() + 1;
    const auto found =
        try_file(in_folder(spec, fmt::format("{}/{}", folder.empty() ? "." : folder, word)));
    if (found && *found) return *found;
    if (found && !first_refusal) first_refusal = found->error();
  }
  if (first_refusal) return *first_refusal;
  std::string advice = "check its spelling";
  if (word.find(' ') != std::string_view::npos)
    advice = "give each argument as its own word, or use --shell";
  if (try_file(in_folder(spec, word))) advice = "for the file in the job's folder write ./" + word;
  return bad_input("command not found: '{}' is not in the job's PATH; {}", word, advice);
}

std::string take_word(std::string_view& line) {
  line.remove_prefix(std::min(line.size(), line.find_first_not_of(" \t")));
  const std::string_view word = line.substr(0, line.find_first_of(" \t"));
  line.remove_prefix(word.size());
  return std::string{word};
}

Error no_interpreter(const std::string& path, const std::string& interpreter) {
  return bad_input("{} needs the interpreter {}, which is missing or cannot run; install it", path,
                   interpreter);
}

bool is_script(std::string_view head) {
  return head.starts_with("#!") || head.find('\0') == std::string_view::npos;
}

Result<> check_line_ends(const std::string& path, std::string_view head) {
  if (!head.substr(0, head.find('\n')).ends_with('\r')) return {};
  return bad_input("{0} has CRLF (Windows) line ends; convert it with sed -i 's/\\r$//' {0}", path);
}

Result<> check_script(const std::string& path, std::string_view head, const msg::JobSpec& spec) {
  if (auto ends = check_line_ends(path, head); !ends) return ends;
  std::string_view line = head.substr(0, head.find('\n'));
  if (!line.starts_with("#!")) return {};
  line.remove_prefix(2);
  const std::string interpreter = take_word(line);
  if (interpreter.empty()) return {};
  if (::access(in_folder(spec, interpreter).c_str(), X_OK) != 0) {
    return no_interpreter(path, interpreter);
  }
  const std::string named = take_word(line);
  const bool by_name = interpreter.ends_with("/env") && !named.empty() && !named.starts_with('-') &&
                       named.find('=') == std::string_view::npos;
  if (by_name && !locate(named, spec)) return no_interpreter(path, named);
  return {};
}

Result<> check_content(const std::string& path, const msg::JobSpec& spec) {
  // A file may be runnable and not readable.
  const auto file = open_file(path, O_RDONLY);
  if (!file) return {};
  if (const auto elf = ElfFile::open(file->get())) {
    const std::string loader = elf->interpreter();
    if (loader.empty() || ::access(loader.c_str(), F_OK) == 0) return {};
    return no_interpreter(path, loader);
  }
  const auto head = read_at(file->get(), 0, head_bytes);
  if (!head || !is_script(as_text(*head))) return {};
  return check_script(path, as_text(*head), spec);
}

Result<> check_folder(const std::string& folder) {
  if (folder.empty() || ::access((folder + "/.").c_str(), X_OK) == 0) return {};
  if (errno == ENOENT) {
    return bad_input("no such folder: {}; create it, or choose another with --cwd", folder);
  }
  return bad_input("cannot enter the folder {}: {}; choose another with --cwd", folder,
                   errno_text(errno));
}

}  // namespace

std::string_view search_path(const msg::JobSpec& spec) {
  const auto found = std::find_if(spec.env.rbegin(), spec.env.rend(),
                                  [](const std::string& one) { return one.starts_with("PATH="); });
  return found == spec.env.rend() ? default_search_path : std::string_view{*found}.substr(5);
}

Result<std::string> find_command(const std::string& word, const msg::JobSpec& spec) {
  auto path = locate(word, spec);
  if (!path) return path;
  if (const auto sound = check_content(*path, spec); !sound) return sound.error();
  return path;
}

Result<> check_runnable(const msg::JobSpec& spec) {
  if (auto folder = check_folder(has_scratch_folder(spec) ? "" : spec.cwd); !folder) return folder;
  for (const std::string& required : spec.require) {
    const std::string path = in_folder(spec, required);
    if (::access(path.c_str(), F_OK) != 0) {
      return bad_input("the required path {} is missing: {}", path, errno_text(errno));
    }
  }
  if (runs_script_copy(spec)) {
    return check_script(spec.command.front(), unpack_script(spec.setup).text, spec);
  }
  if (spec.command.empty() || CommandTemplate(spec).varies(0) || runs_from_scratch_folder(spec)) {
    return {};
  }
  if (const auto found = find_command(spec.command.front(), spec); !found) return found.error();
  return {};
}

bool runs_from_scratch_folder(const msg::JobSpec& spec) {
  if (!has_scratch_folder(spec) || spec.command.empty()) return false;
  const std::string& word = spec.command.front();
  return !word.starts_with('/') && word.find('/') != std::string_view::npos &&
         !CommandTemplate(spec).varies(0);
}

Result<> check_sent_command(const msg::JobSpec& spec) {
  if (!runs_from_scratch_folder(spec)) return {};
  const auto found = find_command(spec.command.front(), spec);
  return found ? Result<>{} : found.error();
}

Result<> check_command_file(const std::string& path) {
  const auto found = locate(path, {});
  if (!found) return found.error();
  const auto file = open_file(path, O_RDONLY);
  const auto head = file ? read_at(file->get(), 0, head_bytes) : file.error();
  return head && is_script(as_text(*head)) ? check_line_ends(path, as_text(*head)) : Result<>{};
}

Result<ProgramFile> inspect_program(const std::string& path, ProgramUse use) {
  const bool for_ranks = use == ProgramUse::ranks;
  const char* entry_point = for_ranks ? rank_entry_point : program_entry_point;
  const std::string advice = fmt::format("build a program with -shared -fPIC against mesh/{}.h",
                                         for_ranks ? "rank" : "program");
  const auto object = open_shared_object(path, advice);
  if (!object) return object.error();
  const ElfFile& elf = object->elf;
  if (!elf.lacks_symbol(entry_point)) return ProgramFile{elf.arch()};
  if (!elf.lacks_symbol(rank_entry_point)) {
    return bad_input("{} is a program for the ranks of a gang, not for items; add -n N", path);
  }
  if (!elf.lacks_symbol(program_entry_point)) {
    return bad_input("{} is a program for items, and lacks the entry point {}; leave out -n, or {}",
                     path, entry_point, advice);
  }
  if (!elf.lacks_symbol(service_entry_point)) {
    return bad_input("{} is a service, not a program for jobs; use `mesh deploy NAME --program`",
                     path);
  }
  return no_entry_point(elf, path, entry_point, advice);
}

}  // namespace mesh
