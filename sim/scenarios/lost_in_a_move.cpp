// Loses the source, the target or the leader at one step of a move, and expects the right ending.
#include "scenarios/scripts.hpp"

namespace mesh::sim {
namespace {

enum class Party : std::uint8_t { source, target, leader };
enum class MoveStep : std::uint8_t { committed, asking, copying, restoring };
enum class Loss : std::uint8_t { kill, power_cut, pause, partition };

/// Longer than any wait for a permit, a move's progress or an election.
constexpr Duration patience = 1min;

class Story final : public Observer {
 public:
  Story(const Stage& stage, Party party)
      : stage_(stage),
        world_(stage.world),
        party_(party),
        step_(static_cast<MoveStep>(stage.seed % 4)),
        loss_(static_cast<Loss>(stage.seed / 4 % 4)),
        late_in_step_(world_.random().one_in(2)) {
    world_.watch(*this);
  }
  ~Story() override { world_.unwatch(*this); }

  void play() {
    deploy();
    if (world_.failure()) return;
    owner().order(msg::MoveService{.name = "moved", .member = target_->record.name});
    stage_.await([&] { return victim_ != nullptr; }, patience, "the move never reaches the step");
    if (world_.failure()) return;
    stage_.await([&] { return !records().any_move_open(); }, patience, "the move does not end");
    if (!world_.failure()) check_ending();
    if (victim_ != nullptr) mend();
  }

  void on_step(const Step& step) override {
    if (struck_ || target_ == nullptr || !is_the_moment(step)) return;
    struck_ = true;
    world_.timeline().after_steps(0, [this] { strike(); });
  }

 private:
  ServiceOwner& owner() { return stage_.services.owners().front(); }
  const ServiceRecords& records() const { return stage_.checkers.records; }
  const msg::ServiceRecord& record() const { return *records().named("moved"); }

  /// The source, the target and the leader are three members.
  void deploy() {
    Random& random = world_.random();
    std::vector<Host*> others;
    for (auto& [id, host] : world_.hosts()) {
      if (id != stage_.consensus.leader() && host.record.host.front().cpus > 0) {
        others.push_back(&host);
      }
    }
    if (others.size() < 2) return world_.fail("this scenario needs three members or more");
    std::swap(others.front(), others.at(random.below(others.size())));
    source_ = others.front();
    Conduct conduct = stage_.services.random_conduct();
    conduct.period_ms = 200;
    const bool is_command = random.one_in(4);
    msg::ServiceSpec spec = (is_command ? command_spec : program_spec)("moved", conduct);
    spec.work.front().on = {source_->record.name};
    if (random.one_in(2)) spec.checkpoint_every_ms = 3000;
    stage_.services.deploy({.services = {spec}});
    if (!is_command) owner().keep_calling(100ms);
    stage_.services.await_running(patience);
    if (world_.failure()) return;
    stage_.await([&] { return spec.checkpoint_every_ms == 0 || !record().checkpoint.empty(); },
                 patience, "no checkpoint is stored");
    stage_.pass(random.between(300ms, 2s));
    stage_.expect(runs_on(*source_), "it does not start where it was told to");
    target_ = others.at(1 + random.below(others.size() - 1));
  }

  bool is_the_moment(const Step& step) {
    const Payload& mail = step.mail.payload;
    const bool at_target = &step.host == target_;
    switch (step_) {
      case MoveStep::committed:
        return late_in_step_ ? at_target && mail.is<msg::RunnerStart>() : records().any_move_open();
      case MoveStep::asking:
        return mail.is<msg::ViewAsk>();
      case MoveStep::copying:
        if (const auto round = mail.as<msg::ServiceRound>()) stopping_ = round->final;
        return late_in_step_ ? stopping_ && mail.is<msg::RunnerRound>()
                             : at_target && mail.is<msg::ViewChunk>();
      case MoveStep::restoring:
        restoring_ = restoring_ || mail.is<msg::RunnerRestore>();
        return restoring_ && (!late_in_step_ || (at_target && is_whole_on_target()));
    }
    return false;
  }

  bool is_whole_on_target() const { return target_->copies.begin()->second->whole; }

  void strike() {
    Host* leader = &world_.hosts().at(stage_.consensus.leader());
    victim_ = std::array{source_, target_, leader}.at(raw(party_));
    if (loss_ == Loss::pause) return World::pause(*victim_);
    if (loss_ != Loss::partition) {
      return world_.crash(*victim_, loss_ == Loss::kill ? Power::killed : Power::off);
    }
    for (const auto& [id, other] : world_.hosts()) {
      if (&other == victim_) continue;
      world_.network().block(id, victim_->id());
      world_.network().block(victim_->id(), id);
    }
  }

  void mend() {
    world_.network().heal();
    world_.resume(*victim_);
    world_.start(*std::exchange(victim_, nullptr));
  }

  bool runs_on(const Host& host) const {
    if (record().instance.empty()) return false;
    const auto copy = host.copies.find(record().instance.front().id);
    return copy != host.copies.end() && copy->second->acts_at(host.clock.monotonic(world_.now()));
  }

  void expect_on(const Host& host, bool whole) {
    stage_.await([&] { return runs_on(host); }, patience,
                 fmt::format("it does not come to run on member {}", raw(host.id())));
    stage_.expect(
        record().lost_state.empty() == whole && (records().losses(record().id) == 0) == whole,
        whole ? "it has lost state" : "its loss of state is not recorded");
  }

  /// Whether the source had served all of the view when it was lost, though not all had arrived.
  bool may_have_left_in_time() const { return step_ == MoveStep::copying && !late_in_step_; }

  void check_ending() {
    const bool handed_over = *records().moves().rbegin()->second.handed_over;
    const bool has_final_view =
        step_ == MoveStep::restoring || (handed_over && may_have_left_in_time());
    if (party_ == Party::leader || (party_ == Party::source && has_final_view)) {
      stage_.expect(handed_over, "the move was put back");
      return expect_on(*target_, true);
    }
    stage_.expect(!handed_over, "the move was handed over");
    if (party_ == Party::target) return expect_on(*source_, true);
    if (owner().spec().on_loss == msg::OnLoss::wait && record().checkpoint.empty()) {
      stage_.pass(patience / 2);
      stage_.expect(!runs_on(*target_), "it does not wait for its member");
      mend();
      return expect_on(*source_, true);
    }
    expect_on(*target_, false);
    if (world_.failure()) return;
    stage_.expect((record().instance.front().origin == msg::Origin::checkpoint) ==
                      (owner().spec().checkpoint_every_ms != 0),
                  "it does not start from its checkpoint");
  }

  const Stage& stage_;
  World& world_;
  Party party_;
  MoveStep step_;
  Loss loss_;
  bool late_in_step_;
  Host* source_ = nullptr;
  Host* target_ = nullptr;
  Host* victim_ = nullptr;
  bool stopping_ = false;
  bool restoring_ = false;
  bool struck_ = false;
};

}  // namespace

void lose_source(const Stage& stage) {
  Story(stage, Party::source).play();
}

void lose_target(const Stage& stage) {
  Story(stage, Party::target).play();
}

void lose_leader(const Stage& stage) {
  Story(stage, Party::leader).play();
}

}  // namespace mesh::sim
