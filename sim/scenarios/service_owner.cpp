// One service's life as its owner sees it.
#include "scenarios/service_owner.hpp"

#include "base/sha256.hpp"
#include "scenarios/upload.hpp"

namespace mesh::sim {
namespace {

/// Below the time for which a simulated client waits for its member.
constexpr Duration call_patience = 10s;

msg::Variant variant_of(const std::string& content) {
  return {.name = content, .hash = sha256(as_bytes(content)), .arch = "sim"};
}

}  // namespace

void upload_program(World& world, const msg::ServiceSpec& spec, std::function<void()> then) {
  const auto& programs = spec.work.front().programs;
  if (programs.empty()) return then();
  upload(world, programs.front().name, std::move(then));
}

msg::ServiceSpec program_spec(const std::string& name, const Conduct& conduct) {
  return {
      .name = name,
      .work = {{.programs = {variant_of(name + ".so")}, .setup = conduct.to_setup(), .cpus = 0}},
      .layout = 1,
      .view_limit_bytes = View::most_pages * View::page_bytes};
}

msg::ServiceSpec command_spec(const std::string& name, const Conduct& conduct) {
  return {.name = name,
          .work = {{.command = {"simulated", "{state}"}, .setup = conduct.to_setup(), .cpus = 0}},
          .on_loss = msg::OnLoss::wait};
}

void ServiceOwner::expect(bool holds, std::string_view what) {
  if (!holds) world_.fail(fmt::format("service {}: {}", spec_.name, what));
}

void ServiceOwner::take_tickets(const msg::ServiceTickets& tickets) {
  for (const msg::ServiceTicket& one : tickets.services) {
    if (one.name == spec_.name) ticket_ = std::max(ticket_, one.ticket);
  }
}

void ServiceOwner::note_deployed() {
  is_free_ = deployed_ = true;
}

void ServiceOwner::deploy_again() {
  deploy(spec_, false);
}

void ServiceOwner::redeploy(bool other_layout, bool fresh) {
  msg::ServiceSpec spec = spec_;
  const std::string content = fmt::format("{}-{}.so", spec.name, world_.new_serial());
  if (is_program()) {
    spec.work.front().programs = {variant_of(content)};
    spec.layout += other_layout ? 1 : 0;
  } else {
    spec.work.front().env = {"CONTENT=" + content};
  }
  deploy(std::move(spec), fresh);
}

void ServiceOwner::relist(std::vector<std::string> members) {
  msg::ServiceSpec spec = spec_;
  spec.members = std::move(members);
  deploy(std::move(spec), false);
}

void ServiceOwner::resize(std::uint32_t group_size, bool fresh) {
  msg::ServiceSpec spec = spec_;
  spec.group_size = group_size;
  deploy(std::move(spec), fresh);
}

void ServiceOwner::deploy(msg::ServiceSpec spec, bool fresh) {
  if (!std::exchange(is_free_, false)) return;
  const auto answered = [this, spec](const Payload& answer, bool) {
    is_free_ = true;
    const auto tickets = answer.as<msg::ServiceTickets>();
    if (!tickets) return;
    take_tickets(*tickets);
    deployed_ = true;
    spec_ = spec;
    spec_.members.clear();
  };
  upload_program(world_, spec, [this, spec, fresh, answered] {
    if (fresh) checkers_.histories.note_fresh(spec.name);
    world_.ask(msg::DeployServices{.services = {spec}, .fresh = fresh}, answered);
  });
}

void ServiceOwner::undeploy(bool purge) {
  if (!is_free_) return;
  deployed_ = false;
  ++undeploys_;
  // A deploy that overtakes the purge keeps the service, and not its view.
  if (purge) checkers_.histories.note_fresh(spec_.name);
  order(msg::UndeployService{.name = spec_.name, .purge = purge});
}

void ServiceOwner::order(const Payload& command) {
  if (!std::exchange(is_free_, false)) return;
  world_.ask(command, [this](const Payload& answer, bool) {
    is_free_ = true;
    if (const auto tickets = answer.as<msg::ServiceTickets>()) take_tickets(*tickets);
  });
}

void ServiceOwner::keep_calling(Duration longest_pause) {
  world_.timeline().after(world_.random().between(0s, longest_pause), [this, longest_pause] {
    if (calling_) call([this, longest_pause] { keep_calling(longest_pause); });
  });
}

void ServiceOwner::call() {
  call([] {});
}

void ServiceOwner::call(std::function<void()> then) {
  const std::uint64_t number = world_.new_serial();
  ++calls_open_;
  world_.ask_at(
      world_.any_host(),
      msg::CallService{
          .name = spec_.name, .bytes = from_words({number}), .patience_ms = to_ms(call_patience)},
      [this, number, deployed = deployed_, undeploys = undeploys_, then = std::move(then)](
          const Payload& answer, bool) {
        --calls_open_;
        take_answer(number, answer, deployed && undeploys == undeploys_);
        then();
      });
}

void ServiceOwner::take_answer(std::uint64_t call, const Payload& answer, bool was_deployed) {
  const Histories& histories = checkers_.histories;
  if (const auto given = answer.as<msg::CallAnswer>()) {
    expect(histories.gave(spec_.name, call, given->bytes),
           "a call has an answer that no copy gave");
    ++calls_answered_;
    return;
  }
  const msg::Failure refusal = answer.as<msg::Failure>().value();
  if (refusal.fault == Fault::bad_input) {
    expect(!was_deployed, "a call is turned away while it is deployed: " + refusal.message);
    expect(!histories.was_applied(call), "a call was applied, and then turned away");
  } else if (refusal.fault == Fault::failed) {
    const bool by_program = refusal.message.ends_with("it was meant to");
    expect(by_program == histories.was_applied(call) && (by_program || !was_deployed),
           "a call has failed for no reason, or for a false one: " + refusal.message);
  } else {
    ++calls_unknown_;
  }
}

}  // namespace mesh::sim
