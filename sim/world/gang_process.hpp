// What a simulated rank does in one life. It follows from the job's `setup`.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "schema/rank_process.hpp"
#include "world/world.hpp"

namespace mesh::sim {

struct GangConduct {
  std::uint64_t seed = 0;
  std::uint64_t rounds = 0;
  std::uint64_t round_us = 0;
  /// In so many first attempts one rank fails, in its last round.
  std::uint64_t failing_attempts = 0;
  /// A command's: whether it speaks PMI, and how it marks.
  bool pmi = false;
  bool shared = false;
  bool named = false;
  /// A program's: whether some ranks receive from any source, and the most in one message.
  bool any_source = false;
  std::uint64_t message_bytes = 0;

  std::string to_setup() const;
  static GangConduct from_setup(const std::string& setup);
  /// The same on every rank, and in every life.
  std::uint64_t pick(std::uint64_t first, std::uint64_t second, std::uint64_t third = 0) const;
};

/// What checkers are shown of a life.
struct RankPast {
  JobId job = JobId::none;
  msg::RankBegin begin;
  /// The round that it began with, and the launch that saved that.
  std::uint64_t first_round = 0;
  std::uint64_t saved_in = 0;
  /// A command's: the rounds that it has marked, and those that `mesh checkpoint` confirmed.
  std::vector<std::uint64_t> marked;
  std::vector<std::uint64_t> confirmed;
  bool shares_folder = false;
  /// A program's, over all its lives: by peer and sort, a hash of what it has sent and received.
  std::vector<std::uint64_t> sent;
  std::vector<std::uint64_t> received;
  /// A command's in this life; a program's over all its lives.
  std::string printed;
  bool finished = false;
};

class GangProcess {
 public:
  /// Its worker's, for as long as the life lasts.
  struct Setting {
    World& world;
    Host& host;
    GangConduct conduct;
    Address rank;
    std::uint32_t attempt = 0;
    RankPast& past;
  };

  explicit GangProcess(const Setting& setting) : setting_(setting) {}
  GangProcess(const GangProcess&) = delete;
  GangProcess& operator=(const GangProcess&) = delete;
  virtual ~GangProcess() = default;

  /// `checkpoint` is null for a fresh start.
  virtual void start(const Bytes* checkpoint, Context& context) = 0;
  /// Mail from the rank's actor, and its own timers.
  virtual void hear(const Payload& mail, Context& context) = 0;
  /// It has been signalled, and will be killed shortly.
  virtual void warn(Context& /*context*/) {}

  /// Once it has exited: whether it has failed.
  std::optional<bool> failed;

 protected:
  const msg::RankBegin& begin() const { return setting_.past.begin; }
  const GangConduct& conduct() const { return setting_.conduct; }
  void tell(Payload payload, Context& context) const;
  void print(const std::string& line, Context& context) const;
  void expect(bool holds, std::string_view what) const;
  /// A Tick comes when one round's work is done.
  void compute(Context& context) const;
  bool is_meant_to_fail(std::uint64_t round) const;
  /// Empty on a full disk.
  std::string spool(const std::vector<std::uint64_t>& words, const Bytes& bytes) const;

  Setting setting_;
};

std::unique_ptr<GangProcess> make_gang_command(const GangProcess::Setting& setting);
std::unique_ptr<GangProcess> make_gang_program(const GangProcess::Setting& setting);

}  // namespace mesh::sim
