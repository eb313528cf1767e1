// What a worker actor does for a rank: it passes each life's mail, and all of that before the
// life's result.
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>

#include "exec/processes.hpp"
#include "exec/worker.hpp"

namespace mesh {
namespace {

/// Free on every address. 0 if there is none, with errno set.
template <class SocketAddress>
std::uint16_t free_port(SocketAddress address, in_port_t SocketAddress::*port) {
  auto* general = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const Descriptor socket(::socket(general->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!socket || ::bind(socket.get(), general, size) != 0 ||
      ::getsockname(socket.get(), general, &size) != 0) {
    return 0;
  }
  return ntohs(address.*port);
}

}  // namespace

void Worker::on(const msg::RankPrepare& /*prepare*/, Context& context) {
  std::uint16_t port = free_port(sockaddr_in6{.sin6_family = AF_INET6}, &sockaddr_in6::sin6_port);
  if (port == 0) port = free_port(sockaddr_in{.sin_family = AF_INET}, &sockaddr_in::sin_port);
  if (port == 0) {
    refuse(msg::Refusal::no_room, "cannot find a free TCP port: " + describe_shortage(errno));
  } else {
    context.reply(msg::RankPrepared{.port = port});
  }
}

void Worker::on(msg::RankBegin begin, Context& /*context*/) {
  rank_.emplace(std::move(begin), !spec_.programs.empty(), spool_prefix_);
}

void Worker::pass_to_rank(const Payload& payload, Context& context) {
  if (!rank_) return;
  rank_->post(payload);
  if (!life_) return;
  if (rank_->begun()) tell(payload);
  if (rank_->failure() && !life_->fail_by) life_->fail_by = context.now() + settings_.obedience;
  pace_rank();
}

bool Worker::pass_from_rank(const Payload& frame, Context& context) {
  if (!rank_ || batches_.empty()) return false;
  if (frame.is<msg::RankBeginWanted>()) {
    if (rank_->begun()) return false;
    life_->process->lend(rank_->checkpoint());
    for (Payload& held : rank_->begin(batches_.front().serial())) tell(std::move(held));
    return true;
  }
  std::optional<Payload> admitted = rank_->admit(frame);
  if (!admitted) return false;
  context.send(parent_, std::move(*admitted));
  if (frame.is<msg::RankUnrestorable>()) abort(batches_.front(), {}, context.now());
  pace_rank();
  return true;
}

void Worker::pace_rank() {
  const bool overdrawn = rank_ && rank_->overdrawn();
  if (!life_ || overdrawn == std::exchange(life_->unread, overdrawn)) return;
  if (overdrawn) {
    sockets().pause_reading(life_->connection);
  } else {
    sockets().resume_reading(life_->connection);
  }
}

void Worker::press_failure(Context& context) {
  if (context.now() < *life_->fail_by) {
    tick_at(*life_->fail_by, context);
  } else {
    kill_process();
  }
}

void Worker::hear_last_frames(Context& context) {
  std::array<std::uint8_t, 16384> block;
  // One that has escaped its burial may still be writing.
  for (std::size_t total = 0; total < max_frame_bytes;) {
    const ssize_t got = ::recv(life_->remains.get(), block.data(), block.size(), MSG_DONTWAIT);
    if (got <= 0) break;
    life_->frames.feed({block.data(), static_cast<std::size_t>(got)});
    total += static_cast<std::size_t>(got);
  }
  while (!refusal_ && hear_frame(context)) {
  }
  life_->all_heard = true;
}

void Worker::fail_rank(WorkerBatch& batch, Context& context) {
  batch.detach();
  const msg::RankFail& failure = *rank_->failure();
  msg::Run run = batch.fail_next({.why = failure.why.substr(0, max_why_bytes)}, failure.value);
  context.send(parent_, msg::WorkerResults{.batch = batch.id(), .runs = {std::move(run)}});
}

void Worker::end_rank_life() {
  if (!rank_) return;
  rank_->remove_draft();
  rank_.reset();
  pace_rank();
  if (life_) life_->fail_by.reset();
}

}  // namespace mesh
