// Compares what a rank delivers and acknowledges with the orders and packets that it has had.
#include "checkers/gang_routes.hpp"

#include <algorithm>

#include "schema/exec.hpp"
#include "schema/gangs.hpp"
#include "schema/rank_process.hpp"

namespace mesh::sim {

void GangRoutes::on_step(const Step& step) {
  if (step.self.role != Role::rank) return;
  Reached& seat = seats_[step.self];
  const Payload& mail = step.mail.payload;
  if (const auto start = mail.as<msg::WorkerStart>()) seat = {.job = start->job};
  if (const auto orders = mail.as<msg::GangOrders>()) {
    for (std::uint32_t rank = 0; rank < orders->places.size(); ++rank) {
      seat.peers[rank] = std::max(seat.peers[rank], orders->places[rank].incarnation());
    }
  }
  if (const auto packet = mail.as<msg::RankPacket>()) on_packet(seat, *packet, step);
  step.each_sent<msg::RankBegin>([&](const Address&, const msg::RankBegin& begin) {
    seat.rank = begin.rank;
    seat.launch = begin.launch;
    seat.incarnation = begin.incarnation;
    seat.ends.clear();
  });
  step.each_sent<msg::RankReceipt>([&](const Address&, const msg::RankReceipt& receipt) {
    const std::uint64_t sender = receipt.route.to_incarnation();
    const std::uint64_t end = seat.ends[{sender, receipt.route.collective()}];
    if (receipt.arrived <= std::max(receipt.taken, end)) return;
    fail(seat, fmt::format("holds bytes for incarnation {} that another has sent", sender));
  });
}

void GangRoutes::on_packet(Reached& seat, const msg::RankPacket& packet, const Step& step) {
  const msg::RankRoute& route = packet.route;
  const bool is_stale = route.launch() < seat.launch || route.to_incarnation() < seat.incarnation ||
                        route.incarnation() < seat.peers[route.from()];
  if (!is_stale) {
    if (packet.bytes.empty()) return;
    std::uint64_t& end = seat.ends[{route.incarnation(), route.collective()}];
    repeated_packets_ += packet.offset < end ? 1 : 0;
    end = std::max(end, packet.offset + packet.bytes.size());
    return;
  }
  ++stale_packets_;
  const auto refuse = [&](const Address&, const auto&) {
    fail(seat, fmt::format("has taken a packet of launch {}, from incarnation {} to {}",
                           route.launch(), route.incarnation(), route.to_incarnation()));
  };
  step.each_sent<msg::RankDelivered>(refuse);
  step.each_sent<msg::RankReceipt>(refuse);
}

void GangRoutes::fail(const Reached& seat, std::string_view what) {
  world_.fail(fmt::format("rank {} of job {}, in its incarnation {}, {}", seat.rank, raw(seat.job),
                          seat.incarnation, what));
}

void GangRoutes::count(ProbeCounts& probes) const {
  probes["a packet from or for a rank's earlier life"] = stale_packets_;
  probes["a packet that a rank gets again or out of order"] = repeated_packets_;
}

}  // namespace mesh::sim
