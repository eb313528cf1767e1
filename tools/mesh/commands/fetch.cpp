// `fetch`: brings a job's files here, at any time.
#include "commands/fetch.hpp"

#include "base/units.hpp"
#include "client/ownership.hpp"
#include "commands/homecoming.hpp"
#include "commands/picture.hpp"
#include "input/array.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

Result<RangeSet> chosen_items(const Invocation& call, const Job& job) {
  if (!call.arguments.has("item")) return job.positions();
  auto positions = select_items(call.arguments.text("item"), job.numbering);
  if (!positions) return in_option("item", positions.error());
  return positions;
}

Result<std::string> chosen_out(const Invocation& call, const Job& job) {
  if (!call.arguments.has("out")) return job.spec.out.empty() ? anchored_out(".") : job.spec.out;
  if (call.arguments.text("out").empty()) {
    return bad_input("--out is empty; give it a value or leave it out");
  }
  return anchored_out(call.arguments.text("out"));
}

Record file_record(std::uint64_t item, const std::string& folder, const Arrival& arrival) {
  const bool left_out = arrival.fate == Arrival::Fate::left_out;
  const char* kept = arrival.fate == Arrival::Fate::written ? "written" : "present";
  return {{"item", item},
          {"name", arrival.wanted},
          {"path", left_out ? Value{} : Value{folder + "/" + arrival.path}},
          {"status", std::string{left_out ? "left_out" : kept}},
          {"renamed", !left_out && arrival.path != arrival.wanted},
          {"size_bytes", arrival.bytes}};
}

std::string summary(const Job& job, const Homecoming::Tally& tally) {
  std::string text = tally.items == 0
                         ? fmt::format("found no files in job {}", raw(job.id))
                         : fmt::format("fetched {} ({}) of {}", counted(tally.written, "file"),
                                       format_size(tally.written_bytes),
                                       counted(tally.items - tally.unread_items, "item"));
  if (tally.present > 0) text += fmt::format("; {} already here", tally.present);
  if (!has_ended(job.view.state)) text += "; the job has not ended, so more may come";
  return text;
}

Result<Exit> fetch_files(const Invocation& call, const Job& job) {
  if (job.spec.fetch.empty() && !job.is_program()) {
    return bad_input("job {} returns no files, since it has no --fetch; `{}` prints its output",
                     raw(job.id), call.command_line(fmt::format("logs {}", raw(job.id))));
  }
  auto wanted = chosen_items(call, job);
  if (!wanted) return wanted.error();
  const auto out = chosen_out(call, job);
  if (!out) return out.error();
  Homecoming files(call, job, *out, [&](auto item, const auto& folder, const Arrival& arrival) {
    if (call.wants_json()) call.console.print(to_json(file_record(item, folder, arrival)));
  });
  // So that no half-written folder stays behind.
  const InterruptCatcher catcher;
  call.client.set_interruptible(true);
  for (ResultReader results(call.client, job.id, std::move(*wanted), Order::standing);
       !results.finished();) {
    const auto page = results.next();
    const Result<> taken = page ? files.take(*page) : page.error();
    if (interrupted()) return Exit::interrupted;
    if (!taken) return taken.error();
    call.console.flush();
    call.console.set_progress("fetched " + counted(files.tally().items, "item"));
  }
  call.console.set_progress({});
  call.console.note(summary(job, files.tally()));
  files.conclude();
  return files.tally().unread_items > 0 ? Exit::failed : Exit::success;
}

Result<Exit> fetch_image(const Invocation& call, const Job& job) {
  const auto out = chosen_out(call, job);
  if (!out) return out.error();
  const OutPattern pattern(job.spec, *out);
  if (call.arguments.has("item") || pattern.varies()) {
    return bad_input("the items of job {} make one picture; leave out --item and placeholders",
                     raw(job.id));
  }
  UnsyncedFiles unsynced;
  const auto folder = OutFolder::open(pattern.folder_for({}), unsynced);
  const Result<> usable = folder ? unsynced.sync() : folder.error();
  if (!usable) return bad_input("{}; choose another folder with --out", usable.error().message);
  const auto picture = fetch_picture(call.client, job, folder->path());
  if (!picture) return picture.error();
  const bool whole = picture->trouble.empty();
  call.confirm(
      "wrote " + picture->path + (has_ended(job.view.state) ? "" : "; the job has not ended"),
      {{"path", picture->path}, {"trouble", whole ? Value{} : Value{picture->trouble}}});
  if (whole) return Exit::success;
  call.console.note(picture->trouble);
  return Exit::failed;
}

Result<Exit> fetch(const Invocation& call) {
  const auto id = parse_job_id(call.arguments.operands.front());
  if (!id) return id.error();
  const auto job = open_job(call.client, *id);
  if (!job) return job.error();
  // Another's job comes without its patterns and its image, and would seem to have neither.
  if (job->spec.image.empty() && job->spec.fetch.empty()) {
    const auto own = check_own(call.client, fmt::format("job {}", raw(*id)), job->spec.user);
    if (!own) return own.error();
  }
  return job->spec.image.empty() ? fetch_files(call, *job) : fetch_image(call, *job);
}

}  // namespace

Command fetch_command() {
  return {{.name = "fetch",
           .summary = "Bring a job's files, or its picture, here",
           .operands = Operands::one,
           .operand_name = "ID",
           .options = {{"item", "SPEC", "Only these items, such as 7 or 1-10,20"},
                       {"out", "DIR", "Where they go (default: the job's --out, or this folder)"},
                       {"json", "", "Print a line of JSON for each file"}},
           .examples = {"mesh fetch 7", "mesh fetch 7 --item 1-10 --out 'results/{#}'"}},
          fetch};
}

}  // namespace mesh::cli
