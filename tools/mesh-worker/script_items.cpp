// Writes a copied script, sets Slurm's variables, and opens the files of --output and --error.
#include "script_items.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/files.hpp"
#include "exec/numbering.hpp"

namespace mesh::worker {
namespace {

constexpr std::size_t widest_slurm_number = 10;

void add_array_bounds(const msg::JobSpec& spec, std::vector<std::string>& variables) {
  if (spec.endless || spec.open || spec.segments.empty()) return;
  const Numbering numbering(spec.segments);
  variables.insert(
      variables.end(),
      {fmt::format("SLURM_ARRAY_TASK_COUNT={}", numbering.count()),
       fmt::format("SLURM_ARRAY_TASK_MIN={}", numbering.number_at(0)),
       fmt::format("SLURM_ARRAY_TASK_MAX={}", numbering.number_at(numbering.count() - 1)),
       fmt::format("SLURM_ARRAY_TASK_STEP={}",
                   spec.segments.size() == 1 ? spec.segments.front().step() : 1)});
}

/// A failure shows when the file is opened.
void make_folders_above(const std::string& path) {
  for (auto end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1)) {
    ::mkdir(path.substr(0, end).c_str(), 0777);
  }
}

}  // namespace

// SLURM_JOBID and SLURM_NODELIST stay unset: by them Open MPI and MPICH decide to call srun.
ScriptItems::ScriptItems(const Assignment& job, const std::string& own)
    : job_(job), script_(unpack_script(job.spec.setup)), folder_(own + "/script") {
  const msg::JobSpec& spec = job.spec;
  const std::string& name = spec.command.front();
  path_ = folder_ + "/" + name.substr(name.rfind('/') + 1);
  if (!script_.for_slurm) return;
  constants_ = {
      "SLURM_JOB_NAME=" + slurm_name(), "SLURM_SUBMIT_DIR=" + script_.submit_folder,
      fmt::format("SLURM_CPUS_ON_NODE={}", spec.cpus),
      fmt::format("SLURM_CPUS_PER_TASK={}", std::max(spec.cpus / std::max(script_.tasks, 1U), 1U))};
  if (spec.mem_bytes != 0) {
    constants_.push_back(fmt::format("SLURM_MEM_PER_NODE={}", spec.mem_bytes >> 20U));
  }
  if (script_.tasks != 0) {
    constants_.insert(constants_.end(), {fmt::format("SLURM_NTASKS={}", script_.tasks),
                                         "SLURM_PROCID=0", "SLURM_LOCALID=0", "SLURM_NODEID=0"});
  }
  if (script_.is_array) {
    constants_.push_back(fmt::format("SLURM_ARRAY_JOB_ID={}", raw(job.start.job)));
    add_array_bounds(spec, constants_);
  }
}

Result<> ScriptItems::lead(std::vector<std::string>& arguments) const {
  // An earlier item may have removed it.
  if (::access(path_.c_str(), R_OK) != 0) {
    ::mkdir(folder_.c_str(), S_IRWXU);
    const auto file = open_file(path_, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IXUSR);
    const Result<> written = file ? write_all(file->get(), as_bytes(script_.text)) : file.error();
    if (!written) return failure("cannot write the job's script: {}", written.error().message);
  }
  arguments.front() = path_;
  const std::vector<std::string> interpreter = interpreter_of(script_.text);
  arguments.insert(arguments.begin(), interpreter.begin(), interpreter.end());
  return {};
}

void ScriptItems::add_variables(std::vector<std::string>& environment, std::uint64_t item) const {
  if (!script_.for_slurm) return;
  std::vector<std::string> variables = constants_;
  variables.push_back("SLURM_JOB_ID=" + slurm_id(item));
  if (script_.is_array) variables.push_back(fmt::format("SLURM_ARRAY_TASK_ID={}", item));
  for (const std::string& variable : variables) {
    const std::string_view name = std::string_view{variable}.substr(0, variable.find('=') + 1);
    const auto sets_it = [&](const std::string& one) { return one.starts_with(name); };
    if (std::ranges::none_of(job_.spec.env, sets_it)) environment.push_back(variable);
  }
}

Result<OutputFiles> ScriptItems::open_outputs(std::uint64_t item) const {
  OutputFiles files;
  for (const auto& [pattern, file] :
       {std::pair{&script_.output, &files.out}, std::pair{&script_.error, &files.err}}) {
    if (pattern->empty()) continue;
    auto opened = open_output(file_name(*pattern, item));
    if (!opened) return opened.error();
    *file = std::move(*opened);
  }
  return files;
}

std::string ScriptItems::slurm_id(std::uint64_t item) const {
  const std::string job = std::to_string(raw(job_.start.job));
  return script_.is_array ? fmt::format("{}_{}", job, item) : job;
}

std::string ScriptItems::slurm_name() const {
  return job_.spec.name.empty() ? job_.spec.command.front() : job_.spec.name;
}

std::string ScriptItems::file_name(std::string_view pattern, std::uint64_t item) const {
  const auto symbol = [&](char letter, std::size_t width) -> std::optional<std::string> {
    const auto padded = [&](std::uint64_t number) {
      const std::string digits = std::to_string(number);
      return std::string(width - std::min(width, digits.size()), '0') + digits;
    };
    std::string job = padded(raw(job_.start.job));
    switch (letter) {
      case '%':
        return "%";
      case 'A':
        return job;
      case 'a':
        return padded(item);
      case 'b':
        return padded(item % 10);
      case 'j':
      case 'J':
        return script_.is_array ? fmt::format("{}_{}", job, item) : job;
      case 'n':
      case 't':
        return padded(0);
      case 'N':
        return job_.start.member_name;
      case 's':
        return "batch";
      case 'u':
        return job_.spec.user;
      case 'x':
        return slurm_name();
      default:
        return std::nullopt;
    }
  };
  std::string name = pattern.starts_with('/') ? "" : job_.spec.cwd + "/";
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '%') {
      std::size_t width = 0;
      const char* letter = std::from_chars(pattern.data() + at + 1, pattern.end(), width).ptr;
      const auto value = letter == pattern.end()
                             ? std::nullopt
                             : symbol(*letter, std::min(width, widest_slurm_number));
      if (value) {
        name += *value;
        at = static_cast<std::size_t>(letter - pattern.data());
        continue;
      }
    }
    name += pattern[at];
  }
  return name;
}

/// With O_APPEND, streams and items that share a file do not write over each other. With
/// O_NONBLOCK, a named pipe that nobody reads cannot hold the worker up.
Result<Descriptor> ScriptItems::open_output(const std::string& path) const {
  make_folders_above(path);
  const int flags = O_WRONLY | O_CREAT | O_NOCTTY | O_APPEND | (script_.appends ? 0 : O_TRUNC);
  auto file = open_file(path, flags | O_NONBLOCK, 0666);
  if (!file) {
    return failure("{}; change the script's #SBATCH --output or --error", file.error().message);
  }
  ::fcntl(file->get(), F_SETFL, O_APPEND);
  return file;
}

}  // namespace mesh::worker
