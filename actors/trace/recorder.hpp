// Records every step of a member's actors into a folder of segments, each of which replays alone.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "base/error.hpp"
#include "base/tap.hpp"

namespace mesh {

struct TraceSettings {
  /// Made when the recording starts, with any parent that is missing.
  std::string folder;
  MemberId member = MemberId::none;
  std::string name;
  std::uint64_t incarnation = 0;
  /// A segment ends once it is this large, and at least half of that is steps. The second rule
  /// keeps large states from filling a trace by themselves.
  std::uint64_t segment_bytes = std::uint64_t{16} << 20U;
  /// Older ones are deleted, also those of earlier incarnations.
  std::size_t max_segments = 16;
  /// How long a record waits in memory, and so how much a kill can lose.
  Duration write_delay = 50ms;
  /// A disk that falls this far behind ends the trace, so that it never holds up the member.
  std::size_t max_unwritten_bytes = std::size_t{128} << 20U;
  /// Whether to note how long each step took, which has no meaning in virtual time.
  bool measure_steps = true;
};

/// Any thread may call any of it, also from within a step. While it is off it has no thread.
class Recorder final : public Tap {
 public:
  explicit Recorder(TraceSettings settings);
  ~Recorder() override;

  /// Begins a new segment, unless it is recording already.
  Result<> start();
  /// Returns when all that was recorded is in the files.
  void stop();
  /// False also after a failure of the disk has ended the trace.
  bool recording() const { return recording_.load(std::memory_order_relaxed); }
  /// Returns when all that was recorded so far is in the files.
  void flush();

  const TraceSettings& settings() const { return settings_; }

  bool before(Actor& actor, const Envelope& mail, Context& context) override;
  void after(Actor& actor, const Envelope& mail, Context& context) override;
  void ended(const Actor& actor, const Address& address) override;

 private:
  class Session;
  struct Locks;

  std::shared_ptr<Session> session() const;
  void replace_session(std::shared_ptr<Session> next);

  TraceSettings settings_;
  std::atomic<bool> recording_ = false;
  std::unique_ptr<Locks> locks_;
  std::shared_ptr<Session> session_;
};

}  // namespace mesh
