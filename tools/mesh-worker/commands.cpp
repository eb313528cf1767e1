// Builds each item's arguments and environment, and tells the item's faults from the host's.
#include "commands.hpp"

#include <fcntl.h>

#include <cerrno>
#include <charconv>
#include <tuple>

#include "added_inputs.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "exec/numbering.hpp"
#include "exec/open_mpi.hpp"
#include "exec/placeholders.hpp"
#include "exec/processes.hpp"
#include "exec/runnable.hpp"
#include "exec/service_files.hpp"
#include "exec/use_watch.hpp"
#include "mpich_topology.hpp"
#include "pinning.hpp"
#include "running_command.hpp"
#include "scratch_folder.hpp"
#include "script_items.hpp"

namespace mesh::worker {
namespace {

/// As shells report a command that could not be started.
constexpr int cannot_run = 126;
constexpr int not_found = 127;

/// Earlier items may leave one part in this many of --mem taken.
constexpr std::uint64_t leftover_parts = 16;
constexpr std::size_t max_stat_bytes = 65536;

/// Files in a tmpfs stay charged to the cgroup that wrote them, and cannot be reclaimed.
bool is_cluttered(const SharedUse& use) {
  if (use.events_path.front() == '\0') return false;
  const std::string events = use.events_path.data();
  const auto stat = read_file(events.substr(0, events.rfind('/')) + "/memory.stat", max_stat_bytes);
  if (!stat) return false;
  constexpr std::string_view key = "\nshmem ";
  std::uint64_t bytes = 0;
  if (const std::size_t at = stat->find(key); at != std::string::npos) {
    std::from_chars(stat->data() + at + key.size(), stat->data() + stat->size(), bytes);
  }
  return bytes > use.limit_bytes / leftover_parts;
}

/// Linux takes no argument or variable of 32 pages.
std::size_t too_long_for_exec() {
  return 32 * static_cast<std::size_t>(::getpagesize());
}

Outcome unstarted(int code, const std::string& why) {
  return {code, {.failed = true, .why = why.substr(0, max_why_bytes)}};
}

std::string spool_of(const Assignment& job) {
  const std::string& prefix = job.setup.spool_prefix;
  return prefix.substr(0, prefix.rfind('/'));
}

class Commands {
 public:
  Commands(Assignment& job, ScratchFolder* scratch, const ScriptItems* script,
           std::string rank_home)
      : job_(job),
        scratch_(scratch),
        script_(script),
        rank_home_(std::move(rank_home)),
        batches_(job),
        numbering_(job.spec.segments),
        command_(job.spec),
        environment_(job.environment()) {
    child_signals_ = hear_children();
    if (!child_signals_) refuse_for_room(errno);
    if (job.spec.open) added_.emplace(job.channel, batches_);
    if (job.start.item_list.empty()) return;
    auto list = open_file(job.start.item_list, O_RDONLY);
    if (!list) job.channel.refuse(msg::Refusal::missing, list.error().message);
    list_ = std::move(*list);
  }

  void serve() {
    job_.channel.send(msg::WorkerReady{});
    while (batches_.begin()) {
      pinning_.follow(batches_.slot(), job_.channel);
      while (const auto span = batches_.next(1)) {
        if (added_ && added_->reach(span->position) == 0) continue;
        std::optional<Outcome> outcome = scratch_ != nullptr
                                             ? run_in_scratch_folder(span->position)
                                             : run(item_at(span->position), span->position);
        if (!outcome) continue;
        outcome->note.position = span->position;
        batches_.add_note(outcome->note);
        *span->values = outcome->value;
        batches_.slot().cursor = span->position + 1;
        if (outcome->note.out_of_memory) make_way();
        if (!outcome->spool_failure.empty()) {
          // The items after it may fare better elsewhere.
          job_.channel.refuse(msg::Refusal::no_room, outcome->spool_failure);
        }
        if (is_cluttered(job_.memory.use)) make_way();
      }
      // The result is out, and need not wait for this. The next life reports what is left.
      if (!rank_home_.empty()) std::ignore = remove_tree(rank_home_);
    }
  }

 private:
  /// The next item gets a new process, and so a cgroup that holds nothing of the last one's.
  [[noreturn]] void make_way() {
    publish_use(job_.memory.use, false);
    batches_.slot().parked = 1;
    leave(0);
  }

  /// Read and not mapped, because an item's peak memory starts from the worker's.
  Item item_at(std::uint64_t position) {
    Item item{.number = numbering_.number_at(position)};
    if (added_) {
      // So much is already more than the kernel takes, and the item fails for that.
      item.cells.emplace_back(added_->input(position).substr(0, too_long_for_exec()));
      added_->shed_pages();
    }
    if (!list_) return item;
    auto cells = read_item([this](std::uint64_t offset,
                                  std::size_t size) { return read_at(list_.get(), offset, size); },
                           position);
    if (!cells) job_.channel.refuse(msg::Refusal::unusable, cells.error().message);
    item.cells = std::move(*cells);
    return item;
  }

  std::optional<Outcome> run_in_scratch_folder(std::uint64_t position) {
    const Item item = scratch_->as_seen(item_at(position));
    const Result<bool> filled = scratch_->fill_for(position, batches_);
    std::optional<Outcome> outcome;
    if (!filled) {
      outcome = unstarted(cannot_run, filled.error().message);
    } else if (*filled) {
      outcome = run(item, position);
    }
    if (outcome) {
      const std::string& prefix = job_.setup.spool_prefix;
      scratch_->gather(item, spool_path(prefix, batches_.serial(), position, msg::Stream::files),
                       *outcome);
    }
    scratch_->empty();
    return outcome;
  }

  std::optional<Outcome> run(const Item& item, std::uint64_t position) {
    const std::string value = item.value();
    if (value.find('\0') != std::string::npos) {
      return unstarted(cannot_run, "its value holds a NUL byte, which no argument can");
    }
    std::vector<std::string> arguments = command_.argv(item);
    OutputFiles outputs;
    if (script_ != nullptr) {
      if (const auto led = script_->lead(arguments); !led) {
        job_.channel.refuse(msg::Refusal::no_room, led.error().message);
      }
      auto opened = script_->open_outputs(item.number);
      if (!opened) return unstarted(cannot_run, opened.error().message);
      outputs = std::move(*opened);
    }
    if (path_.empty() || command_.varies(0)) {
      auto found = find_command(arguments.front(), job_.spec);
      if (!found) return not_started(arguments.front(), ENOENT);
      path_ = std::move(*found);
    }
    if (const auto served = check_not_open_mpi(path_, job_.spec); !served) {
      return unstarted(cannot_run, served.error().message);
    }
    std::optional<CommandRank> rank;
    if (!rank_home_.empty() && !rank.emplace(job_, batches_, rank_home_).restore()) {
      return std::nullopt;
    }
    const std::size_t shared = environment_.size();
    if (rank) rank->add_variables(environment_);
    // The survey is not made under the job's CUDA_VISIBLE_DEVICES, so it would show other cards.
    if (rank && job_.start.gpus.empty()) add_mpich_topology(environment_, path_, spool_of(job_));
    add_open_mpi_guard(environment_, job_.spec);
    environment_.push_back("MESH_ITEM=" + std::to_string(item.number));
    environment_.push_back("MESH_VALUE=" + value);
    environment_.push_back("MESH_ATTEMPT=" + std::to_string(batches_.slot().attempt));
    if (!pinning_.list().empty()) environment_.push_back("MESH_CPUS=" + pinning_.list());
    if (script_ != nullptr) script_->add_variables(environment_, item.number);
    std::optional<Outcome> outcome =
        execute(std::move(arguments), position, rank ? &*rank : nullptr, outputs);
    environment_.resize(shared);
    return outcome;
  }

  std::optional<Outcome> execute(std::vector<std::string> arguments, std::uint64_t position,
                                 CommandRank* rank, const OutputFiles& outputs) {
    std::optional<Terminal> terminal;
    if (job_.spec.terminal != 0) {
      if (!terminal.emplace(job_, batches_).open()) refuse_terminal(errno);
      if (!terminal->await_client()) {
        if (batches_.aborted()) return std::nullopt;
        return unstarted(cannot_run, terminal->why_hung_up());
      }
    }
    RunningCommand running(job_, batches_, child_signals_.get(), position,
                           terminal ? &*terminal : nullptr, rank);
    const auto start = [&](const std::string& path) {
      return running.start({.path = path.c_str(),
                            .arguments = pointers_to(arguments).data(),
                            .environment = pointers_to(environment_).data(),
                            .folder = job_.spec.cwd.c_str(),
                            .out = outputs.out.get(),
                            .err = outputs.err.get()});
    };
    const std::string word = arguments.front();
    int error = start(path_);
    // A script with no #! line is the shell's, as it is for xargs and execvp.
    if (error == ENOEXEC && is_text_file(path_)) {
      arguments.front() = path_;
      arguments.insert(arguments.begin(), "/bin/sh");
      error = start(arguments.front());
    }
    return error == 0 ? running.finish() : not_started(word, error);
  }

  /// Refuses if every other item would fare the same on this host.
  Outcome not_started(const std::string& word, int error) {
    if (is_shortage(error)) refuse_for_room(error);
    if (const auto runnable = check_runnable(job_.spec); !runnable) {
      job_.channel.refuse(msg::Refusal::missing, runnable.error().message);
    }
    path_.clear();
    if (const auto found = find_command(word, job_.spec); !found) {
      const std::string& why = found.error().message;
      return unstarted(why.starts_with("command not found") ? not_found : cannot_run, why);
    }
    if (error == E2BIG) {
      return unstarted(cannot_run,
                       "its arguments and environment are over the kernel's limit of 128KiB each, "
                       "or a quarter of ulimit -s in all; pass the data in a file");
    }
    return unstarted(cannot_run, fmt::format("cannot run {}: {}", word, errno_text(error)));
  }

  [[noreturn]] void refuse_for_room(int error) {
    job_.channel.refuse(msg::Refusal::no_room, "cannot start an item: " + describe_shortage(error));
  }

  [[noreturn]] void refuse_terminal(int error) {
    job_.channel.refuse(
        msg::Refusal::missing,
        fmt::format("cannot open a terminal: {}; check /dev/pts, and the sysctl kernel.pty.max",
                    errno_text(error)));
  }

  Assignment& job_;
  ScratchFolder* scratch_;
  /// Null unless the job is a --script.
  const ScriptItems* script_;
  /// Where a rank's life has its folder.
  std::string rank_home_;
  Batches batches_;
  Pinning pinning_;
  Numbering numbering_;
  CommandTemplate command_;
  std::vector<std::string> environment_;
  Descriptor child_signals_;
  Descriptor list_;
  std::optional<AddedInputs> added_;
  /// The file that the command's first word was last found to name.
  std::string path_;
};

}  // namespace

void run_commands(Assignment& job, ScratchFolder* scratch, const msg::FilesPrepared* files) {
  std::string rank_home;
  std::optional<ScriptItems> script;
  if (job.spec.ranks != 0 || runs_script_copy(job.spec)) {
    const std::string own = files_folder(spool_of(job), files->own);
    // The scratch folder may have made it. Any other failure shows when it is first used.
    ::mkdir(own.c_str(), S_IRWXU);
    if (job.spec.ranks != 0) rank_home = own + "/rank";
    if (runs_script_copy(job.spec)) script.emplace(job, own);
  }
  Commands(job, scratch, script ? &*script : nullptr, std::move(rank_home)).serve();
  leave(0);
}

}  // namespace mesh::worker
