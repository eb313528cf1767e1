// Carries mail between a test's thread and the actors.
#include "bench.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <csignal>
#include <thread>

#include "base/files.hpp"
#include "exec/gpu_worker.hpp"
#include "exec/numbering.hpp"
#include "exec/worker.hpp"
#include "schema/feeding.hpp"
#include "schema/parcels.hpp"

namespace mesh::test {
namespace {

constexpr Duration patience = 60s;
constexpr MemberId member{1};
constexpr Address parent = remote(member, Role::executor);
constexpr Address tester = remote(member, Role::client);

/// A courier that only numbers the workers' own folders, and shows the test what parts they want.
class FolderNumbers final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override {
    if (mail.payload.is<msg::PrepareFiles>()) context.reply(msg::FilesPrepared{.own = ++last_});
    if (mail.payload.is<msg::WantPart>()) context.send(parent, mail.payload);
  }

 private:
  std::uint64_t last_ = 0;
};

}  // namespace

void eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) FAIL("the condition never held");
    std::this_thread::sleep_for(1ms);
  }
}

bool mentions(std::string_view text, std::string_view part) {
  if (text.find(part) != std::string_view::npos) return true;
  MESSAGE("the text is: ", std::string{text});
  return false;
}

bool none_alive(const std::vector<pid_t>& ids) {
  return std::none_of(ids.begin(), ids.end(), [](pid_t id) { return ::kill(id, 0) == 0; });
}

std::string write_list(const Scratch& folder, const std::vector<Cells>& items) {
  std::string path = folder / "list";
  const auto file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
  ItemListWriter writer(file->get());
  REQUIRE(std::all_of(items.begin(), items.end(),
                      [&](const Cells& item) { return static_cast<bool>(writer.add_row(item)); }));
  REQUIRE(writer.finish());
  return path;
}

std::string Heard::output(std::uint64_t position, msg::Stream stream) const {
  for (const msg::Output& one : notes.at(position).outputs) {
    if (one.stream != stream) continue;
    std::string bytes =
        one.path.empty() ? std::string{as_text(one.bytes)} : *read_file(one.path, SIZE_MAX);
    CHECK(bytes.size() == one.size);
    return bytes;
  }
  return {};
}

/// Passes the test's mail to the worker that its tag names, and all other mail to the test.
class WorkerBench::Parent final : public Actor {
 public:
  explicit Parent(WorkerBench& bench) : bench_(bench) {}

  void receive(const Envelope& mail, Context& context) override {
    if (mail.from != tester) {
      const std::lock_guard lock(bench_.mutex_);
      bench_.inbox_.push_back(mail.payload);
      bench_.arrived_.notify_one();
    } else if (mail.payload.is<msg::WorkerStart>()) {
      context.spawn(local(Role::worker, mail.tag), mail.payload);
    } else {
      context.send(local(Role::worker, mail.tag), mail.payload);
    }
  }

 private:
  WorkerBench& bench_;
};

WorkerBench::WorkerBench()
    : settings{.executable = MESH_WORKER, .spool = spool.path()},
      spec{.segments = {{1, 1, item_limit - 1}},
           .cwd = folder.path(),
           .env = {"PATH=/usr/bin:/bin"}},
      runtime_(Runtime::threaded(1)) {
  site_ = runtime_->add_site(member, [this](const Address& address) -> std::unique_ptr<Actor> {
    if (address.role == Role::courier) return std::make_unique<FolderNumbers>();
    if (address.role != Role::worker) return std::make_unique<Parent>(*this);
    if (start.variant < spec.programs.size() &&
        spec.programs[start.variant].form != msg::Form::native) {
      return std::make_unique<GpuWorker>(settings, GpuSettings{});
    }
    return std::make_unique<Worker>(settings);
  });
  site_->start(parent, msg::Start{});
  site_->start(remote(member, Role::courier), msg::Start{});
}

void WorkerBench::use_program(const std::string& path) {
  start.program = path;
  spec.programs = {{.name = "mine.so", .hash = path.substr(path.rfind('/') + 1)}};
}

void WorkerBench::use_antic(const std::string& antic, std::int64_t victim) {
  use_program(MESH_TEST_PROGRAMS "/antics.so");
  spec.setup = antic;
  spec.op = victim;
}

void WorkerBench::spawn() {
  ++key;
  start.spec = encode(spec).copy();
  tell(start);
}

void WorkerBench::spawn_ready() {
  spawn();
  await<msg::WorkerReady>();
}

msg::WorkerRefused WorkerBench::refusal() {
  spawn();
  auto refused = await<msg::WorkerRefused>();
  CHECK(await<msg::Exited>().failure.empty());
  return refused;
}

void WorkerBench::tell(Payload payload) {
  site_->post({.from = tester, .to = parent, .tag = key, .payload = std::move(payload)});
}

void WorkerBench::assign(std::uint64_t batch, Range range) {
  tell(msg::WorkerAssign{.batch = batch, .range = range, .attempt = 2});
}

Range WorkerBench::trim(std::uint64_t batch, std::uint64_t count) {
  tell(msg::WorkerTrim{.batch = batch, .count = count});
  return await<msg::WorkerTrimmed>().range;
}

msg::Peeked WorkerBench::peek(std::uint64_t position, std::uint64_t offset, msg::Stream stream) {
  tell(msg::Peek{.job = start.job, .position = position, .stream = stream, .offset = offset});
  return await<msg::Peeked>();
}

void WorkerBench::retire() {
  tell(msg::WorkerRetire{});
  CHECK(await<msg::Exited>().failure.empty());
}

void WorkerBench::halt() {
  site_.reset();
  runtime_.reset();
}

Payload WorkerBench::take(std::optional<Kind> kind) {
  std::unique_lock lock(mutex_);
  auto found = inbox_.end();
  arrived_.wait_for(lock, patience, [&] {
    found = std::find_if(inbox_.begin(), inbox_.end(), [&](const Payload& one) {
      return !kind || one.kind() == kind || one.is<msg::WorkerRefused>();
    });
    return found != inbox_.end();
  });
  if (found == inbox_.end()) FAIL("the message never came");
  if (found->is<msg::WorkerRefused>() && found->kind() != kind) {
    FAIL("refused: ", found->as<msg::WorkerRefused>()->why);
  }
  Payload payload = *found;
  inbox_.erase(found);
  return payload;
}

void WorkerBench::hear_results() {
  const Payload payload = take(kind_of<msg::WorkerResults>);
  msg::WorkerResults results = payload.as<msg::WorkerResults>().value();
  Heard& heard = heard_[results.batch];
  CHECK(!heard.ended);
  heard.ended = results.ended;
  heard.largest_message_bytes = std::max(heard.largest_message_bytes, payload.bytes().size());
  if (!is_empty(results.lost)) heard.lost = results.lost;
  for (msg::Run& run : results.runs) {
    CHECK((heard.done.empty() || heard.done.back().end() == run.range.first()));
    CHECK(run.attempt == 2);
    REQUIRE(run.values.size() == (run.sparse ? run.positions.size() : length(run.range)));
    heard.done.insert(run.range);
    if (!run.sparse) heard.values.insert(heard.values.end(), run.values.begin(), run.values.end());
    for (std::size_t index = 0; index < run.positions.size(); ++index) {
      heard.sparse_values[run.positions[index]] = run.values[index];
    }
    for (msg::Note& note : run.notes) {
      if (!holds(run.range, note.position)) FAIL("a note lies outside its run");
      heard.notes[note.position] = std::move(note);
    }
  }
}

const Heard& WorkerBench::await_end(std::uint64_t batch) {
  while (!heard_[batch].ended) hear_results();
  return heard_[batch];
}

const Heard& WorkerBench::await_done(std::uint64_t batch, std::uint64_t count) {
  while (heard_[batch].done.count() < count) hear_results();
  return heard_[batch];
}

const Heard& WorkerBench::run(std::uint64_t count) {
  spawn_ready();
  heard_.erase(1);
  assign(1, {0, count});
  const Heard& heard = await_end(1);
  REQUIRE(heard.done.count() == count);
  return heard;
}

std::string WorkerBench::read(std::string_view name) const {
  const auto content = read_file(folder / name, SIZE_MAX);
  return content ? *content : std::string{};
}

pid_t parent_of(pid_t id) {
  const std::string stat = *read_file(fmt::format("/proc/{}/stat", id), SIZE_MAX);
  return std::stoi(stat.substr(stat.rfind(") ") + 4));
}

std::vector<pid_t> await_pids_in(const Scratch& folder, std::size_t count) {
  std::string lines;
  eventually([&] {
    const auto content = read_file(folder / "pids", SIZE_MAX);
    lines = content ? *content : "";
    return static_cast<std::size_t>(std::count(lines.begin(), lines.end(), '\n')) >= count;
  });
  std::vector<pid_t> ids;
  for (std::size_t at = 0; ids.size() < count; at = lines.find('\n', at) + 1) {
    ids.push_back(std::stoi(lines.substr(at)));
  }
  return ids;
}

bool WorkerBench::spool_is_empty() const {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(spool.path().c_str()), ::closedir);
  while (const dirent* entry = ::readdir(listing.get())) {
    if (entry->d_name[0] != '.') return false;
  }
  return true;
}

}  // namespace mesh::test
