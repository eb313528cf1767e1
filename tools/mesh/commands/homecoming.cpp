// Streams each item's archive or payload into its folder, and marks a page once it is on the disk.
#include "commands/homecoming.hpp"

#include <fcntl.h>

#include "base/files.hpp"
#include "client/blobs.hpp"
#include "exec/folder_stream.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

/// Keeps stderr to a screenful.
constexpr std::uint64_t printed_warnings = 10;

const msg::Output* returned_by(const msg::Note& note) {
  if (note.failed) return nullptr;
  for (const msg::Output& output : note.outputs) {
    if (output.stream == msg::Stream::files || output.stream == msg::Stream::payload) {
      return &output;
    }
  }
  return nullptr;
}

}  // namespace

Homecoming::Homecoming(const Invocation& call, const Job& job, const std::string& out,
                       Listener listener)
    : call_(call), job_(job), pattern_(job.spec, out), listener_(std::move(listener)) {}

Result<> Homecoming::take(const std::vector<Stretch>& page) {
  RangeSet fetched;
  const auto bring_all = [&]() -> Result<> {
    for (const Stretch& stretch : page) {
      for (const msg::Note& note : stretch.run->notes) {
        const msg::Output* output = returned_by(note);
        if (output == nullptr || !holds(stretch.range, note.position)) continue;
        const Result<bool> brought = bring(note.position, *output);
        if (!brought) return brought.error();
        if (*brought) fetched.insert(only(note.position));
      }
    }
    return {};
  };
  Result<> outcome = bring_all();
  // A hang-up while it waits for results then leaves no hidden folder behind.
  folder_.reset();
  if (fetched.empty() || !call_.client.connected()) return outcome;
  if (auto synced = unsynced_.sync(); !synced) return synced;
  const auto marked = call_.client.ask<msg::JobChanged>(
      msg::MarkFetched{.job = job_.id, .positions = fetched.ranges()});
  if (outcome && !marked) outcome = marked.error();
  return outcome;
}

Result<bool> Homecoming::bring(std::uint64_t position, const msg::Output& output) {
  if (interrupted()) return failure("interrupted");
  if (const auto entered = enter_folder_of(position); !entered) return entered.error();
  const std::uint64_t item = job_.numbering.number_at(position);
  ++tally_.items;
  unread_ = false;
  const Result<> taken = folder_->take(
      [&](Descriptor empty) {
        if (output.stream == msg::Stream::files) return unpack(output, std::move(empty));
        return write_payload(output, fmt::format("{}.payload", item), empty.get());
      },
      fmt::format("job{}-item{}", raw(job_.id), item),
      [&](const Arrival& arrival) { note(item, arrival); });
  if (taken) return true;
  if (!unread_ || interrupted() || !call_.client.connected()) return taken.error();
  ++tally_.unread_items;
  warn(fmt::format("cannot read the files of item {}: {}", item, taken.error().message));
  return false;
}

Result<> Homecoming::enter_folder_of(std::uint64_t position) {
  if (folder_ && !pattern_.varies()) return {};
  const auto item = pattern_.varies() ? job_.item_at(position) : Item{};
  if (!item) return item.error();
  auto folder = OutFolder::open(pattern_.folder_for(*item), unsynced_);
  if (!folder) return folder.error();
  folder_ = std::move(*folder);
  return {};
}

Result<> Homecoming::pour(const msg::Output& output,
                          const std::function<Result<>(ByteView)>& sink) {
  if (output.hash.empty()) return sink(output.bytes);
  const ReadBlob read = blob_reader(call_.client, output.hash, output.holders);
  for (std::uint64_t done = 0; done < output.size;) {
    if (interrupted()) return failure("interrupted");
    auto bytes = read(output.offset + done, std::min(blob_chunk_bytes, output.size - done));
    if (bytes && bytes->empty()) bytes = failure("they end early");
    unread_ = !bytes;
    if (!bytes) return bytes.error();
    if (auto taken = sink(*bytes); !taken) return taken;
    done += bytes->size();
  }
  return {};
}

Result<> Homecoming::unpack(const msg::Output& output, Descriptor folder) {
  FolderUnpacker unpacker(std::move(folder), {folder_->path(), false});
  Result<> done = pour(output, [&](ByteView bytes) { return unpacker.feed(bytes); });
  if (done) done = unpacker.finish();
  if (!done && done.error().fault == Fault::bad_input) unread_ = true;
  return done;
}

Result<> Homecoming::write_payload(const msg::Output& output, const std::string& name, int folder) {
  const auto trouble = [&] {
    return system_failure(fmt::format("cannot write {} in {}", name, folder_->path()));
  };
  const Descriptor file(::openat(folder, name.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  if (!file) return trouble();
  return pour(output, [&](ByteView bytes) {
    return write_all(file.get(), bytes) ? Result<>{} : trouble();
  });
}

void Homecoming::note(std::uint64_t item, const Arrival& arrival) {
  if (arrival.fate == Arrival::Fate::left_out) {
    ++tally_.left_out;
    warn(fmt::format("item {} returned {}, a link that points outside; it is left out", item,
                     arrival.wanted));
  } else if (arrival.renamed) {
    ++tally_.renamed;
    warn(fmt::format("the name {} is taken in {}, so that of item {} is {}", arrival.wanted,
                     folder_->path(), item, arrival.path));
  }
  if (arrival.is_folder) return;
  if (arrival.fate == Arrival::Fate::present) ++tally_.present;
  if (arrival.fate == Arrival::Fate::written) {
    ++tally_.written;
    tally_.written_bytes += arrival.bytes;
  }
  if (listener_) listener_(item, folder_->path(), arrival);
}

void Homecoming::warn(const std::string& text) {
  if (++warnings_ <= printed_warnings) call_.console.warn(text);
}

void Homecoming::conclude() const {
  const std::string again = call_.command_line(fmt::format("fetch {}", raw(job_.id)));
  if (warnings_ > printed_warnings) {
    call_.console.warn(
        fmt::format("in all, {} got another name and {} left out; `{} --json` lists "
                    "them, and --out 'DIR/{{#}}' gives each item a folder",
                    counted(tally_.renamed, "file"), counted(tally_.left_out, "link"), again));
  }
  if (tally_.unread_items > 0) {
    call_.console.note(fmt::format("the files of {} are still out; `{}` tries again",
                                   counted(tally_.unread_items, "item"), again));
  }
}

void Homecoming::conclude_run() const {
  conclude();
  const auto view = view_job(call_.client, {.job = job_.id});
  if (!view || view->done <= tally_.items) return;
  const std::string items = counted(view->done - tally_.items, "item");
  call_.console.warn(job_.is_program()
                         ? fmt::format("{} returned no payload for --out", items)
                         : fmt::format("--fetch {} matched nothing in {}",
                                       shortened(joined(job_.spec.fetch), 200), items));
}

Result<std::optional<std::string>> out_of_run(const Invocation& call, const Job& job) {
  const bool has_out = call.arguments.has("out");
  if (job.spec.fetch.empty() && (!has_out || !job.spec.image.empty())) {
    return std::optional<std::string>{};
  }
  auto out = anchored_out(has_out ? call.arguments.text("out") : ".");
  if (!out) return out.error();
  return std::optional{std::move(*out)};
}

Result<> check_out_folder(const msg::JobSpec& spec) {
  if (spec.out.empty() && spec.fetch.empty()) return {};
  const auto out = spec.out.empty() ? anchored_out(".") : spec.out;
  if (!out) return out.error();
  const OutPattern pattern(spec, *out);
  if (pattern.varies()) return {};
  UnsyncedFiles unsynced;
  const auto folder = OutFolder::open(pattern.folder_for({}), unsynced);
  Result<> usable = folder ? unsynced.sync() : folder.error();
  if (folder && ::access(folder->path().c_str(), W_OK) != 0) {
    usable = system_failure("cannot write in " + folder->path());
  }
  if (usable) return {};
  return bad_input("{}; choose another folder with --out", usable.error().message);
}

}  // namespace mesh::cli
