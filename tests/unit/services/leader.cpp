// Plays the replica and the reconcilers around a scheduler.
#include "leader.hpp"

#include <memory>

namespace mesh::test {
namespace {

constexpr Term term{1};

}  // namespace

msg::ServiceSpec program(const std::string& name, const std::string& hash) {
  return {.name = name,
          .work = {{.programs = {{.name = "p.so", .hash = hash, .arch = "x"}}, .cpus = 0}},
          .layout = 1,
          .view_limit_bytes = 1U << 30U};
}

msg::ServiceSpec command(const std::string& name) {
  return {.name = name, .work = {{.command = {"serve"}, .cpus = 0}}, .on_loss = msg::OnLoss::wait};
}

Leader::Leader() {
  for (const auto& [id, name] : {std::pair{ann, "ann"}, {bob, "bob"}, {cat, "cat"}}) {
    const msg::MemberRecord record{.id = id,
                                   .name = name,
                                   .address = std::string{name} + ":7421",
                                   .incarnation = 1,
                                   .host = {{.arch = "x", .cpus = 4, .mem_bytes = 1ULL << 34U}},
                                   .version = raw(id)};
    REQUIRE(members.restore(
        {.key = {msg::Space::members, raw(id), 0, 0}, .value = encode(record).copy()}));
    fleet[id] = {
        .record = {record}, .presence = msg::Presence::alive, .actor = raw(id), .incarnation = 1};
    checkins[id].session = 1U << session_start_bits;
  }
  change_leader();
  for (const MemberId member : {ann, bob, cat}) check_in(member);
}

void Leader::change_leader() {
  std::destroy_at(&stage);
  std::destroy_at(&scheduler);
  std::construct_at(&scheduler);
  std::construct_at(&stage, scheduler, remote(ann, Role::scheduler));
  stage.give(msg::SchedulerStart{.term = term});
  settle();
  show_fleet();
}

Payload Leader::apply(const Payload& command) {
  Context context(remote(ann, Role::replica), stage.now(), Stage::start_wall_ms);
  Applying applying{.context = context, .term = term, .wall_ms = 1, .changes = rows};
  std::optional<Payload> answer = book.apply(command, applying);
  if (!answer) answer = policy.apply(command, applying);
  deliver(context);
  return answer.value_or(failure("not the book's"));
}

void Leader::deliver(Context& context) {
  for (const Effect& made : context.effects()) {
    const Envelope& mail = std::get<effect::Send>(made).envelope;
    stage.give(mail.payload, mail.from, mail.tag);
  }
}

void Leader::settle() {
  const auto ask_book = [&](const Payload& question, std::uint64_t tag) {
    Context context(remote(ann, Role::replica), stage.now(), Stage::start_wall_ms);
    const Asker asker{local(Role::scheduler), tag};
    REQUIRE((book.handle(question, asker, true, context) ||
             policy.handle(question, asker, true, context)));
    deliver(context);
  };
  for (;;) {
    stage.pass();
    if (stage.maybe<msg::WatchPolicy>()) {
      ask_book(msg::WatchPolicy{}, 0);
    } else if (const auto watch = stage.maybe<msg::WatchServices>()) {
      ask_book(watch->message, 0);
    } else if (const auto propose = commits ? stage.maybe<msg::Propose>() : std::nullopt) {
      stage.give(apply({propose->message.kind, propose->message.body}), {}, propose->tag);
    } else if (const auto read = confirms ? stage.maybe<msg::Read>() : std::nullopt) {
      ask_book({read->message.kind, read->message.body}, read->tag);
    } else {
      break;
    }
  }
  for (auto& sent : stage.take_all<msg::Orders>()) orders[sent.to.member] = sent.message;
  for (const auto& sent : stage.take_all<msg::Permit>()) ++permits[sent.to.member];
}

Payload Leader::commit(const Payload& command) {
  Payload answer = apply(command);
  settle();
  return answer;
}

void Leader::run_on(MemberId member, msg::ServiceSpec spec) {
  spec.work.front().on = {fleet.at(member).record.front().name};
  REQUIRE(commit(msg::DeployServices{.services = {spec}}).is<msg::ServiceTickets>());
  obey(member);
  REQUIRE(member_of(service(spec.name)) == member);
  REQUIRE(service(spec.name).errand == msg::Errand::none);
}

void Leader::pass(Duration time) {
  for (const Instant until = stage.now() + time; stage.now() < until;) {
    for (int quarter = 0; quarter < 4; ++quarter) {
      stage.pass(250ms);
      settle();
    }
    for (const auto& [member, view] : fleet) {
      if (view.presence == msg::Presence::alive && !mute.contains(member)) check_in(member);
    }
  }
}

void Leader::obey(MemberId member, msg::Phase phase) {
  msg::Checkin& checkin = checkins[member];
  checkin.instances.clear();
  for (const msg::Assignment& assignment : orders[member].assignments) {
    checkin.instances.push_back({.service = assignment.service,
                                 .instance = assignment.instance.front().id,
                                 .phase = phase,
                                 .touched = true});
  }
  check_in(member);
}

void Leader::check_in(MemberId member) {
  msg::Checkin& checkin = checkins[member];
  ++checkin.serial;
  checkin.term = orders[member].term;
  checkin.orders = orders[member].serial;
  stage.give(checkin, remote(member, Role::reconciler));
  settle();
}

void Leader::end_move(const std::string& name, bool hand_over) {
  const msg::MoveRecord move = table().moves.at(service(name).move);
  stage.give(msg::EndMove{.move = move.id, .hand_over = hand_over, .why = "so chosen"});
  settle();
  obey(move.source);
  obey(move.target);
}

void Leader::show_fleet() {
  msg::FleetView view{.term = term, .leader = ann};
  for (const auto& [id, member] : fleet) view.members.push_back(member);
  stage.give(view);
  settle();
}

void Leader::set_load(MemberId member, double cpu_use, bool busy) {
  loads_[member] = {.member = member, .cpu_use = cpu_use, .busy = busy};
  msg::Loads all;
  for (const auto& [id, load] : loads_) all.members.push_back(load);
  stage.give(all);
  settle();
}

const msg::ServiceRecord& Leader::service(const std::string& name) const {
  const msg::ServiceRecord* found = table().find(name);
  invariant(found != nullptr, "the test names a service that is there");
  return *found;
}

MemberId Leader::target_of(const std::string& name) const {
  const MoveId move = service(name).move;
  return move == MoveId::none ? MemberId::none : table().moves.at(move).target;
}

msg::ServiceView Leader::view(const std::string& name) {
  Context context(remote(ann, Role::replica), stage.now(), Stage::start_wall_ms);
  REQUIRE(book.handle(msg::ServicesQuery{.name = name, .detail = true}, {}, true, context));
  deliver(context);
  return stage.take<msg::ServiceViews>()->services.at(0);
}

}  // namespace mesh::test
