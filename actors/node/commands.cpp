// Lists the commands by their machine. A leader refuses whatever is not listed.
#include "node/commands.hpp"

#include "api/stamping.hpp"
#include "schema/access.hpp"
#include "schema/blob_book.hpp"
#include "schema/clients.hpp"
#include "schema/events.hpp"
#include "schema/gang_book.hpp"
#include "schema/gang_streams.hpp"
#include "schema/inputs.hpp"
#include "schema/job_book.hpp"
#include "schema/job_chores.hpp"
#include "schema/jobs.hpp"
#include "schema/leases.hpp"
#include "schema/lockstep.hpp"
#include "schema/policy_book.hpp"
#include "schema/service_book.hpp"
#include "schema/services.hpp"

namespace mesh {
namespace {

bool is_for_register(Kind kind) {
  return is_one_of<msg::AdmitMember, msg::AnnounceMember, msg::SetMode, msg::RemoveMember,
                   msg::RecoverFleet>(kind);
}

bool is_for_job_book(Kind kind) {
  return is_one_of<msg::Report, msg::SubmitJob, msg::ItemsLost, msg::EndJob, msg::CancelJob,
                   msg::RetryJob, msg::ForgetJob, msg::ModifyJob, msg::MarkFetched, msg::FoldImage,
                   msg::NotePicture, msg::LoseBlob, msg::ExpireJobs, msg::HoldJob, msg::AddItems>(
      kind);
}

bool is_for_service_book(Kind kind) {
  return is_one_of<msg::Decide, msg::DeployServices, msg::UndeployService, msg::MoveService,
                   msg::UnpinService, msg::ReformGroup, msg::SteerScheduler>(kind);
}

bool is_decision(Kind kind) {
  return is_one_of<msg::PlaceService, msg::ResumeService, msg::ReleaseService, msg::BeginMove,
                   msg::EndMove, msg::StoreCheckpoint, msg::EndErrand, msg::NoteGap, msg::LiftBan,
                   msg::UndoMove, msg::SetHolders, msg::FormLockstep, msg::HaltLockstep,
                   msg::ProposeLockstep, msg::StoreLockstep>(kind);
}

}  // namespace

bool Commands::knows(const Payload& command) const {
  if (const auto decide = command.as<msg::Decide>()) return is_decision(decide->kind);
  const Kind kind = command.kind();
  return is_for_job_book(kind) || is_for_service_book(kind) || is_for_register(kind) ||
         is_one_of<msg::AdmitClient, msg::RevokeClients>(kind) ||
         is_one_of<msg::ChangeGang, msg::AppendOutput, msg::SignalGang>(kind) ||
         is_one_of<msg::NoteCopies, msg::ApplyPolicy, msg::SetSupply, msg::NoteEvents>(kind);
}

std::optional<MemberId> Commands::removes(const Payload& command) const {
  const auto removal = command.as<msg::RemoveMember>();
  if (!removal) return std::nullopt;
  const msg::MemberRecord* record = members_.records().named(removal->name);
  return record == nullptr ? MemberId::none : record->id;
}

Caller Commands::caller_of(const Petitioner& from) const {
  const msg::MemberRecord* sender = members_.records().find(from.member);
  if (sender == nullptr || !sender->worker) return {from.user, from.runs_member};
  return {.user = sender->invited_by, .worker = sender->id};
}

Result<Payload> Commands::admit(const Payload& request, const Petitioner& from) const {
  // The founder asks before it is registered. Any other stranger may be a worker.
  if (raw(from.member) > 1 && members_.records().find(from.member) == nullptr &&
      is_request(request.kind())) {
    return unavailable("it has not yet heard of member {}", raw(from.member));
  }
  Caller caller = caller_of(from);
  if (request.is<msg::NoteEvents>() && (!events_.hears(from.member) || !caller.is_member())) {
    return failure("only the leader's own actors may note events");
  }
  if (auto question = request.as<msg::MayAsk>()) {
    if (!caller.through_worker()) caller.worker = question->worker;
    const auto allowed = authorise({question->kind, std::move(question->body)},
                                   {caller, owners_, members_.records().find(question->member)});
    if (!allowed) return allowed.error();
    return Payload{msg::Done{}};
  }
  // The link has passed only what a worker's own actors need to say.
  if (caller.through_worker() && !is_request(request.kind())) return request;
  if (const auto allowed = authorise(request, {caller, owners_}); !allowed) return allowed.error();
  return caller.through_worker() ? stamped(request, caller, caller.worker) : request;
}

std::optional<std::string> Commands::takes_names_for(const Payload& command,
                                                     const Petitioner& from) const {
  if (!command.is<msg::DeployServices>()) return std::nullopt;
  return caller_of(from).user;
}

std::string Commands::name_of(MemberId member) const {
  const msg::MemberRecord* record = members_.records().find(member);
  return record == nullptr ? fmt::format("member {}", raw(member)) : record->name;
}

}  // namespace mesh
