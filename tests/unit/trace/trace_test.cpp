// Recording and replaying a small actor, step by step and with no runtime.
#include <doctest/doctest.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <thread>

#include "base/files.hpp"
#include "base/state_walk.hpp"
#include "support/scratch.hpp"
#include "trace/recorder.hpp"
#include "trace/replay.hpp"
#include "trace/traces.hpp"

namespace mesh::test {
namespace {

/// Answers a tick with the sum of all so far, and anything else with itself.
class Adder final : public Actor {
 public:
  enum class Flaw : std::uint8_t { none, adds_wrongly, counts_wrongly, spoils_echoes };

  explicit Adder(Flaw flaw = Flaw::none) : flaw_(flaw) {}

  void receive(const Envelope& mail, Context& context) override {
    ticks_ += flaw_ == Flaw::counts_wrongly ? 2 : 1;
    if (const auto tick = mail.payload.as<msg::Tick>()) {
      sum_ += tick->serial + (flaw_ == Flaw::adds_wrongly && tick->serial == 3 ? 1 : 0);
      context.reply(msg::Tick{.serial = sum_});
      context.after(context.now().time_since_epoch() + from_ms(context.wall_ms()), msg::Start{});
    } else if (auto echo = mail.payload.as<msg::Failure>()) {
      if (flaw_ == Flaw::spoils_echoes) echo->message.back() = '!';
      context.reply(*echo);
    }
  }

  bool show_state(Archive& archive) override { return walk_state(*this, archive); }
  MESH_STATE(sum_, ticks_)

 private:
  Flaw flaw_;
  std::uint64_t sum_ = 0;
  std::uint64_t ticks_ = 0;
};

class Relay final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override { context.post(mail); }
};

Replay replay_with(Adder::Flaw flaw = Adder::Flaw::none) {
  return Replay{[flaw](const Address& /*address*/) { return std::make_unique<Adder>(flaw); }};
}

bool has(std::string_view text, std::string_view words) {
  return text.find(words) != std::string_view::npos;
}

struct Recording {
  void begin(TraceSettings settings = {}) {
    settings.folder = folder;
    settings.member = MemberId{1};
    settings.name = "ann";
    recorder = std::make_shared<Recorder>(std::move(settings));
    REQUIRE(recorder->start());
  }

  std::vector<Effect> step(Actor& actor, const Address& self, const Payload& message,
                           std::uint64_t cause = 0) const {
    const Envelope mail{remote(MemberId{2}, Role::desk), self, 7, message, false, cause};
    Context context(self.on(MemberId{1}), Instant{5s}, 1000, {mail.from, mail.tag});
    run_step(actor, mail, context, {recorder});
    return std::move(context.effects());
  }

  void tick(std::uint64_t count) {
    for (std::uint64_t serial = 1; serial <= count; ++serial) {
      step(adder, local(Role::reader), msg::Tick{.serial = serial});
    }
  }

  Trace files() const {
    recorder->flush();
    const auto traces = find_traces({folder});
    REQUIRE(traces);
    return traces->at(0);
  }

  std::string first_file() const { return *read_file(files().front(), SIZE_MAX); }

  /// The first difference, or nothing.
  static std::string play(Replay& replay, const Trace& trace) {
    for (const std::string& file : trace) {
      const auto segment = load_segment(file);
      REQUIRE(segment);
      const auto played = replay.play(*segment);
      if (played) continue;
      CHECK(played.error().fault == Fault::failed);
      return played.error().message;
    }
    return {};
  }

  std::string difference(Adder::Flaw flaw) const {
    Replay replay = replay_with(flaw);
    return play(replay, files());
  }

  Scratch scratch;
  std::string folder = scratch / "deep/trace";
  std::shared_ptr<Recorder> recorder;
  Adder adder;
};

TEST_CASE_FIXTURE(Recording, "the first effect that differs is reported, with both versions") {
  begin();
  tick(5);
  CHECK(difference(Adder::Flaw::none).empty());
  CHECK(difference(Adder::Flaw::adds_wrongly) ==
        "step 1000003 of reader differs in effect 1\n"
        "  input:    from desk@2 tag 7: Tick {serial: 3}\n"
        "  recorded: send to desk@2 tag 7: Tick {serial: 6}\n"
        "  replayed: send to desk@2 tag 7: Tick {serial: 7}");
}

TEST_CASE_FIXTURE(Recording, "a large effect is checked by its size and checksum") {
  begin();
  step(adder, local(Role::reader), failure("{}", std::string(100'000, 'x')));
  CHECK(first_file().size() < 110'000);
  CHECK(difference(Adder::Flaw::none).empty());
  CHECK(has(difference(Adder::Flaw::spoils_echoes), "checksum"));
}

TEST_CASE_FIXTURE(Recording, "a state that strays with no effect shows in the next segment") {
  begin({.segment_bytes = 1024});
  tick(20);
  const std::string report = difference(Adder::Flaw::counts_wrongly);
  CHECK(has(report, "the state of reader differs after step 1"));
  CHECK(has(report, "replayed: ticks"));
}

TEST_CASE_FIXTURE(Recording, "a replay stops before a step, with the state that led to it") {
  begin();
  tick(5);
  Replay replay = replay_with();
  const auto segment = load_segment(files().front());
  const auto stop = replay.play(*segment, 1'000'004);
  REQUIRE(stop);
  REQUIRE(*stop != nullptr);
  CHECK(replay.counts().checked == 3);
  CHECK(replay.take(**stop));
}

TEST_CASE_FIXTURE(Recording, "segments keep to their caps, and each replays alone") {
  begin({.segment_bytes = 4096, .max_segments = 3});
  tick(200);
  const Trace trace = files();
  REQUIRE(trace.size() == 3);
  CHECK(trace.front() != segment_path(folder, 1));
  for (const std::string& file : trace) {
    struct stat status {};
    REQUIRE(::stat(file.c_str(), &status) == 0);
    CHECK(status.st_size < 4096 + 1024);
    CHECK((status.st_mode & 0777U) == 0600U);
    Replay replay = replay_with();
    CHECK(play(replay, {file}).empty());
    CHECK(replay.counts().checked > 0);
  }
}

TEST_CASE_FIXTURE(Recording, "no step is lost when segments end while other actors are busy") {
  begin({.segment_bytes = 8192, .max_segments = 1000});
  std::vector<std::thread> threads;
  for (std::uint64_t key = 1; key <= 4; ++key) {
    threads.emplace_back([this, key] {
      Adder own;
      for (int count = 0; count < 500; ++count) {
        step(own, local(Role::lease, key), msg::Tick{.serial = key});
      }
      recorder->ended(own, local(Role::lease, key));
    });
  }
  for (std::thread& thread : threads) thread.join();
  std::uint64_t checked = 0;
  for (const std::string& file : files()) {
    Replay replay = replay_with();
    CHECK(play(replay, {file}).empty());
    checked += replay.counts().checked;
  }
  CHECK(checked == 2000);
  CHECK(difference(Adder::Flaw::none).empty());
}

TEST_CASE_FIXTURE(Recording, "a trace that is switched on again goes on from the new state") {
  begin();
  tick(3);
  recorder->stop();
  CHECK(!recorder->recording());
  tick(3);
  REQUIRE(recorder->start());
  tick(3);
  Replay replay = replay_with();
  CHECK(files().size() == 2);
  CHECK(play(replay, files()).empty());
  CHECK(replay.counts().checked == 6);
}

TEST_CASE_FIXTURE(Recording, "a segment that is cut anywhere replays up to the cut") {
  begin();
  tick(3);
  const std::string whole = first_file();
  std::uint64_t checked = 0;
  for (std::size_t size = 0; size <= whole.size(); ++size) {
    const auto segment = read_segment(as_bytes(whole).first(size));
    REQUIRE(segment);
    Replay replay = replay_with();
    REQUIRE(replay.play(*segment));
    REQUIRE(replay.counts().checked >= checked);
    checked = replay.counts().checked;
    REQUIRE((checked == 3) == (size == whole.size()));
  }
  const auto padded = read_segment(as_bytes(whole + std::string(100, '\0')));
  REQUIRE(padded);
  CHECK(padded->torn_bytes == 100);
}

TEST_CASE_FIXTURE(Recording, "a changed byte never passes for a whole segment") {
  begin();
  tick(3);
  const std::string whole = first_file();
  for (std::size_t at = 0; at < whole.size(); ++at) {
    Bytes changed = to_bytes(as_bytes(whole));
    changed[at] ^= 0x10U;
    const auto segment = read_segment(changed);
    REQUIRE((!segment || segment->torn_bytes > 0));
  }
  CHECK(!read_segment(as_bytes("these words are not a trace")));
}

TEST_CASE_FIXTURE(Recording, "effects carry their step, but the link keeps the cause it is given") {
  begin();
  const std::vector<Effect> effects = step(adder, local(Role::reader), msg::Tick{}, 55);
  CHECK(std::get<effect::Send>(effects.at(0)).envelope.cause == 1'000'001);
  CHECK(std::get<effect::Timer>(effects.at(1)).cause == 1'000'001);
  Relay link;
  const std::vector<Effect> carried = step(link, local(Role::link), msg::Tick{}, 55);
  CHECK(std::get<effect::Send>(carried.at(0)).envelope.cause == 55);
}

TEST_CASE_FIXTURE(Recording, "no body that the link or the gateway handles is written") {
  begin();
  Relay relay;
  step(relay, local(Role::link), failure("hush"));
  step(relay, local(Role::gateway), failure("hush"));
  step(relay, local(Role::store), failure("aloud"));
  CHECK(!has(first_file(), "hush"));
  CHECK(has(first_file(), "aloud"));
}

TEST_CASE_FIXTURE(Recording, "a disk that takes no more ends the trace, and steps go on") {
  begin();
  rlimit usual{};
  REQUIRE(::getrlimit(RLIMIT_FSIZE, &usual) == 0);
  const rlimit small{.rlim_cur = 4096, .rlim_max = usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  REQUIRE(::setrlimit(RLIMIT_FSIZE, &small) == 0);
  tick(100);
  recorder->flush();
  REQUIRE(::setrlimit(RLIMIT_FSIZE, &usual) == 0);
  static_cast<void>(std::signal(SIGXFSZ, handler));

  CHECK(!recorder->recording());
  CHECK(step(adder, local(Role::reader), msg::Tick{}).size() == 2);
  REQUIRE(recorder->start());
  tick(1);
  CHECK(files().size() == 2);
  CHECK(difference(Adder::Flaw::none).empty());
}

TEST_CASE_FIXTURE(Recording, "a disk that falls too far behind ends the trace") {
  begin({.write_delay = 1h, .max_unwritten_bytes = 4096});
  tick(100);
  CHECK(!recorder->recording());
  CHECK(difference(Adder::Flaw::none).empty());
}

TEST_CASE_FIXTURE(Recording, "a folder that cannot be made is named") {
  Recorder refused({.folder = scratch.write("file", "") + "/trace"});
  const Result<> started = refused.start();
  REQUIRE(!started);
  CHECK(has(started.error().message, "file/trace"));
  CHECK(!refused.recording());
}

}  // namespace
}  // namespace mesh::test
