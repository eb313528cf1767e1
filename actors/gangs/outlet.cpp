// Sends one message of lines at a time, and gives the process room as they are committed.
#include "gangs/outlet.hpp"

#include <algorithm>
#include <utility>

#include "gangs/stream_settings.hpp"
#include "schema/rank_process.hpp"

namespace mesh {
namespace {

constexpr std::uint64_t resend_tick = 10;

}  // namespace

void Outlet::Buffer::add(ByteView more) {
  std::size_t searched = bytes.size();
  bytes.insert(bytes.end(), more.begin(), more.end());
  while (searched < bytes.size()) {
    const std::size_t cut = whole + stream_settings.max_line_bytes;
    const std::size_t end = std::min(bytes.size(), cut);
    const std::size_t last = as_text(bytes).substr(searched, end - searched).rfind('\n');
    if (last != std::string_view::npos) {
      whole = searched + last + 1;
    } else if (end == cut) {
      whole = cut;
    }
    searched = end;
  }
}

void Outlet::Buffer::choose() {
  sent = std::min(whole, stream_settings.max_line_bytes);
  if (whole <= stream_settings.message_bytes) return;
  const std::size_t end = as_text(bytes).substr(0, sent).find('\n', stream_settings.message_bytes);
  if (end != std::string_view::npos) {
    sent = end + 1;
  } else if (sent < whole) {
    // A long line follows short ones, or begins here.
    const std::size_t last = as_text(bytes).rfind('\n', sent - 1);
    if (last != std::string_view::npos) sent = last + 1;
  }
}

void Outlet::Buffer::drop_sent() {
  bytes.erase(bytes.begin(), bytes.begin() + static_cast<std::ptrdiff_t>(sent));
  offset += sent;
  whole -= std::exchange(sent, 0);
}

void Outlet::begin(const RankSeat& seat) {
  out_ = err_ = {};
  launch_ = seat.launch;
  incarnation_ = seat.incarnation;
  printed_ = 0;
  room_ = stream_settings.room_bytes;
  held_ = finished_ = false;
}

void Outlet::restore(const msg::OutletState& saved, const RankSeat& seat, Context& context) {
  for (const msg::PrintedBytes& stream : saved.streams) {
    Buffer& buffer = stream.stream == msg::Stream::out ? out_ : err_;
    buffer = {.offset = stream.offset};
    buffer.add(stream.bytes);
  }
  advance(seat, context);
}

void Outlet::print(msg::Stream stream, ByteView bytes, const RankSeat& seat, Context& context) {
  if (finished_) return;
  printed_ += bytes.size();
  (stream == msg::Stream::out ? out_ : err_).add(bytes);
  advance(seat, context);
}

void Outlet::finish(const RankSeat& seat, Context& context) {
  finished_ = true;
  out_.whole = out_.bytes.size();
  err_.whole = err_.bytes.size();
  advance(seat, context);
}

msg::OutletState Outlet::save() const {
  return {.streams = {{.stream = msg::Stream::out, .offset = out_.offset, .bytes = out_.bytes},
                      {.stream = msg::Stream::err, .offset = err_.offset, .bytes = err_.bytes}}};
}

bool Outlet::receive(const Envelope& mail, const RankSeat& seat, Context& context) {
  if (const auto kept = mail.payload.as<msg::RankOutputKept>()) {
    if (mail.from.role == Role::gang) on(*kept, seat, context);
    return true;
  }
  const auto tick = mail.payload.as<msg::Tick>();
  if (!tick || tick->serial != resend_tick) return false;
  on_tick(seat, context);
  return true;
}

void Outlet::on_orders(const RankSeat& seat, Context& context) {
  if (seat.orders.term != term_ && (sending() || held_)) send(seat, context);
}

void Outlet::on(const msg::RankOutputKept& kept, const RankSeat& seat, Context& context) {
  if (kept.incarnation != incarnation_ || kept.serial != serial_) return;
  out_.drop_sent();
  err_.drop_sent();
  held_ = kept.held;
  advance(seat, context);
  if (held_) set_tick(context);
}

void Outlet::on_tick(const RankSeat& seat, Context& context) {
  tick_set_ = false;
  if (!sending() && (!held_ || finished_)) return;
  if (context.now() >= sent_at_ + stream_settings.resend) send(seat, context);
  set_tick(context);
}

void Outlet::advance(const RankSeat& seat, Context& context) {
  if (!sending() && !committed()) {
    out_.choose();
    err_.choose();
    ++serial_;
    send(seat, context);
  }
  if (held_ || finished_) return;
  // An unfinished line takes no room, since only more of it can get it out.
  const std::uint64_t settled = printed_ - std::min(printed_, out_.whole + err_.whole);
  const std::uint64_t room = settled + stream_settings.room_bytes;
  if (room < room_ + stream_settings.room_bytes / 4) return;
  room_ = room;
  context.send(seat.worker(), msg::RankPrintRoom{.limit = room});
}

void Outlet::send(const RankSeat& seat, Context& context) {
  msg::RankOutput output{
      .rank = seat.rank, .launch = launch_, .incarnation = incarnation_, .serial = serial_};
  for (const auto& [stream, buffer] :
       {std::pair{msg::Stream::out, &out_}, std::pair{msg::Stream::err, &err_}}) {
    if (buffer->sent == 0) continue;
    output.lines.push_back({.stream = stream,
                            .offset = buffer->offset,
                            .bytes = to_bytes(ByteView{buffer->bytes}.first(buffer->sent))});
  }
  if (out_.sent + err_.sent >= stream_settings.prompt_bytes) {
    context.send_bulk(seat.gang(), output);
  } else {
    context.send(seat.gang(), output);
  }
  term_ = seat.orders.term;
  sent_at_ = context.now();
  set_tick(context);
}

void Outlet::set_tick(Context& context) {
  if (std::exchange(tick_set_, true)) return;
  context.after(std::max<Duration>(sent_at_ + stream_settings.resend - context.now(), 0ms),
                msg::Tick{.serial = resend_tick});
}

}  // namespace mesh
