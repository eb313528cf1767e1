// Cuts messages into pieces, and joins them again.
#include "rank_program/mail.hpp"

#include "schema/rank_process.hpp"

namespace mesh::worker {
namespace {

constexpr std::size_t mail_piece_bytes = std::size_t{256} << 10U;
/// As the worker's process exits when its own socket fails.
constexpr int socket_lost = 125;

}  // namespace

void RankMail::queue(Lane lane, std::uint32_t to, ByteView bytes) {
  msg::RankSend piece{.to = to, .collective = lane == Lane::collective};
  piece.bytes.reserve(std::min(bytes.size(), mail_piece_bytes) + 1);
  while (true) {
    const ByteView part = bytes.first(std::min(bytes.size(), mail_piece_bytes));
    bytes = bytes.subspan(part.size());
    piece.bytes.assign(part.begin(), part.end());
    piece.bytes.push_back(bytes.empty() ? 0 : 1);
    wire_.queue(piece);
    if (bytes.empty()) return;
    flush();
  }
}

void RankMail::flush() {
  if (!wire_.flush(true)) ::_exit(socket_lost);
}

RankMail::Letter RankMail::receive(Lane lane, std::int32_t from) {
  Letter letter;
  for (bool more = true; more;) {
    tell(msg::RankReceive{.from = from, .collective = lane == Lane::collective});
    auto piece = await().as<msg::RankDelivered>();
    invariant(piece && !piece->bytes.empty(), "a receive is answered by a piece of a message");
    more = piece->bytes.back() != 0;
    if (letter.bytes.empty()) {
      letter = {piece->from, std::move(piece->bytes)};
    } else {
      letter.bytes.insert(letter.bytes.end(), piece->bytes.begin(), piece->bytes.end());
    }
    letter.bytes.pop_back();
    from = static_cast<std::int32_t>(letter.from);
  }
  return letter;
}

void RankMail::tell(Payload payload) {
  wire_.queue(std::move(payload));
  flush();
}

Payload RankMail::await() {
  while (true) {
    if (auto frame = wire_.next()) return std::move(*frame);
    if (wire_.closed()) ::_exit(socket_lost);
    wire_.read(true);
  }
}

}  // namespace mesh::worker
