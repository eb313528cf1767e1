// `run` and `submit`: checks a job against the fleet, uploads its files and submits it.
#include <algorithm>

#include "base/files.hpp"
#include "base/system_random.hpp"
#include "base/units.hpp"
#include "client/blobs.hpp"
#include "client/fleet.hpp"
#include "client/from_afar.hpp"
#include "client/sent_files.hpp"
#include "commands/follow.hpp"
#include "commands/homecoming.hpp"
#include "commands/interactive.hpp"
#include "commands/prospects.hpp"
#include "commands/result_lines.hpp"
#include "commands/script_submit.hpp"
#include "exec/job_files.hpp"
#include "exec/open_mpi.hpp"
#include "exec/runnable.hpp"
#include "input/file_options.hpp"
#include "input/job_draft.hpp"
#include "input/retention.hpp"
#include "input/script_option.hpp"
#include "input/terminal_option.hpp"
#include "show/interrupt.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

/// One line that a shell would read back as the item's words.
std::string dry_line(const Job& job, const CommandTemplate& command, const Item& item) {
  Words words;
  if (job.is_program()) {
    words = {job.spec.programs.front().name, std::to_string(item.number)};
    if (!item.cells.empty()) words.push_back(item.value());
  } else {
    words = command.argv(item);
  }
  for (std::string& word : words) word = shell_word(word);
  return joined(words, " ") + "\n";
}

void append_json_words(std::string& line, std::string_view name, const Words& words) {
  line += fmt::format(R"(,"{}":[)", name);
  for (const std::string& word : words) {
    if (&word != &words.front()) line += ',';
    append_json_string(line, word);
  }
  line += ']';
}

std::string dry_json(const Job& job, const CommandTemplate& command, const Item& item) {
  std::string line;
  open_json_item(line, job, item);
  if (job.is_program()) {
    append_json_bytes(line, "program", job.spec.programs.front().name);
    return line + "}\n";
  }
  Words words = command.argv(item);
  append_json_words(line, "command", words);
  if (!std::all_of(words.begin(), words.end(), is_utf8)) {
    for (std::string& word : words) word = to_hex(word);
    append_json_words(line, "command_hex", words);
  }
  return line + "}\n";
}

Result<Exit> dry_run(const Invocation& call, const JobDraft& draft) {
  ReadBlob list;
  if (draft.item_list) {
    list = [&](std::uint64_t offset, std::size_t length) {
      return read_at(draft.item_list.get(), offset, length);
    };
  }
  const Job job(JobId::none, draft.spec, list);
  const CommandTemplate command(job.spec);
  const FilePatterns files(job.spec);
  const auto line_of = call.wants_json() ? dry_json : dry_line;
  for (std::uint64_t at = 0; at < job.numbering.count() && call.console.write_error() == 0; ++at) {
    const auto item = job.item_at(at);
    if (!item) return item.error();
    call.console.print(line_of(job, command, files.as_seen(*item)));
  }
  return Exit::success;
}

/// Returns whether it warned.
bool warn_of_size(const Fleet& fleet, const msg::JobSpec& spec, Console& console) {
  const auto could = [&](const Member& member) {
    return member.is_among(spec.on) && (member.joining() || member.fits(spec));
  };
  if (std::any_of(fleet.members.begin(), fleet.members.end(), could)) return false;
  std::string needs = needs_of(spec);
  if (needs.starts_with("a ")) needs.erase(0, 2);
  console.warn(fmt::format(
      "no member{} offers the {} that one item needs, so the job waits until one does; see `mesh "
      "members`",
      spec.on.empty() ? "" : " named by --on", needs));
  return true;
}

/// The usual job, which can run here and asks for nothing special, needs no question at all.
Result<> check_against_fleet(const Invocation& call, JobDraft& draft) {
  msg::JobSpec spec = draft.spec;
  // A required path may appear later, and the job waits for that.
  spec.require.clear();
  if (auto served = check_not_open_mpi(spec); !served) return served;
  const bool remote = call.client.place().remote;
  const Result<> here = spec.segments.empty() || remote ? Result<>{} : check_runnable(spec);
  const bool sized = !spec.cpus_unsaid || call.arguments.has("mem") || spec.gpu_millis > 0 ||
                     spec.gpu_mem_bytes > 0 || kernels_in(spec) > 0;
  if (here && !remote && !sized && spec.on.empty()) return {};
  const auto fleet = read_fleet(call.client);
  if (!fleet) return fleet.error();
  for (const std::string& name : spec.on) {
    if (const auto member = fleet->named(name); !member) return in_option("on", member.error());
  }
  if (!here && !may_run_somewhere(call.client, *fleet, spec)) {
    return bad_input("no member can run this job: {}", here.error().message);
  }
  if (remote && !spec.segments.empty()) {
    const Result<> there = check_on_members(call.client, *fleet, spec);
    if (!there) return bad_input("no member can run this job: {}", there.error().message);
  }
  draft.too_large = sized && warn_of_size(*fleet, spec, call.console);
  return {};
}

Result<> upload_files(Client& client, JobDraft& draft) {
  if (!draft.spec.send.empty()) {
    auto hash = upload_sent_files(client, draft.spec);
    if (!hash) return hash.error();
    draft.spec.sent = std::move(*hash);
  }
  if (draft.item_list) {
    auto hash = upload_blob(client, draft.item_list.get());
    if (!hash) return hash.error();
    draft.spec.item_list = std::move(*hash);
    draft.item_list.reset();
  }
  for (std::size_t index = 0; index < draft.programs.size(); ++index) {
    auto hash = upload_blob(client, draft.programs[index].get());
    if (!hash) return hash.error();
    draft.spec.programs[index].hash = std::move(*hash);
  }
  return {};
}

/// Costs a question, so only a job that has business on this host names it.
Result<> name_origin(Client& client, msg::JobSpec& spec) {
  if (client.place().remote) return check_needs_no_origin(spec);
  if (spec.send_each.empty() && spec.image.empty()) return {};
  const auto status = client.ask<msg::Status>(msg::StatusQuery{});
  if (!status) return status.error();
  spec.origin = status->member;
  return {};
}

/// Everything before the submit itself. With --dry-run the fleet is left alone.
Result<JobDraft> prepare(const Invocation& call) {
  if (const auto fit = check_terminal_option(call.arguments); !fit) return fit.error();
  auto draft = draft_job(call.arguments);
  if (!draft) return draft;
  attach_script(call.arguments, draft->spec);
  read_terminal_option(call.arguments, draft->spec);
  if (const auto read = read_file_options(call.arguments, *draft); !read) return read.error();
  if (const auto read = read_retention(call.arguments, draft->spec); !read) return read.error();
  for (const std::string& warning : draft->warnings) call.console.warn(warning);
  if (call.arguments.has("dry-run")) return draft;
  if (const auto fit = check_against_fleet(call, *draft); !fit) return fit.error();
  if (const auto named = name_origin(call.client, draft->spec); !named) return named.error();
  if (const auto sent = upload_files(call.client, *draft); !sent) return sent.error();
  return draft;
}

Result<msg::Submitted> send(const Invocation& call, const msg::JobSpec& spec) {
  auto submitted = call.client.ask<msg::Submitted>(msg::SubmitJob{.spec = encode(spec).copy()});
  if (submitted && submitted->existed) {
    call.console.note(fmt::format("job {} has the key '{}' already, so nothing new was submitted",
                                  raw(submitted->job), spec.key));
  }
  return submitted;
}

/// `run` needs no question for this, since it follows the job.
void warn_of_prospects(const Invocation& call, const JobDraft& draft, JobId id) {
  call.console.flush();
  const auto view = glance_at(call.client, id);
  if (!view) return;
  if (view->state == msg::JobState::cancelled && !draft.spec.after.empty()) {
    call.console.warn(fmt::format("job {} is cancelled: {}", raw(id), view->reason));
  } else if (!draft.too_large) {
    warn_if_never(call, *view);
  }
}

Result<Exit> submit(const Invocation& call) {
  if (call.arguments.has("pty")) {
    return bad_input("--pty needs a client that stays; use `mesh run --pty`");
  }
  const auto draft = prepare(call);
  if (!draft) return draft.error();
  if (call.arguments.has("dry-run")) return dry_run(call, *draft);
  const auto submitted = send(call, draft->spec);
  if (!submitted) return submitted.error();
  if (call.wants_json()) {
    call.show(Record{{"id", raw(submitted->job)}, {"existed", submitted->existed}});
  } else {
    call.console.print(fmt::format("{}\n", raw(submitted->job)));
  }
  warn_of_prospects(call, *draft, submitted->job);
  if (!draft->spec.fetch.empty() || !draft->spec.out.empty()) {
    call.console.flush();
    call.console.note(fmt::format("its files stay in the fleet until `{}` brings them here",
                                  call.command_line(fmt::format("fetch {}", raw(submitted->job)))));
  }
  return Exit::success;
}

Result<Exit> run(const Invocation& call) {
  const bool dry = call.arguments.has("dry-run");
  // Scripts find the job's id on the first line.
  if (!dry) call.console.hold_messages();
  auto draft = prepare(call);
  if (!draft) return draft.error();
  if (dry) return dry_run(call, *draft);
  if (const auto usable = check_out_folder(draft->spec); !usable) return usable.error();
  while (draft->spec.ranks != 0 && draft->spec.follower == 0)
    draft->spec.follower = random_number();
  // An interrupt from here on waits for the id, since the job may exist and must be cancelled.
  const InterruptCatcher catcher;
  const auto submitted = send(call, draft->spec);
  if (!submitted) return interrupted() ? Result<Exit>{Exit::interrupted} : submitted.error();
  call.console.release_messages(fmt::format("job {}", raw(submitted->job)));
  if (draft->spec.open && !submitted->existed) {
    call.console.note(fmt::format("it takes the items of `{}` until `{}`",
                                  call.command_line(fmt::format("add {}", raw(submitted->job))),
                                  call.command_line(fmt::format("close {}", raw(submitted->job)))));
  }
  if (draft->spec.terminal != 0) {
    return attend_job(call, Job(submitted->job, draft->spec, call.client));
  }
  if (!submitted->existed) {
    return follow_job(call, Job(submitted->job, draft->spec, call.client), draft->too_large);
  }
  auto earlier = open_job(call.client, submitted->job, {.outwait_stale_refusal = true});
  if (!earlier) return earlier.error();
  // That is another client.
  earlier->spec.follower = 0;
  return follow_job(call, *earlier);
}

std::vector<Option> submit_options() {
  std::vector<Option> options = job_options();
  options.insert(std::ranges::find(options, "shell", &Option::name), script_option);
  for (const Option& option : file_options()) options.push_back(option);
  options.insert(
      options.end(),
      {terminal_option,
       {"keep-order", "", "Have `run` print outputs in the order of items or ranks", 'k'},
       {"tag", "", "Have `run` begin each line with its item's value or rank, and a tab"},
       {"json", "", "Print JSON; `run` and --dry-run print a line for each item"}});
  return options;
}

Result<Exit> run_any(const Invocation& call) {
  return perform_with_script(call, "run", submit_options, run);
}

Result<Exit> submit_any(const Invocation& call) {
  return perform_with_script(call, "submit", submit_options, submit);
}

}  // namespace

std::vector<Command> submit_commands() {
  constexpr std::string_view command = "[--] COMMAND [ARG]...";
  return {
      {{.name = "run",
        .summary = "Submit a job, print its output and wait for it; Ctrl-C cancels",
        .operands = Operands::command,
        .operand_name = command,
        .options = submit_options(),
        .examples = {"mesh run --each-line files.txt -- gzip -k {}",
                     "mesh run -a 1-100 -k --shell 'simulate --seed {} | tail -1'",
                     "mesh run --csv cases.csv -- convert {source} -resize {size} out/{#}.png",
                     "ls *.wav | mesh run --each-line - --send {} --fetch {.}.flac -- flac {}"}},
       run_any},
      {{.name = "submit",
        .summary = "Submit a job and print its id",
        .operands = Operands::command,
        .operand_name = command,
        .options = submit_options(),
        .examples = {"id=$(mesh submit -a 1-1000%8 --attempts 3 -- ./train --seed {})",
                     "mesh submit --script job.sbatch input.dat"}},
       submit_any},
  };
}

}  // namespace mesh::cli
