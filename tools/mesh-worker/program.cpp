// Loads a program, and is the host of the ABI in mesh/program.h.
#include "program.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/membarrier.h>
#include <mesh/program.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "added_inputs.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "batches.hpp"
#include "exec/declining.hpp"
#include "exec/item_list.hpp"
#include "exec/numbering.hpp"
#include "exec/processes.hpp"
#include "exec/runnable.hpp"
#include "exec/shared_object.hpp"
#include "keeper.hpp"
#include "packs.hpp"
#include "pinning.hpp"
#include "user.hpp"

namespace mesh::worker {
namespace {

/// Enough to hide the cost of a call, and few enough that their values stay in the cache.
constexpr std::uint64_t items_per_call = 4096;

static_assert(sizeof(std::atomic<std::uint64_t>) == sizeof(std::uint64_t) &&
              sizeof(std::atomic<std::uint32_t>) == sizeof(std::uint32_t));

class Host {
 public:
  explicit Host(Assignment& job)
      : job_(job),
        packs_(job.setup.spool_prefix),
        batches_(job, [this] { packs_.end_batch(); }),
        numbering_(job.spec.segments) {
    // Without the kernel's fences, each item passes through Batches::next and its own.
    const bool fenced =
        ::syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED, 0, 0) == 0;
    most_items_ = fenced ? items_per_call : 1;
    if (job.spec.open) added_.emplace(job.channel, batches_);
  }

  void serve() {
    map_list();
    const std::string path = locate();
    enter_job();
    load(path);
    set_up();
    job_.channel.send(msg::WorkerReady{});
    while (batches_.begin()) {
      current_ = {};
      if (pinning_.follow(batches_.slot(), job_.channel)) {
        ::setenv("MESH_CPUS", pinning_.list().c_str(), 1);
      }
      packs_.begin_batch(batches_.slot(), batches_.serial());
      while (auto span = batches_.next(most_items_)) {
        if (added_) span->count = std::min(span->count, added_->reach(span->position));
        if (span->count > 0) run(*span);
        if (shortage_.empty() && !packs_.keep_small()) note_shortage();
        if (!shortage_.empty()) refuse(shortage_, msg::Refusal::no_room);
      }
    }
    if (program_.teardown != nullptr) program_.teardown(state_);
    std::fflush(nullptr);
  }

 private:
  /// What is known of the item that last called the host.
  struct Current {
    std::uint64_t position = UINT64_MAX;
    std::size_t output_bytes = 0;
    std::uint64_t payload_bytes = 0;
    bool failed = false;
    bool has_cells = false;
    bool has_line = false;
  };

  [[noreturn]] void refuse(std::string why, msg::Refusal refusal = msg::Refusal::unusable) {
    job_.channel.refuse(refusal, std::move(why));
  }

  /// Users know a program by its own name, and not by its place among the blobs.
  std::string renamed(std::string text, const std::string& path) const {
    const auto& variants = job_.spec.programs;
    const std::size_t variant = job_.start.variant;
    const std::size_t place = text.find(path);
    if (place == std::string::npos || variant >= variants.size()) return text;
    return text.replace(place, path.size(), variants[variant].name);
  }

  void map_list() {
    if (job_.start.item_list.empty()) return;
    const auto file = open_file(job_.start.item_list, O_RDONLY);
    if (!file) refuse(file.error().message, msg::Refusal::missing);
    const auto size = static_cast<std::size_t>(::lseek(file->get(), 0, SEEK_END));
    const void* bytes = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file->get(), 0);
    if (bytes == MAP_FAILED) {
      const int error = errno;
      refuse("cannot map the item list: " + describe_shortage(error),
             is_shortage(error) ? msg::Refusal::no_room : msg::Refusal::unusable);
    }
    const auto list = ItemList::open({static_cast<const std::uint8_t*>(bytes), size});
    if (!list) refuse(list.error().message);
    list_ = *list;
  }

  /// The program's path, in a form that holds in the job's folder too.
  std::string locate() {
    const std::string& path = job_.start.program;
    const std::unique_ptr<char, void (*)(void*)> whole(
        is_borrowed(path) ? ::strdup(path.c_str()) : ::realpath(path.c_str(), nullptr), std::free);
    if (!whole) refuse(system_failure("cannot open " + path).message, msg::Refusal::missing);
    if (const auto file = inspect_program(path); !file) refuse(renamed(file.error().message, path));
    return whole.get();
  }

  void enter_job() {
    if (!job_.spec.cwd.empty() && ::chdir(job_.spec.cwd.c_str()) != 0) {
      refuse(system_failure("cannot enter " + job_.spec.cwd).message, msg::Refusal::missing);
    }
    environment_ = job_.environment();
    ::clearenv();
    for (std::string& variable : environment_) ::putenv(variable.data());
  }

  void load(const std::string& path) {
    void* library = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* entry = library == nullptr ? nullptr : ::dlsym(library, program_entry_point);
    if (entry == nullptr) refuse("cannot load the program: " + renamed(::dlerror(), path));
    const mesh_program* given = reinterpret_cast<decltype(&mesh_program_entry)>(entry)();
    if (given == nullptr) refuse("the program's mesh_program_entry returned null");
    std::memcpy(&program_, given, std::min(given->size, sizeof program_));
    if (program_.abi_version != MESH_ABI_VERSION) {
      refuse(fmt::format(
          "the program has ABI version {} and this mesh has {}; build it with this mesh's headers",
          program_.abi_version, MESH_ABI_VERSION));
    }
    if (program_.run == nullptr) refuse("the program's mesh_program has no run function");
  }

  void set_up() {
    if (program_.setup == nullptr) return;
    std::vector<mesh_bytes> columns;
    columns.reserve(job_.spec.columns.size());
    for (const std::string& name : job_.spec.columns) columns.push_back({name.data(), name.size()});
    std::array<char, max_why_bytes + 1> error{};
    const mesh_setup setup{.size = sizeof(mesh_setup),
                           .op = job_.spec.op,
                           .text = job_.spec.setup.c_str(),
                           .columns = columns.data(),
                           .column_count = columns.size(),
                           .error = error.data(),
                           .error_size = max_why_bytes};
    const int code = program_.setup(&setup, &state_);
    if (code == 0) return;
    if (code == MESH_NOT_HERE) {
      refuse(
          std::string{program_declines} + (error[0] == '\0' ? "it gave no reason" : error.data()),
          msg::Refusal::missing);
    }
    refuse("the program's setup failed: " +
           (error[0] == '\0' ? fmt::format("it returned {}", code) : error.data()));
  }

  void run(const Batches::Span& span) {
    BatchSlot& slot = batches_.slot();
    const msg::Segment items = numbering_.from(span.position);
    const mesh_range range{
        .size = sizeof(mesh_range),
        .first = items.first(),
        .step = items.step(),
        .count = std::min(span.count, items.count()),
        .values = span.values,
        .position = span.position,
        .cursor = reinterpret_cast<std::uint64_t*>(&slot.cursor),
        .attention = reinterpret_cast<const std::uint32_t*>(&slot.attention),
        .host = this,
        .input = [](void* host) { return self(host).input(); },
        .cells = [](void* host, const mesh_bytes** cells) { return self(host).cells(cells); },
        .output = [](void* host, const void* data,
                     std::size_t size) { self(host).output(data, size); },
        .fail = [](void* host, const char* why) { self(host).fail(why); },
        .payload = [](void* host, const void* data,
                      std::size_t size) { self(host).payload(data, size); },
        .shared = [](void* host) { return self(host).shared(); }};
    program_.run(state_, &range);
    const std::uint64_t reached = slot.cursor;
    if (reached >= range.position + range.count) return;
    // Short of its count, `run` may return only because mesh_next said so.
    if (slot.attention != 0 && current_.position != reached) return;
    fail("the program's run function returned in the middle of this item; loop on mesh_next");
    slot.cursor = reached + 1;
  }

  static Host& self(void* host) { return *static_cast<Host*>(host); }

  Current& current() {
    const std::uint64_t position = batches_.slot().cursor.load(std::memory_order_relaxed);
    if (current_.position != position) current_ = {.position = position};
    return current_;
  }

  std::size_t cells(const mesh_bytes** cells) {
    if (list_ && !std::exchange(current().has_cells, true)) {
      if (!list_->view(current_.position, views_))
        refuse(list_->at(current_.position).error().message);
      cells_.clear();
      for (const std::string_view cell : views_) cells_.push_back({cell.data(), cell.size()});
    }
    if (added_) cells_.assign(1, bytes_of(added_->input(current().position)));
    *cells = cells_.data();
    return cells_.size();
  }

  mesh_bytes input() {
    const mesh_bytes* first = nullptr;
    const std::size_t count = cells(&first);
    if (count <= 1) return count == 0 ? mesh_bytes{"", 0} : *first;
    if (!std::exchange(current_.has_line, true))
      line_ = value_of(Cells(views_.begin(), views_.end()));
    return {line_.data(), line_.size()};
  }

  mesh_bytes shared() const { return bytes_of(added_ ? added_->shared() : std::string_view{}); }

  /// Never null, so that it may be passed to memcpy.
  static mesh_bytes bytes_of(std::string_view text) {
    return {text.empty() ? "" : text.data(), text.size()};
  }

  void output(const void* data, std::size_t size) {
    Current& item = current();
    if (size > MESH_MAX_OUTPUT_BYTES - item.output_bytes) {
      fail("its output is over the limit of 4KiB; return large results as a payload");
      return;
    }
    if (size == 0) return;
    item.output_bytes += size;
    msg::Note note{.position = item.position};
    note.outputs.push_back({.bytes = to_bytes({static_cast<const std::uint8_t*>(data), size})});
    add_note(note);
  }

  void payload(const void* data, std::size_t size) {
    Current& item = current();
    if (item.failed || size == 0) return;
    const auto limit =
        std::min<std::uint64_t>(job_.setup.output_limit_bytes, MESH_MAX_PAYLOAD_BYTES);
    if (size > limit - item.payload_bytes) {
      fail(fmt::format("its payload is over the limit of {}; split it among more items",
                       format_size(limit))
               .c_str());
    } else if (packs_.append({static_cast<const std::uint8_t*>(data), size})) {
      item.payload_bytes += size;
      msg::Note note{.position = item.position};
      note.outputs.push_back({.stream = msg::Stream::payload, .size = size});
      add_note(note);
    } else if (errno == EFAULT) {
      fail("it passed mesh_payload memory that cannot be read; check the pointer and the size");
    } else {
      note_shortage();
      fail(shortage_.c_str());
    }
  }

  /// Lets the running item end, and starts no other: they would all fail in the same way.
  void note_shortage() {
    const int error = errno;
    const std::string& prefix = job_.setup.spool_prefix;
    shortage_ = fmt::format("cannot keep an item's payload in {}: {}",
                            prefix.substr(0, prefix.rfind('/')), describe_shortage(error));
    batches_.slot().attention = 1;
  }

  void add_note(const msg::Note& note) {
    batches_.add_note(note);
    if (shortage_.empty() && !packs_.keep_small()) note_shortage();
  }

  void fail(const char* why) {
    if (std::exchange(current().failed, true)) return;
    if (why == nullptr || *why == '\0') why = "failed, and gave no reason";
    packs_.discard();
    add_note({.position = current_.position,
              .failed = true,
              .why = {why, ::strnlen(why, max_why_bytes)}});
  }

  Assignment& job_;
  Packs packs_;
  Batches batches_;
  Pinning pinning_;
  Numbering numbering_;
  std::uint64_t most_items_ = 1;
  /// putenv keeps pointers into these.
  std::vector<std::string> environment_;
  mesh_program program_{};
  void* state_ = nullptr;

  std::optional<ItemList> list_;
  std::optional<AddedInputs> added_;
  Current current_;
  std::vector<std::string_view> views_;
  std::vector<mesh_bytes> cells_;
  std::string line_;
  /// Why payloads cannot be written here, once that is so.
  std::string shortage_;
};

}  // namespace

void run_program(Assignment& job) {
  fork_under_keeper(job);
  Host(job).serve();
  ::_exit(0);
}

}  // namespace mesh::worker
