// `mesh trace export`: one timeline of several members, in the JSON that Perfetto and Chrome read.
#include <algorithm>
#include <map>
#include <set>

#include "catalog/catalog.hpp"
#include "show/record.hpp"
#include "show/text.hpp"
#include "trace/step_text.hpp"
#include "trace_command.hpp"

namespace mesh::cli {
namespace {

/// An arrow needs a slice to hold on to, also in virtual time, where steps take none.
constexpr Duration shortest_slice = 1us;
/// Slices of one actor must not overlap, so one may start this much late. Beyond it, a clock was
/// set back.
constexpr Duration longest_shift = 100ms;

std::string json_text(std::string_view text) {
  std::string quoted;
  append_json_string(quoted, text);
  return quoted;
}

std::string microseconds(Duration duration) {
  return fmt::format("{:.3f}", to_seconds(duration) * 1e6);
}

/// A member is a process, an actor is a thread, and a step is a slice.
class Timeline {
 public:
  explicit Timeline(Console& console) : console_(console) {}

  /// Every step is placed before any is drawn: by two clocks, a cause can follow its effect.
  void place(const TimedStep& timed) {
    const msg::TraceStep& step = timed.step;
    if (slices_.empty()) origin_ = timed.time;
    Track& track = track_of(timed);
    Duration start = std::max(timed.time - origin_, Duration::zero());
    if (start < track.end && track.end - start < longest_shift) start = track.end;
    track.end = start + length_of(step);
    Slice slice{.member = step.member, .thread = track.thread, .start = start};
    for (const msg::TraceMail& one : step.effects) {
      const bool sent = one.verb == msg::TraceVerb::send;
      slice.posted.push_back({one.kind, one.tag, sent ? one.from_member : step.member});
    }
    slices_[{step.member, step.number}] = std::move(slice);
  }

  void draw(const TimedStep& timed) {
    const msg::TraceStep& step = timed.step;
    // A member that is still running has recorded more since the steps were placed.
    const auto own = slices_.find({step.member, step.number});
    if (own == slices_.end()) return;
    Words effects;
    for (const msg::TraceMail& one : step.effects) {
      effects.push_back(json_text(effect_text(actor_of(step), one)));
    }
    const std::string name = json_text(name_of(step.input.front().kind));
    emit(fmt::format(
        R"("ph":"X","name":{},{},"dur":{},"args":{{"step":{},"input":{},"effects":[{}]}})", name,
        position(own->second), microseconds(length_of(step)), step.number,
        json_text(input_text(step)), joined(effects, ",")));
    const Slice* cause = cause_of(step);
    if (cause == nullptr) return;
    const std::string arrow = fmt::format(R"("cat":"cause","name":{},"id":{})", name, ++arrows_);
    emit(fmt::format(R"("ph":"s",{},{})", arrow, position(*cause)));
    emit(fmt::format(R"("ph":"f","bp":"e",{},{})", arrow, position(own->second)));
  }

  void finish() { console_.print(begun_ ? "\n]}\n" : "{\"traceEvents\":[]}\n"); }

 private:
  struct Track {
    std::size_t thread = 0;
    Duration end{};
  };

  struct Posted {
    Kind kind = 0;
    std::uint64_t tag = 0;
    MemberId sender = MemberId::none;

    friend bool operator==(const Posted&, const Posted&) = default;
  };

  struct Slice {
    MemberId member = MemberId::none;
    std::size_t thread = 0;
    Duration start{};
    std::vector<Posted> posted;
  };

  static Duration length_of(const msg::TraceStep& step) {
    return std::clamp<Duration>(Duration{step.busy_ns}, shortest_slice, 24h);
  }

  static std::string position(const Slice& slice) {
    return fmt::format(R"("pid":{},"tid":{},"ts":{})", raw(slice.member), slice.thread,
                       microseconds(slice.start));
  }

  Track& track_of(const TimedStep& timed) {
    const Address actor = actor_of(timed.step);
    if (members_.insert(actor.member).second) {
      emit(fmt::format(R"("ph":"M","name":"process_name","pid":{},"args":{{"name":{}}})",
                       raw(actor.member), json_text(timed.name)));
    }
    Track& track = tracks_[actor];
    if (track.thread == 0) {
      // Perfetto takes a thread that has its process's number for the main one.
      track.thread = tracks_.size() + (std::size_t{1} << 20U);
      emit(fmt::format(R"("ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":{}}})",
                       raw(actor.member), track.thread, json_text(name_of(actor))));
    }
    return track;
  }

  /// Mail from another member has its cause there, unless a local actor has forwarded it.
  const Slice* cause_of(const msg::TraceStep& step) const {
    const msg::TraceMail& input = step.input.front();
    const Posted wanted{input.kind, input.tag, input.from_member};
    for (const MemberId member : {step.member, input.from_member}) {
      const auto found = slices_.find({member, step.cause});
      if (found == slices_.end()) continue;
      const std::vector<Posted>& posted = found->second.posted;
      if (std::find(posted.begin(), posted.end(), wanted) != posted.end()) return &found->second;
    }
    return nullptr;
  }

  void emit(const std::string& fields) {
    console_.print(std::exchange(begun_, true) ? ",\n{" : "{\"traceEvents\":[\n{");
    console_.print(fields);
    console_.print("}");
  }

  Console& console_;
  bool begun_ = false;
  Duration origin_{};
  std::set<MemberId> members_;
  std::map<Address, Track> tracks_;
  std::map<std::pair<MemberId, std::uint64_t>, Slice> slices_;
  std::uint64_t arrows_ = 0;
};

Result<> export_traces(const Arguments& /*arguments*/, const std::vector<Trace>& traces,
                       Console& console) {
  Timeline timeline(console);
  for (const auto pass : {&Timeline::place, &Timeline::draw}) {
    StepMerge steps(traces);
    while (console.write_error() == 0) {
      const auto next = steps.next();
      if (!next) return next.error();
      const std::optional<TimedStep>& timed = *next;
      if (!timed) break;
      (timeline.*pass)(*timed);
    }
  }
  timeline.finish();
  return {};
}

}  // namespace

TraceCommand export_command() {
  return {{.name = "trace export",
           .summary = "Print one timeline of several members, as JSON for Perfetto",
           .operands = Operands::many,
           .operand_name = "PATH...",
           .options = {{"json", "", "Changes nothing: the timeline is always JSON"}},
           .examples = {"mesh trace export a/trace b/trace c/trace > timeline.json"}},
          export_traces};
}

}  // namespace mesh::cli
