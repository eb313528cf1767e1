// A worker that runs simulated items, and keeps the real worker's protocol.
#pragma once

#include <deque>
#include <optional>

#include "schema/exec.hpp"
#include "world/items.hpp"
#include "world/parcels.hpp"
#include "world/parts.hpp"
#include "world/world.hpp"

namespace mesh::sim {

class Worker final : public Actor {
 public:
  Worker(World& world, Host& host) : world_(world), host_(host) {}

  void receive(const Envelope& mail, Context& context) override;

 private:
  enum class Alarm : std::uint8_t { ready, item_over, flush, gone };

  void on(const msg::WorkerStart& start, Context& context);
  void on(const msg::WorkerAssign& assign, Context& context);
  void on(const msg::WorkerTrim& trim, Context& context);
  void on(const msg::WorkerAbort& abort, Context& context);
  void on(const msg::WorkerRetire& retire, Context& context);
  void on(const msg::Tick& tick, Context& context);

  void from_courier(const Envelope& mail, Context& context);
  void give_up(const Error& error, Context& context);
  bool is_program() const { return !spec_.programs.empty(); }
  bool is_kernel() const;
  std::optional<msg::WorkerRefused> refusal();
  /// Takes its part of its cards, or gives that back. Fails the run if one is overbooked.
  void hold_cards(bool holds);
  void leave(Context& context);
  void ready(Context& context);
  void start_next(Context& context);
  void end_item(Context& context);
  void add_result(const ItemRun& run, bool failed);
  void flush(bool ended, Context& context);
  void close_pack(Context& context);
  void wake(Alarm alarm, Duration delay, Context& context) const;

  World& world_;
  Host& host_;
  Address executor_;
  msg::WorkerStart start_;
  msg::JobSpec spec_;
  Items items_;
  ParcelWait parcel_;
  PartWait part_{world_, host_};

  /// The range of each is what has not started.
  std::deque<msg::WorkerAssign> batches_;
  std::optional<ItemRun> running_;
  /// How the running item will end.
  Ending ending_ = Ending::succeeded;
  /// Tells the running item's alarm from those of items that were stopped.
  std::uint64_t serial_ = 0;
  msg::WorkerResults results_;
  /// The payloads of `results_`, one after another.
  std::string pack_;
  /// Not yet told.
  msg::WorkerUse use_;
  bool flush_set_ = false;
  bool retired_ = false;
};

}  // namespace mesh::sim
