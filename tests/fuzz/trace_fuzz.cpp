// Any bytes as a segment of a trace, and as the body of a record whose checksum is right.
#include <algorithm>

#include "target.hpp"
#include "trace/mail.hpp"
#include "trace/segment.hpp"
#include "trace/step_text.hpp"

namespace mesh::fuzz {
namespace {

Bytes segment_with(const std::vector<Payload>& records) {
  Bytes bytes;
  append_record(bytes, msg::TraceHeader{.format = trace_format, .segment = 1, .name = "a"});
  for (const Payload& record : records) append_record(bytes, record);
  return bytes;
}

void check_line(const std::string& line) {
  invariant(
      std::all_of(line.begin(), line.end(), [](char one) { return one >= ' ' && one <= '~'; }),
      "a step's text is printable");
}

void check_segment(ByteView bytes) {
  const auto segment = read_segment(bytes);
  if (!segment) {
    invariant(segment.error().fault == Fault::bad_input, "damage is bad input");
    return;
  }
  invariant(segment->torn_bytes <= bytes.size(), "the torn end is part of the file");
  const auto whole = read_segment(bytes.first(bytes.size() - segment->torn_bytes));
  invariant(whole && whole->torn_bytes == 0 && whole->records.size() == segment->records.size(),
            "a segment without its torn end holds the same records");
  for (const auto& record : segment->records) {
    const auto* step = std::get_if<msg::TraceStep>(&record);
    if (step == nullptr) continue;
    check_line(input_text(*step));
    for (const msg::TraceMail& one : step->effects) check_line(effect_text(actor_of(*step), one));
    jobs_of(*step);
  }
}

}  // namespace

std::vector<std::string> seeds() {
  const Address self = remote(MemberId{1}, Role::lease, 9);
  Context context(self, {}, 0);
  context.send(local(Role::desk), failure("no"), 7);
  context.after(1s, msg::Tick{.serial = 3});
  context.spawn(local(Role::worker, 2), msg::Start{});
  context.watch(local(Role::store));
  context.exit("gone");
  msg::TraceStep step{.number = steps_per_segment + 1, .role = self.role, .key = self.key};
  step.input.push_back(record_of(Envelope{self, self, 0, msg::Start{}}, Detail::whole));
  for (const Effect& one : context.effects()) step.effects.push_back(record_of(one, Detail::brief));
  const Payload state = msg::TraceState{.role = self.role, .key = self.key, .saved = {1, 2, 3}};
  return {std::string{as_text(segment_with({state, step}))}, std::string{as_text(state.bytes())},
          std::string{as_text(encode(step).bytes())}};
}

}  // namespace mesh::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace mesh;
  const ByteView input{data, size};
  fuzz::check_segment(input);
  // A mutation hardly ever leaves a checksum right, so by itself it would reach nothing behind one.
  for (const Kind kind : {kind_of<msg::TraceState>, kind_of<msg::TraceStep>}) {
    fuzz::check_segment(fuzz::segment_with({Payload{kind, to_bytes(input)}}));
  }
  return 0;
}
