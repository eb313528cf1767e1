// The replicated accounts: what each user has used, by project, queue and period.
//
// Accounts begin as hours. When a grain has too many, its oldest are merged into the next coarser
// one. So room follows from counts and never from the clock, and no jump of that loses anything.
#pragma once

#include <array>
#include <map>
#include <set>
#include <vector>

#include "base/state.hpp"
#include "consensus/machine.hpp"
#include "policy/rules.hpp"
#include "schema/job_book.hpp"
#include "schema/usage.hpp"

namespace mesh {

class Register;

/// Every replica must apply the same.
struct UsageSettings {
  /// Of each grain. A question reads them all.
  std::size_t accounts_per_grain = 8192;
  std::size_t name_bytes = 128;
  std::size_t lines_per_page = 2000;
  /// Jobs that were forgotten so soon after their end that their last use may still be on its way.
  std::size_t lately_forgotten = 1024;
  Duration last_report_within = 10min;

  // What a member invited with --worker may claim: all its CPUs and cards, all the time.

  /// It may report this much at once, after it could not reach a leader.
  Duration claims_saved = 1h;
  /// And this much ahead, since leaders' clocks differ.
  Duration claims_ahead = 1min;
  /// Whatever it says of itself.
  std::uint64_t most_worker_cpus = 1024;
  std::uint64_t most_worker_mem_bytes = std::uint64_t{16} << 40U;
};

class UsageBook final : public Machine {
 public:
  /// `members` is the same replica's register.
  explicit UsageBook(const Register& members, UsageSettings settings = {})
      : members_(members), settings_(settings) {}

  std::vector<msg::Space> restores_from() const override { return {msg::Space::usage}; }
  void clear() override;
  bool restore(const msg::Row& row) override;
  void restored(Context& /*context*/) override {}
  /// It has no commands of its own: the job book charges it for reports.
  std::optional<Payload> apply(const Payload& /*command*/, Applying& /*applying*/) override {
    return std::nullopt;
  }
  bool handle(const Payload& message, const Asker& asker, bool leading, Context& context) override;

  /// As much of a member's claim as it can have used.
  msg::JobUse believed(MemberId member, const msg::JobUse& claim, Applying& applying);
  /// With `first`, the job has not run before. `commit` must follow within the command.
  void charge(const Tenant& tenant, const msg::JobUse& use, bool first, std::uint64_t wall_ms);
  void commit(Applying& applying);

  void note_forgotten(JobId job, const Tenant& tenant, std::uint64_t ended_ms, Applying& applying);
  /// Null unless it was lately forgotten.
  const Tenant* tenant_of_forgotten(JobId job) const;

  /// What each tenant has held, as it counts now.
  std::vector<msg::PastUse> past(std::uint64_t half_life_ms, std::uint64_t now_ms) const;

  bool show_state(Archive& archive) override;
  MESH_STATE(hours_, days_, months_, ever_, claimed_until_us_, forgotten_)

 private:
  enum Grain : std::uint8_t { hour, day, month, ever, grains };

  struct Place {
    /// Counted in its grain from 1970.
    std::uint64_t period = 0;
    Tenant tenant;

    friend auto operator<=>(const Place&, const Place&) = default;

    MESH_STATE(period, tenant)
  };

  using Accounts = std::map<Place, msg::Account>;

  static Place place_of(Grain grain, const msg::Account& account);
  static msg::Key key_of(Grain grain, const Place& place);
  std::array<Accounts*, grains> all() { return {&hours_, &days_, &months_, &ever_}; }
  std::array<const Accounts*, grains> all() const { return {&hours_, &days_, &months_, &ever_}; }
  void add(Grain grain, msg::Account account);
  msg::UsageLines lines_for(const msg::UsageQuery& query) const;

  const Register& members_;
  UsageSettings settings_;
  Accounts hours_;
  Accounts days_;
  Accounts months_;
  Accounts ever_;
  std::map<MemberId, std::uint64_t> claimed_until_us_;
  std::map<JobId, Tenant> forgotten_;
  /// Empty between commands.
  std::set<std::pair<Grain, Place>> changed_;
};

/// Adds the amounts and widens the times. The names stay.
void add_into(msg::Account& sum, const msg::Account& part);

}  // namespace mesh
