// Carries mail between a test's thread and the runners.
#include "runner_bench.hpp"

#include <sys/stat.h>

#include "base/boot_time.hpp"
#include "exec/runner.hpp"
#include "exec/service_program.hpp"

namespace mesh::test {
namespace {

constexpr Duration runner_patience = 60s;
constexpr MemberId runner_member{1};
constexpr MemberId runner_tester{2};
constexpr Address runner_parent = remote(runner_member, Role::service);

}  // namespace

/// The test posts its mail as if from the actor that it is for, on another member. This passes it
/// on, and all other mail to the test.
class RunnerBench::Parent final : public Actor {
 public:
  explicit Parent(RunnerBench& bench) : bench_(bench) {}

  void receive(const Envelope& mail, Context& context) override {
    if (mail.from.member != runner_tester) {
      Envelope kept = mail;
      if (const auto exited = mail.payload.as<msg::Exited>()) kept.from.key = exited->key;
      const std::lock_guard lock(bench_.mutex_);
      bench_.inbox_.push_back(std::move(kept));
      bench_.arrived_.notify_one();
    } else if (mail.payload.is<msg::RunnerStart>() || mail.payload.is<msg::Start>()) {
      context.spawn(mail.from.on(MemberId::none), mail.payload);
    } else {
      context.send(mail.from.on(MemberId::none), mail.payload, mail.tag);
    }
  }

 private:
  RunnerBench& bench_;
};

RunnerBench::RunnerBench()
    : settings{.executable = MESH_WORKER, .spool = state / "spool", .services = services()},
      work{.cwd = folder.path(), .env = {"PATH=/usr/bin:/bin"}},
      runtime_(Runtime::threaded(1)) {
  ::mkdir(settings.spool.c_str(), S_IRWXU);
  site_ =
      runtime_->add_site(runner_member, [this](const Address& address) -> std::unique_ptr<Actor> {
        if (address.role == Role::runner) return std::make_unique<Runner>(settings);
        if (address.role == Role::service) return std::make_unique<Parent>(*this);
        return std::make_unique<ServiceDisk>(StateFolder{state.path()}, disk_settings);
      });
  site_->start(runner_parent, msg::Done{});
}

void RunnerBench::use_program(const std::string& path) {
  const auto declared = read_declaration(path);
  REQUIRE(declared);
  spec.layout = declared->layout;
  spec.view_limit_bytes = declared->view_limit_bytes;
  start.program = path;
  work.programs = {{.name = "mine.so", .hash = path.substr(path.rfind('/') + 1)}};
}

void RunnerBench::spawn(msg::Origin origin) {
  key = ++last_instance_;
  spec.work = {work};
  start.spec = {spec};
  start.instance = msg::InstanceId{key};
  start.origin = origin;
  if (origin != msg::Origin::folder) start.folder = start.instance;
  tell(start);
}

msg::RunnerLoaded RunnerBench::load(msg::Origin origin) {
  spawn(origin);
  return await<msg::RunnerLoaded>();
}

void RunnerBench::permit(Duration lasting) {
  tell(msg::RunnerPermit{.until_ns = (boot_time() + lasting).time_since_epoch().count()});
}

void RunnerBench::run() {
  permit();
  expect<msg::RunnerRunning>(msg::RunnerRun{});
}

void RunnerBench::launch() {
  load();
  run();
}

void RunnerBench::freeze() {
  expect<msg::RunnerFrozen>(msg::RunnerFreeze{});
}

void RunnerBench::end(const msg::RunnerEnd& how) {
  tell(how);
  CHECK(await<msg::Exited>().failure.empty());
}

msg::RunnerFailed RunnerBench::failure() {
  auto failed = await<msg::RunnerFailed>();
  CHECK(await<msg::Exited>().failure.empty());
  return failed;
}

void RunnerBench::halt() {
  site_.reset();
  runtime_.reset();
}

void RunnerBench::post(Address to, Payload payload, std::uint64_t tag) {
  site_->post({.from = to.on(runner_tester),
               .to = runner_parent,
               .tag = tag,
               .payload = std::move(payload)});
}

void RunnerBench::tell(Payload payload, std::uint64_t tag) {
  post(local(Role::runner, key), std::move(payload), tag);
}

Payload RunnerBench::ask(Payload request) {
  tell(std::move(request), ++last_tag_);
  return take(std::nullopt, last_tag_).payload;
}

msg::RunnerAnswer RunnerBench::try_call(std::string_view words) {
  tell(msg::RunnerCall{.call = ++last_tag_, .bytes = to_bytes(as_bytes(words))});
  while (true) {
    msg::RunnerTurn turn = await<msg::RunnerTurn>();
    if (!turn.answers.empty() && turn.answers.back().call == last_tag_) return turn.answers.back();
  }
}

std::string RunnerBench::call(std::string_view words) {
  const msg::RunnerAnswer answer = try_call(words);
  std::string text{as_text(answer.bytes)};
  if (answer.refused) FAIL("refused: ", text);
  return text;
}

msg::RunnerRoundBegun RunnerBench::copy_round(std::uint64_t from, std::uint64_t to, bool first) {
  const std::uint64_t before = std::exchange(key, from);
  const auto begun = expect<msg::RunnerRoundBegun>(msg::RunnerRound{.first = first});
  for (std::uint64_t index = 0; index < begun.chunks; ++index) {
    key = from;
    Payload chunk = expected(ask(msg::RunnerRead{.index = index}), kind_of<msg::ViewChunk>);
    key = to;
    expect<msg::Done>(std::move(chunk));
  }
  key = before;
  return begun;
}

msg::RunnerRoundBegun RunnerBench::hand_over(std::uint64_t to, bool first) {
  freeze();
  const msg::RunnerRoundBegun begun = copy_round(key, to, first);
  end({.remove_folder = true});
  key = to;
  expect<msg::RunnerLoaded>(msg::RunnerRestore{.view_bytes = begun.view_bytes});
  run();
  return begun;
}

void RunnerBench::tell_disk(Payload payload) {
  if (!std::exchange(has_disk_, true)) post(local(Role::service_disk), msg::Start{}, 0);
  post(local(Role::service_disk), std::move(payload), ++last_tag_);
}

msg::ServiceOutput RunnerBench::output(msg::Stream stream, std::uint64_t offset) {
  tell_disk(msg::ServiceOutputQuery{
      .instance = msg::InstanceId{key}, .stream = stream, .offset = offset});
  return take(std::nullopt, last_tag_).payload.as<msg::ServiceOutput>().value();
}

std::string RunnerBench::printed(msg::Stream stream) {
  return std::string{as_text(output(stream).bytes)};
}

std::string RunnerBench::folder_of(std::uint64_t instance) const {
  return fmt::format("{}/folders/{}", services(), instance);
}

bool RunnerBench::has_heard(Kind kind) {
  const std::lock_guard lock(mutex_);
  return std::any_of(inbox_.begin(), inbox_.end(), [&](const Envelope& one) {
    return one.from.key == key && one.payload.kind() == kind;
  });
}

Envelope RunnerBench::take(std::optional<Kind> kind, std::optional<std::uint64_t> tag) {
  const auto wanted = [&](const Envelope& one) {
    return one.tag == tag || (one.from.key == key && one.payload.kind() == kind);
  };
  std::unique_lock lock(mutex_);
  auto found = inbox_.end();
  arrived_.wait_for(lock, runner_patience, [&] {
    found = std::find_if(inbox_.begin(), inbox_.end(), [&](const Envelope& one) {
      return wanted(one) || (one.from.key == key && one.payload.is<msg::RunnerFailed>());
    });
    return found != inbox_.end();
  });
  if (found == inbox_.end()) FAIL("the message never came");
  if (!wanted(*found)) FAIL("failed: ", found->payload.as<msg::RunnerFailed>()->why);
  Envelope mail = std::move(*found);
  inbox_.erase(found);
  if (mail.bulk != mail.payload.is<msg::ViewChunk>()) FAIL("only chunks are bulk mail");
  return mail;
}

Payload RunnerBench::expected(Payload answer, Kind kind) {
  if (answer.kind() == kind) return answer;
  if (const auto refusal = answer.as<msg::Failure>()) FAIL("refused: ", refusal->message);
  if (const auto failed = answer.as<msg::RunnerFailed>()) FAIL("failed: ", failed->why);
  if (const auto down = answer.as<msg::RunnerDown>()) FAIL("down: ", down->why);
  FAIL("the answer is of another kind");
  return answer;
}

bool exists(const std::string& path) {
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0;
}

}  // namespace mesh::test
