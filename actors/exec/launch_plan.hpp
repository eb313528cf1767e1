// Cuts a GPU worker's batches into launches, and finds the item behind a fault or a hang.
//
// A fault takes the results of every launch that has not ended, and does not say which was at
// fault. Those items become suspects, and are launched one half at a time with nothing beside them.
// A half that ends has its results, and a half that fails becomes the suspects. An item is blamed
// when it fails alone as a suspect, and the card has then passed its probe.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/ranges.hpp"
#include "exec/gpu_settings.hpp"
#include "exec/numbering.hpp"
#include "schema/exec.hpp"
#include "schema/gpu_worker.hpp"

namespace mesh {

class LaunchPlan {
 public:
  /// What has come of the calls since it was last taken.
  struct News {
    std::vector<msg::WorkerResults> results;
    /// The launches whose packs nobody will hear of.
    std::vector<std::uint64_t> discarded;
    /// Failures that did not come again when their items were run in halves.
    std::vector<std::string> unexplained;
  };

  LaunchPlan(GpuSettings settings, const msg::JobSpec& spec, std::uint32_t variant);

  void assign(const msg::WorkerAssign& assign);
  Range trim(std::uint64_t id, std::uint64_t count);
  void abort(std::uint64_t id, Instant now);
  void abort_all(Instant now);

  /// A new process has passed its probe.
  void ready(const msg::GpuReady& ready);
  std::optional<msg::GpuLaunch> next_launch(Instant now);
  /// False if it is not the end of the oldest launch.
  bool ended(msg::GpuLaunchEnded end, Instant now);
  /// When the process is to be ended, unless the oldest launch has by then.
  std::optional<Instant> deadline() const;

  // One of these follows each process, once it has gone. `printed` is the end of its output.
  void faulted(std::string why, std::string printed);
  void overdue();
  void interrupted();

  bool empty() const { return batches_.empty(); }
  /// The attempt of an item that is on the card.
  std::optional<std::uint32_t> running(std::uint64_t position) const;
  Duration item_timeout() const { return item_timeout_.value_or(settings_.default_timeout); }
  /// The last fault, once so many items in a row have faulted that the kernel itself is to blame.
  std::optional<std::string> hopeless() const;
  News take_news() { return std::exchange(news_, {}); }

 private:
  /// Its items have results up to `first`, are suspects up to `suspects_end`, and are on the card
  /// up to `next`.
  struct Batch {
    std::uint64_t id = 0;
    std::uint32_t attempt = 0;
    std::uint64_t first = 0;
    std::uint64_t suspects_end = 0;
    std::uint64_t next = 0;
    std::uint64_t end = 0;
    std::optional<Instant> aborted;

    std::uint64_t suspects() const { return aborted ? 0 : length({first, suspects_end}); }
  };

  struct Launch {
    std::uint64_t serial = 0;
    std::uint64_t batch = 0;
    Range range;
    /// False once its results would be dropped.
    bool wanted = true;
  };

  struct Search {
    std::string why;
    std::string printed;
    bool for_hang = false;
    /// Whether the card is not to answer for it if no item does.
    bool excused = false;
    /// The first suspect has failed alone.
    bool found = false;
  };

  Batch* find(std::uint64_t id);
  const Batch& batch_of(const Launch& launch) const;
  std::uint64_t launch_size() const;
  /// The most items from this position on that lie in few enough segments for one launch.
  std::uint64_t reach_from(std::uint64_t position) const;
  void learn(std::uint64_t items, Duration took);
  /// How long a launch may take outside a search for a hang, and how long it may take now.
  Duration full_limit(std::uint64_t items) const;
  Duration present_limit(std::uint64_t items) const;
  /// Nothing that is on the card counts, and each batch goes on from its first item with no result.
  void rewind();
  void suspect(Search search);
  void blame(Batch& batch);
  /// Ends the search and the batches that are over.
  void settle();

  GpuSettings settings_;
  std::optional<Duration> item_timeout_;
  msg::Keep keep_;
  std::uint32_t variant_;
  Numbering numbering_;

  std::deque<Batch> batches_;
  std::deque<Launch> launches_;
  std::uint64_t last_serial_ = 0;
  /// When the oldest launch became the oldest.
  Instant oldest_since_;
  std::optional<Search> search_;
  /// After a blame launches start small again, one at a time, since its neighbours may fault too.
  std::uint64_t wary_size_ = UINT64_MAX;
  /// Half of a launch that timed out. It holds even below the card's width, and launches go one at
  /// a time, until they have ended with time to spare.
  std::uint64_t timely_size_ = UINT64_MAX;
  /// The longest that a launch of a search has taken to end.
  Duration slowest_half_{};
  /// The items blamed for a fault since a launch last had results, and the last of those faults.
  std::size_t faults_in_a_row_ = 0;
  std::string last_fault_;

  msg::GpuReady card_;
  /// Sums that fade, because launches that overlap end at uneven times.
  double recent_items_ = 0;
  double recent_seconds_ = 0;
  News news_;
};

}  // namespace mesh
