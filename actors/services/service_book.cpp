// Passes commands to the edits that carry them out, and answers questions.
#include "services/service_book.hpp"

#include <algorithm>

#include "blobs/blob_book.hpp"
#include "jobs/spec.hpp"
#include "policy/admission.hpp"
#include "policy/policy_book.hpp"
#include "schema/consensus.hpp"
#include "services/edit.hpp"

namespace mesh {
namespace {

template <class Id, class Record>
bool restore_into(std::map<Id, Record>& records, const msg::Row& row) {
  auto record = decode<Record>(row.value);
  if (record) records[Id{row.key.a()}] = std::move(*record);
  return record.has_value();
}

void claim_programs(const std::vector<msg::ServiceSpec>& specs,
                    std::vector<BlobBook::Claim>& claims) {
  for (const msg::ServiceSpec& spec : specs) {
    for (const msg::Variant& variant : work_of(spec).programs) {
      claims.push_back({.hash = variant.hash, .upkeep = msg::Upkeep::voters});
    }
  }
}

}  // namespace

std::vector<msg::Space> ServiceBook::restores_from() const {
  return {msg::Space::services, msg::Space::moves, msg::Space::channels, msg::Space::decisions,
          msg::Space::scheduler};
}

void ServiceBook::clear() {
  table_ = {};
  decisions_.clear();
  watched_ = Term::none;
}

bool ServiceBook::restore(const msg::Row& row) {
  switch (row.key.space()) {
    case msg::Space::services:
      return restore_into(table_.services, row);
    case msg::Space::moves:
      return restore_into(table_.moves, row);
    case msg::Space::channels:
      return restore_into(table_.channels, row);
    case msg::Space::decisions: {
      auto decision = decode<msg::Decision>(row.value);
      if (decision) decisions_.push_back(std::move(*decision));
      return decision.has_value();
    }
    default: {
      const auto record = decode<msg::SchedulerRecord>(row.value);
      if (record) table_.scheduler = *record;
      return record.has_value();
    }
  }
}

std::optional<Payload> ServiceBook::apply(const Payload& command, Applying& applying) {
  ServiceEdit edit(table_, decisions_, applying);
  std::optional<Payload> answer;
  if (auto decision = command.as<msg::Decide>()) {
    if (decision->term == applying.term) {
      carry_out_decision({decision->kind, std::move(decision->body)}, edit);
    }
    answer = msg::Done{};
  } else if (const auto move = command.as<msg::MoveService>()) {
    const auto member = member_named(move->member);
    answer = member ? carry_out(*move, *member, edit) : Payload{member.error()};
  } else if (auto deploy = command.as<msg::DeployServices>()) {
    const auto admitted = admit_all(*deploy);
    answer = admitted ? carry_out(*deploy, edit) : Payload{admitted.error()};
  } else if (!dispatch<msg::UndeployService, msg::UnpinService, msg::ReformGroup,
                       msg::SteerScheduler>(
                 command, [&](const auto& one) { answer = carry_out(one, edit); })) {
    return std::nullopt;
  }
  msg::ServiceNews news = edit.finish();
  name_blobs(news, applying);
  news.term = watched_;
  if (watched_ == applying.term) applying.context.send(local(Role::scheduler), news);
  return answer;
}

void ServiceBook::name_blobs(const msg::ServiceNews& news, Applying& applying) const {
  for (const std::uint64_t id : news.erased) {
    blobs_.name_only({msg::NamerSort::service, id}, {}, applying);
  }
  for (const msg::ServiceRecord& service : news.services) {
    std::vector<BlobBook::Claim> claims;
    claim_programs(service.spec, claims);
    claim_programs(service.previous, claims);
    for (const msg::Instance& instance : service.instance) claim_programs(instance.spec, claims);
    if (const auto move = table_.moves.find(service.move); move != table_.moves.end()) {
      for (const msg::MovePart& part : move->second.parts) {
        if (part.service == service.id) claim_programs(part.instance.front().spec, claims);
      }
    }
    for (const msg::Checkpoint& checkpoint : service.checkpoint) {
      claims.push_back({.hash = checkpoint.hash, .upkeep = msg::Upkeep::own});
    }
    blobs_.name_only({msg::NamerSort::service, raw(service.id)}, claims, applying);
  }
}

bool ServiceBook::handle(const Payload& message, const Asker& asker, bool leading,
                         Context& context) {
  if (const auto watch = message.as<msg::WatchServices>()) {
    if (!leading || watch->term < watched_) return true;
    watched_ = watch->term;
    context.answer(asker, everything());
  } else if (const auto confirm = message.as<msg::ConfirmLead>()) {
    const bool leads = leading && confirm->term == watched_;
    context.answer(asker, leads ? Payload{msg::Done{}} : Payload{msg::NotLeader{}});
  } else if (const auto query = message.as<msg::ServicesQuery>()) {
    auto found = views(*query);
    if (found && leading && !found->services.empty()) {
      context.forward(asker, local(Role::scheduler),
                      msg::DescribeServices{.views = {std::move(*found)}, .detail = query->detail});
    } else {
      context.answer(asker, found ? Payload{*found} : Payload{found.error()});
    }
  } else if (const auto wanted = message.as<msg::LocateService>()) {
    context.answer(asker, locate(wanted->name));
  } else if (message.is<msg::DecisionsQuery>()) {
    context.answer(asker, msg::Decisions{.decisions = {decisions_.begin(), decisions_.end()}});
  } else {
    return false;
  }
  return true;
}

Result<MemberId> ServiceBook::member_named(const std::string& name) const {
  if (const msg::MemberRecord* record = members_.records().named(name)) return record->id;
  return bad_input("there is no member '{}'; see `mesh members`", shortened(name, 80));
}

Result<> ServiceBook::admit_all(msg::DeployServices& command) const {
  for (msg::ServiceSpec& spec : command.services) {
    if (spec.work.empty()) continue;
    for (const auto* names : {&work_of(spec).on, &std::as_const(spec).members}) {
      for (const std::string& name : *names) {
        if (const auto member = member_named(name); !member) return member.error();
      }
    }
    auto work = admit(policy_.policy(), std::move(spec.work.front()), WorkSort::service);
    if (!work) return bad_input("{}: {}", shortened(spec.name, 80), work.error().message);
    spec.work.front() = std::move(*work);
  }
  return {};
}

Result<msg::ServiceViews> ServiceBook::views(const msg::ServicesQuery& query) const {
  msg::ServiceViews all{.paused = table_.scheduler.paused,
                        .autoreform = table_.scheduler.autoreform};
  for (const auto& [id, service] : table_.services) {
    if (!is_follower(service) && (query.name.empty() || query.name == name_of(service))) {
      all.services.push_back(view_of(table_, service, query.detail));
    }
  }
  if (all.services.empty() && !query.name.empty()) return no_such_service(query.name);
  std::sort(all.services.begin(), all.services.end(),
            [](const auto& one, const auto& other) { return one.name < other.name; });
  return all;
}

Payload ServiceBook::locate(const std::string& name) const {
  const msg::ServiceRecord* service = table_.find(name);
  if (service == nullptr) return no_such_service(name);
  if (!is_native(spec_of(*service))) {
    return bad_input("{} is a command, which takes no calls; reach its port with `mesh forward`",
                     name);
  }
  if (service->wanted != msg::Wanted::running) {
    return failure("{} is undeployed; start it with `mesh deploy`", name);
  }
  const msg::Instance* instance = instance_of(*service);
  if (instance == nullptr) return msg::ServiceRoute{.service = service->id};
  return msg::ServiceRoute{
      .service = service->id, .member = instance->member, .instance = instance->id};
}

msg::ServiceNews ServiceBook::everything() const {
  msg::ServiceNews news{.term = watched_, .scheduler = {table_.scheduler}};
  for (const auto& [id, service] : table_.services) news.services.push_back(service);
  for (const auto& [id, move] : table_.moves) news.moves.push_back(move);
  for (const auto& [id, channel] : table_.channels) news.channels.push_back(channel);
  return news;
}

}  // namespace mesh
