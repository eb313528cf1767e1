// Where services that go together may run, and where they would run best. It lives for one pass.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "policy/select.hpp"
#include "services/charges.hpp"

namespace mesh {

using Party = std::vector<const msg::ServiceRecord*>;

struct Prospect {
  msg::Verdict verdict;
  /// It is not eligible only because the leader has yet to hear from it.
  bool unheard = false;
  bool banned = false;
};

class Siting {
 public:
  explicit Siting(const Chart& chart);

  /// A member that the party is on already is judged as if it were not cordoned.
  Prospect judge(const Party& party, MemberId member);
  /// For every member of the fleet, the best first.
  std::vector<Prospect> judge_all(const Party& party);
  /// "a: cordoned; b: lost", cut short when there are many.
  std::string reasons(const std::vector<Prospect>& sites) const;

  /// For each of the party, on a member of the fleet; or why they cannot be had.
  Result<std::vector<ServiceCards>> cards_for(const Party& party, MemberId member) const;

  /// From here on, others are judged as if this placement had been committed.
  void pencil_in(const msg::ServiceRecord& service, MemberId member, ServiceCards cards);
  std::size_t pencilled() const { return pencilled_.size(); }
  /// The member of its instance, or the one that is pencilled in, or none.
  MemberId site_of(const msg::ServiceRecord& service) const;

  /// Those of its group that are deployed, or else itself alone.
  Party group_of(const msg::ServiceRecord& service) const;
  /// Those of its group that are on its member.
  Party party_of(const msg::ServiceRecord& service) const;
  std::size_t moves_at(MemberId member) const;
  const ServiceQuotas& quotas() const { return quotas_; }

 private:
  /// A copy that is on a member, or on its way there.
  struct Resident {
    ServiceId service = ServiceId::none;
    const msg::ServiceSpec* spec = nullptr;
    const ServiceCards* cards = nullptr;
  };

  struct Pencilled {
    MemberId member = MemberId::none;
    ServiceCards cards;
  };

  void settle(const msg::ServiceRecord& service, const msg::Instance& instance);
  void settle(const Resident& resident, MemberId member);
  std::optional<std::string> objection(const msg::ServiceRecord& service, const Station& station,
                                       Prospect& site);
  std::optional<std::string> lack_of_room(const Party& party, const Station& station) const;
  std::optional<std::string> over_quota(const Party& party, const std::vector<ServiceCards>& cards,
                                        MemberId member) const;
  std::vector<msg::ScoreTerm> terms(const Party& party, const Station& station) const;
  double performance(const Party& party, MemberId member) const;
  std::optional<double> nearness(const Party& party, const Station& station) const;

  const Chart& chart_;
  Selections selections_;
  ServiceQuotas quotas_;
  std::map<MemberId, std::vector<Resident>> residents_;
  /// By the host part of members' addresses, since members may share a host.
  std::map<std::pair<std::string, std::uint16_t>, std::vector<ServiceId>> ports_;
  std::map<std::string, Party> groups_;
  std::map<MemberId, std::size_t> moves_;
  std::map<ServiceId, Pencilled> pencilled_;
};

}  // namespace mesh
