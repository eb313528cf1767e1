// A simulated user whose job returns payloads: reads them as they come, and forgets the job.
#pragma once

#include <map>

#include "checkers/payloads.hpp"
#include "schema/jobs.hpp"
#include "world/items.hpp"

namespace mesh::sim {

class PayloadOwner {
 public:
  /// With `forgets_early` it forgets the job as soon as that has ended.
  PayloadOwner(World& world, Payloads& payloads, Items items, std::uint64_t count,
               bool forgets_early)
      : world_(world), payloads_(payloads), items_(items), count_(count), forgets_(forgets_early) {}

  void submit();
  /// As soon as the job has ended.
  void forget() { forgets_ = true; }
  bool forgotten() const { return forgotten_; }

  /// What keeps it from having ended, with every payload on `copies` members; empty if nothing.
  std::string shortfall(std::size_t copies) const;
  /// Each must succeed.
  void read_all();
  bool reading() const { return reads_ > 0; }

  const Items& items() const { return items_; }

 private:
  using Outputs = std::map<std::uint64_t, msg::Output>;

  void follow(RangeSet wanted, Outputs found);
  void take(const msg::Results& page, Outputs& found);
  void look_again();
  void send_forget();
  void read(std::uint64_t position, bool must_succeed);
  void expect(bool holds, std::string_view what);

  World& world_;
  Payloads& payloads_;
  Items items_;
  std::uint64_t count_;
  bool forgets_;
  JobId id_ = JobId::none;
  /// As of the last look at all results.
  Outputs outputs_;
  bool ended_ = false;
  std::uint64_t reads_ = 0;
  bool forgotten_ = false;
};

}  // namespace mesh::sim
