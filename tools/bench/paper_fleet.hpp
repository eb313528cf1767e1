// The real dispatcher, with its job book and its members played on paper, and its steps timed.
#pragma once

#include <deque>
#include <map>
#include <string>

#include "base/random.hpp"
#include "jobs/dispatcher.hpp"

namespace mesh::bench {

struct PaperSettings {
  std::uint64_t members = 1000;
  std::uint32_t cpus = 8;
  std::uint64_t users = 100;
  /// The fleet's time between two jobs' ends, which is the pace of the target.
  Duration between_ends = 50us;
  std::size_t jobs_per_part = 1000;
};

constexpr PaperSettings paper_settings;

/// Each member tells of a lease when it starts and when it ends.
class PaperFleet {
 public:
  /// A new leader finds this many jobs, and fills the empty fleet with them.
  explicit PaperFleet(std::uint64_t jobs);

  /// Running jobs end, and as many are submitted. As in a mailbox, the leader's pass comes behind
  /// the mail of them all.
  void turn_over(std::uint64_t jobs);
  /// What users and an administrator might ask at any time.
  void ask_questions();
  /// Throws if members stand idle, or a limit is exceeded.
  void verify() const;

  std::uint64_t grants() const { return grants_; }
  /// The time in the dispatcher's steps.
  Duration spent() const { return spent_; }
  Duration longest_step() const { return longest_; }
  const std::string& longest_mail() const { return longest_mail_; }

 private:
  struct Held {
    MemberId member = MemberId::none;
    msg::LeaseState state;
  };

  msg::JobOpened next_job(bool inherited);
  void replace_a_job();
  void step(const Payload& mail, const Address& from = {});
  /// Runs the timers that are due, and answers what has been sent.
  void settle();

  Dispatcher dispatcher_;
  Random random_{1};
  Instant now_{1h};
  std::multimap<Instant, Payload> timers_;
  std::deque<std::pair<MemberId, msg::Holdings>> answers_;
  std::deque<Held> running_;
  std::uint64_t last_job_ = 0;
  std::uint64_t last_report_ = 0;
  std::uint64_t grants_ = 0;
  Duration spent_{};
  Duration longest_{};
  std::string longest_mail_;
};

}  // namespace mesh::bench
