// Numbers steps, and decides which segment each goes into and when a state must go before it.
#include "trace/recorder.hpp"

#include <map>
#include <mutex>

#include "base/log.hpp"
#include "base/saved_state.hpp"
#include "trace/mail.hpp"
#include "trace/segment.hpp"
#include "trace/writer.hpp"

namespace mesh {
namespace {

/// Leaves numbers for the steps that are in progress when a segment ends.
constexpr std::uint64_t max_steps = steps_per_segment / 10 * 9;

bool handles_secrets(Role role) {
  return role == Role::link || role == Role::gateway;
}

void stamp(std::vector<Effect>& effects, Role role, std::uint64_t step) {
  for (Effect& one : effects) {
    if (auto* send = std::get_if<effect::Send>(&one)) {
      // What the link passes on keeps the cause that its sender gave it.
      if (role != Role::link || send->envelope.cause == 0) send->envelope.cause = step;
    } else if (auto* timer = std::get_if<effect::Timer>(&one)) {
      timer->cause = step;
    } else if (auto* spawn = std::get_if<effect::Spawn>(&one)) {
      spawn->cause = step;
    }
  }
}

}  // namespace

/// One recording, from its start to its stop.
class Recorder::Session {
 public:
  Session(const TraceSettings& settings, std::function<void(const Error&)> on_failure)
      : settings_(settings), writer_(settings, std::move(on_failure)) {}

  TraceWriter& writer() { return writer_; }

  Result<> open() {
    const auto first = writer_.open();
    if (!first) return first.error();
    begin_segment(*first);
    return {};
  }

  void before(Actor& actor, const Address& self) {
    std::unique_lock lock(lock_);
    if (is_full(*current_)) begin_segment(current_->number + 1);
    Traced& traced = actors_[&actor];
    if (traced.segment != current_) {
      const std::shared_ptr<Tally> segment = current_;
      traced.segment = segment;
      // A state can be large, and only this thread touches the actor and its entry.
      lock.unlock();
      const std::size_t size = write_state(actor, self, traced);
      lock.lock();
      segment->bytes += size;
    }
    traced.began = now();
  }

  void after(const Actor& actor, const Envelope& mail, Context& context) {
    Traced* const traced = find(actor);
    if (traced == nullptr) return;
    msg::TraceStep step = describe(*traced, mail, context);
    const std::lock_guard lock(lock_);
    Tally& segment = *traced->segment;
    step.number = segment.number * steps_per_segment + ++segment.steps;
    traced->last_step = step.number;
    const std::size_t size = writer_.append(segment.number, step);
    segment.bytes += size;
    segment.step_bytes += size;
    stamp(context.effects(), step.role, step.number);
  }

  void forget(const Actor& actor) {
    const std::lock_guard lock(lock_);
    actors_.erase(&actor);
  }

 private:
  struct Tally {
    std::uint64_t number = 0;
    std::uint64_t bytes = 0;
    std::uint64_t step_bytes = 0;
    std::uint64_t steps = 0;
  };

  struct Traced {
    /// The one that has its state. A step goes there even if a later one begins meanwhile.
    std::shared_ptr<Tally> segment;
    bool replayable = false;
    std::uint64_t last_step = 0;
    Instant began;
  };

  Instant now() const {
    return settings_.measure_steps ? Instant{std::chrono::steady_clock::now()} : Instant{};
  }

  bool is_full(const Tally& segment) const {
    return segment.steps >= max_steps || (segment.bytes >= settings_.segment_bytes &&
                                          segment.step_bytes > settings_.segment_bytes / 2);
  }

  void begin_segment(std::uint64_t number) {
    current_ = std::make_shared<Tally>(Tally{.number = number});
    current_->bytes =
        writer_.append(number, msg::TraceHeader{.format = trace_format,
                                                .segment = number,
                                                .member = settings_.member,
                                                .name = settings_.name,
                                                .incarnation = settings_.incarnation});
  }

  std::size_t write_state(Actor& actor, const Address& self, Traced& traced) {
    std::optional<Bytes> saved = save_state(actor);
    traced.replayable = saved.has_value();
    if (!saved) return 0;
    return writer_.append(traced.segment->number, msg::TraceState{.role = self.role,
                                                                  .key = self.key,
                                                                  .previous_step = traced.last_step,
                                                                  .saved = std::move(*saved)});
  }

  /// Null if the step began before the recording did.
  Traced* find(const Actor& actor) {
    const std::lock_guard lock(lock_);
    const auto found = actors_.find(&actor);
    return found == actors_.end() ? nullptr : &found->second;
  }

  msg::TraceStep describe(const Traced& traced, const Envelope& mail, Context& context) const {
    const Address& self = context.self();
    msg::TraceStep step{.role = self.role,
                        .key = self.key,
                        .member = self.member,
                        .now_ns = context.now().time_since_epoch().count(),
                        .wall_ms = context.wall_ms(),
                        .busy_ns = (now() - traced.began).count(),
                        .cause = mail.cause,
                        .replayable = traced.replayable};
    const Detail detail = handles_secrets(self.role) ? Detail::secret : Detail::brief;
    step.input.push_back(record_of(mail, traced.replayable ? Detail::whole : detail));
    step.effects.reserve(context.effects().size());
    for (const Effect& one : context.effects()) step.effects.push_back(record_of(one, detail));
    return step;
  }

  TraceSettings settings_;
  TraceWriter writer_;
  std::mutex lock_;
  std::shared_ptr<Tally> current_;
  std::map<const Actor*, Traced> actors_;
};

struct Recorder::Locks {
  /// Held for a whole start or stop, which wait for the disk.
  std::mutex control;
  std::mutex session;
};

Recorder::Recorder(TraceSettings settings)
    : settings_(std::move(settings)), locks_(std::make_unique<Locks>()) {}

Recorder::~Recorder() {
  stop();
}

Result<> Recorder::start() {
  const std::lock_guard control(locks_->control);
  if (recording()) return {};
  if (const auto failed = session()) failed->writer().close();
  const auto fresh = std::make_shared<Session>(settings_, [this](const Error& error) {
    recording_ = false;
    log::error("the trace in {} has stopped, and the member goes on: {}", settings_.folder,
               error.message);
  });
  // Before the writer can fail, which must have the last word. Until then steps find no session.
  replace_session(nullptr);
  recording_ = true;
  Result<> opened = fresh->open();
  if (opened) {
    replace_session(fresh);
  } else {
    recording_ = false;
  }
  return opened;
}

void Recorder::stop() {
  const std::lock_guard control(locks_->control);
  recording_ = false;
  if (const auto last = session()) last->writer().close();
  replace_session(nullptr);
}

void Recorder::flush() {
  if (const auto current = session()) current->writer().flush();
}

std::shared_ptr<Recorder::Session> Recorder::session() const {
  const std::lock_guard lock(locks_->session);
  return session_;
}

void Recorder::replace_session(std::shared_ptr<Session> next) {
  const std::lock_guard lock(locks_->session);
  session_ = std::move(next);
}

bool Recorder::before(Actor& actor, const Envelope& /*mail*/, Context& context) {
  if (!recording()) return false;
  if (const auto current = session()) current->before(actor, context.self());
  return false;
}

void Recorder::after(Actor& actor, const Envelope& mail, Context& context) {
  if (!recording()) return;
  if (const auto current = session()) current->after(actor, mail, context);
}

void Recorder::ended(const Actor& actor, const Address& /*address*/) {
  if (!recording()) return;
  if (const auto current = session()) current->forget(actor);
}

}  // namespace mesh
