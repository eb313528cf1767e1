// The part of rank 0's actor that holds a launch's PMI barriers and its key-value space.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "gangs/pmi_repeats.hpp"
#include "gangs/seat.hpp"

namespace mesh {

/// Whether mail that names this launch and rank is from that rank's actor in the seat's launch.
bool is_from_launch(const RankSeat& seat, const Address& sender, std::uint32_t launch,
                    std::uint32_t rank);

/// It serves until the next launch, whether or not rank 0's own process has exited.
class PmiHub {
 public:
  void begin(const RankSeat& seat, Context& context);

  void on(const RankSeat& seat, const Address& sender, msg::PmiArrive arrive, Context& context);
  void on(const RankSeat& seat, const Address& sender, const msg::PmiFind& find, Context& context);
  void on(const RankSeat& seat, const Address& sender, const msg::PmiLeft& left, Context& context);
  void on_tick(const RankSeat& seat, Context& context);

  MESH_STATE(launch_, passed_, waiting_, waiting_bytes_, release_, broken_, pairs_, places_,
             space_bytes_, early_, early_bytes_, repeats_)

 private:
  void keep_early(const Address& sender, msg::PmiArrive arrive);
  void release(const RankSeat& seat, Context& context);
  void store(msg::PmiPair pair);
  void give_up(const RankSeat& seat, std::string why, Context& context);

  std::uint32_t launch_ = 0;
  std::uint64_t passed_ = 0;
  /// By rank, what those in the next barrier have brought.
  std::map<std::uint32_t, std::vector<msg::PmiPair>> waiting_;
  std::uint64_t waiting_bytes_ = 0;
  /// The last, for a rank that has missed it.
  msg::PmiRelease release_;
  std::string broken_;

  /// By barrier and then by rank, which is the order in which MPICH reads them.
  std::vector<msg::PmiPair> pairs_;
  std::map<std::string, std::uint64_t> places_;
  std::uint64_t space_bytes_ = 0;

  /// From ranks that have begun a launch before this one has.
  std::map<Address, msg::PmiArrive> early_;
  std::uint64_t early_bytes_ = 0;
  PmiRepeats repeats_;
};

}  // namespace mesh
