// Any bytes from a peer: they are cut into the same envelopes however they arrive, and each of
// those can be printed and sent on.
#include <algorithm>

#include "base/frame.hpp"
#include "catalog/catalog.hpp"
#include "schema/api.hpp"
#include "schema/work.hpp"
#include "target.hpp"

namespace mesh::fuzz {
namespace {

struct Reading {
  std::vector<Envelope> envelopes;
  bool refused = false;
};

Reading read_in_pieces(ByteView stream, std::size_t piece_bytes) {
  Reading reading;
  FrameReader reader;
  for (std::size_t at = 0; at < stream.size() && !reading.refused; at += piece_bytes) {
    reader.feed(stream.subspan(at, std::min(piece_bytes, stream.size() - at)));
    auto next = reader.next();
    for (; next && next->has_value(); next = reader.next()) reading.envelopes.push_back(**next);
    reading.refused = !next;
  }
  return reading;
}

bool alike(const std::vector<Envelope>& some, const std::vector<Envelope>& others) {
  return std::equal(some.begin(), some.end(), others.begin(), others.end(),
                    [](const Envelope& one, const Envelope& other) {
                      return one.from == other.from && one.to == other.to && one.tag == other.tag &&
                             one.cause == other.cause &&
                             one.payload.kind() == other.payload.kind() &&
                             as_text(one.payload.bytes()) == as_text(other.payload.bytes());
                    });
}

void check(ByteView stream) {
  const Reading whole = read_in_pieces(stream, stream.size());
  const Reading pieces = read_in_pieces(stream, 1 + stream.size() % 7);
  invariant(whole.refused == pieces.refused && alike(whole.envelopes, pieces.envelopes),
            "how a stream is cut makes no difference");

  Bytes sent_on;
  for (const Envelope& envelope : whole.envelopes) {
    const std::string text = name_of(envelope.to) + to_text(envelope.payload);
    invariant(std::none_of(text.begin(), text.end(),
                           [](unsigned char letter) { return letter < ' ' || letter == 0x7F; }),
              "a message's text has no control character");
    append_frame(sent_on, envelope);
  }
  const Reading again = read_in_pieces(sent_on, sent_on.size());
  invariant(!again.refused && alike(whole.envelopes, again.envelopes),
            "an envelope that is sent on arrives unchanged");
}

std::string framed(const Payload& payload) {
  Bytes stream;
  append_frame(stream, {.from = local(Role::desk),
                        .to = local(Role::lease, 7),
                        .tag = 3,
                        .payload = payload,
                        .cause = 9});
  return std::string{as_text(stream)};
}

Payload asked(const Payload& inner) {
  return msg::Ask{.request = 5, .kind = inner.kind(), .body = inner.copy()};
}

}  // namespace

std::vector<std::string> seeds() {
  msg::Status status{.fleet = "f00d", .self = "ann", .pid = 42, .role = "leader"};
  status.warnings.assign(12, "a line\nand \x1b[1m another");
  msg::JobSpec spec;
  spec.command = {"gzip", "{}"};
  spec.env = {"HOME=/home/ann"};
  spec.segments = {{1, 2, 50}, {200, 1, 1}};
  return {framed(status), framed(spec), framed(asked(asked(status))),
          framed(msg::Done{}) + framed(failure("no room")) + framed(msg::Tick{.serial = 1})};
}

}  // namespace mesh::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  mesh::fuzz::check({data, size});
  return 0;
}
