// The actor that answers `mesh shell`. It never waits for another, so it can tell of a stuck one.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/runtime.hpp"
#include "schema/metrics.hpp"
#include "schema/shell.hpp"
#include "shell/shell_tap.hpp"

namespace mesh {

/// What the inspector reaches the rest of its member through.
struct InspectorHome {
  std::shared_ptr<ShellTap> tap;
  std::function<std::vector<Census>()> census;
  /// Starts or stops the trace, and returns its folder.
  std::function<Result<std::string>(bool on)> set_tracing;
};

class Inspector final : public Actor {
 public:
  explicit Inspector(std::shared_ptr<const InspectorHome> home, const ShellSettings& settings = {})
      : home_(std::move(home)), settings_(settings) {}
  ~Inspector() override;

  void receive(const Envelope& mail, Context& context) override;
  /// It opens trace files, and decoding a tail must not delay the actors that it shows.
  bool blocks() const override { return true; }

 private:
  struct Question {
    Asker asker;
    Address target;
  };

  void on(const msg::ShellMembersQuery& query, Context& context);
  void on(const msg::ShellActorsQuery& query, Context& context) const;
  void on(const msg::MailboxesQuery& query, Context& context) const;
  void on(const msg::ShellInspect& inspect, Context& context);
  void on(const msg::ShellLinksQuery& query, Context& context);
  void on(const msg::ShellRaftQuery& query, Context& context);
  void on(const msg::ShellLeasesQuery& query, Context& context);
  void on(const msg::ShellTail& tail, Context& context);
  void on(const msg::ShellTailEnd& end, Context& context);
  void on(const msg::ShellTrace& trace, Context& context) const;
  void on(const msg::Tick& tick, Context& context);
  void on_answer(const Payload& answer, Context& context);

  void ask(const Address& target, Payload question, Context& context);
  Error silence_of(const Address& target) const;
  Result<> open_tail(const msg::ShellTail& tail, Context& context);
  void sweep_tails(Context& context);

  std::shared_ptr<const InspectorHome> home_;
  ShellSettings settings_;
  /// By their tags, which are also the serials of their timers.
  std::map<std::uint64_t, Question> questions_;
  std::uint64_t last_tag_ = 0;
  /// When each session was last asked for.
  std::map<std::uint64_t, Instant> tails_;
  bool sweeping_ = false;
};

}  // namespace mesh
