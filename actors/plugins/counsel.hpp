// One plugin, as the advisor deals with it: it is fetched and started when there is a question,
// asked one at a time under its deadline, and left to rest after it has failed.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/actor.hpp"
#include "schema/plugins.hpp"
#include "schema/policy.hpp"
#include "schema/sharing.hpp"

namespace mesh {

/// The members that plugins judge, with their loads.
struct Candidates {
  msg::PluginMembers list;
  /// Grows at each change.
  std::uint64_t version = 1;

  MESH_STATE(list, version)
};

/// What came of a question: a verdict on each member, or else trouble.
struct Opinion {
  std::uint64_t hearing = 0;
  std::vector<msg::MemberAdvice> members;
  std::string trouble;
  /// The plugin failed on this very question.
  bool provoked = false;
  /// With trouble: it is no use asking before this.
  Instant again_at;

  MESH_STATE(hearing, members, trouble, provoked, again_at)
};

class Counsel {
 public:
  Counsel() = default;
  explicit Counsel(msg::PluginRules rules) : rules_(std::move(rules)) {}

  const msg::PluginRules& rules() const { return rules_; }
  /// Whether it takes over the rules as they are, which it cannot if they need another process.
  bool adopt(const msg::PluginRules& rules);
  /// The key of its actor, and the tag of its fetch. 0 while it has neither.
  std::uint64_t key() const { return key_; }
  /// When `advance` must be called, if no mail comes.
  std::optional<Instant> due() const;

  /// Each is answered by one Opinion.
  void ask(std::uint64_t hearing, const msg::JobSpec& request);
  std::vector<Opinion> take_opinions() { return std::exchange(opinions_, {}); }
  void drop_questions();

  /// Mail from the blobs or from its actor, or that actor's Exited.
  void hear(const Payload& payload, Context& context);
  /// Keeps the deadline and puts the next question. A new actor gets the key after `last_key`.
  void advance(const Candidates& candidates, std::uint64_t& last_key, Context& context);
  void dismiss(Context& context);

  MESH_STATE(rules_, phase_, key_, deadline_, questions_, asked_, told_, told_version_, opinions_,
             failures_, trouble_, rests_until_)

 private:
  enum class Phase : std::uint8_t { absent, fetching, starting, idle, judging };

  struct Question {
    std::uint64_t hearing = 0;
    msg::JobSpec request;

    MESH_STATE(hearing, request)
  };

  void put_question(const Candidates& candidates, Context& context);
  void take_answer(const msg::PluginAnswer& answer, Context& context);
  void fail(const std::string& why, Context& context);

  msg::PluginRules rules_;
  Phase phase_ = Phase::absent;
  std::uint64_t key_ = 0;
  Instant deadline_;

  /// At most one for each queue.
  std::deque<Question> questions_;
  /// The hearing whose question it is judging.
  std::uint64_t asked_ = 0;
  /// The members that its process knows, in their order there.
  std::vector<MemberId> told_;
  std::uint64_t told_version_ = 0;
  std::vector<Opinion> opinions_;

  /// Since its last sound answer.
  unsigned failures_ = 0;
  std::string trouble_;
  Instant rests_until_;
};

}  // namespace mesh
