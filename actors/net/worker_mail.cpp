// Lists a worker's mail by the actor that it is for. Whatever is not listed is dropped.
#include "net/worker_mail.hpp"

#include <algorithm>

#include "schema/access.hpp"
#include "schema/api.hpp"
#include "schema/blob_care.hpp"
#include "schema/blob_census.hpp"
#include "schema/consensus.hpp"
#include "schema/gang_streams.hpp"
#include "schema/gangs.hpp"
#include "schema/inputs.hpp"
#include "schema/jobs.hpp"
#include "schema/leases.hpp"
#include "schema/lockstep.hpp"
#include "schema/metrics.hpp"
#include "schema/open_jobs.hpp"
#include "schema/orders.hpp"
#include "schema/parcels.hpp"
#include "schema/pmi.hpp"
#include "schema/replay.hpp"
#include "schema/roster.hpp"
#include "schema/sharing.hpp"
#include "schema/shell.hpp"
#include "schema/sidelines.hpp"
#include "schema/sums.hpp"
#include "schema/terminal.hpp"
#include "schema/versions.hpp"

namespace mesh {
namespace {

bool is_own_report(const msg::Report& report, MemberId sender) {
  for (const msg::LeaseResults& lease : report.leases) {
    for (const msg::PackedRun& packed : lease.runs) {
      const auto is_own = [&](const msg::Run& run) { return run.member == sender; };
      if (!std::all_of(packed.run.begin(), packed.run.end(), is_own)) return false;
    }
  }
  return report.member == sender;
}

bool may_propose(const msg::Propose& propose, MemberId sender) {
  if (propose.kind == kind_of<msg::Report>) {
    const auto report = decode<msg::Report>(propose.body);
    return report && is_own_report(*report, sender);
  }
  if (propose.kind == kind_of<msg::AnnounceMember>) {
    const auto announce = decode<msg::AnnounceMember>(propose.body);
    return announce && announce->record.size() == 1 && announce->record.front().id == sender;
  }
  if (propose.kind == kind_of<msg::NoteCopies>) {
    const auto noted = decode<msg::NoteCopies>(propose.body);
    const auto is_own = [&](const msg::BlobCopy& copy) { return copy.member == sender; };
    return noted && std::all_of(noted->copies.begin(), noted->copies.end(), is_own);
  }
  if (propose.kind == kind_of<msg::SubmitJob>) {
    // A job's origin reads whatever its spec names.
    const auto submit = decode<msg::SubmitJob>(propose.body);
    const auto spec = submit ? decode<msg::JobSpec>(submit->spec) : std::nullopt;
    return !spec || spec->send_each.empty() || spec->origin == sender;
  }
  return is_one_of<msg::CancelJob, msg::RetryJob, msg::HoldJob, msg::ForgetJob, msg::ModifyJob,
                   msg::MarkFetched, msg::FoldImage, msg::NotePicture, msg::DeployServices,
                   msg::UndeployService, msg::MoveService, msg::UnpinService, msg::ReformGroup,
                   msg::SignalGang, msg::AddItems>(propose.kind);
}

bool admit_to_replica(const Envelope& mail) {
  if (const auto propose = mail.payload.as<msg::Propose>()) {
    return may_propose(*propose, mail.from.member);
  }
  const auto read = mail.payload.as<msg::Read>();
  if (!read) return false;
  if (read->kind == kind_of<msg::HeldBlobsQuery>) {
    const auto query = decode<msg::HeldBlobsQuery>(read->body);
    return query && query->member == mail.from.member;
  }
  // Its clients' reads go to a desk, which redacts the answers.
  return is_one_of<msg::MayAsk, msg::LocateService, msg::BlobStandingsQuery>(read->kind);
}

bool admit_to_service(Envelope& mail, const std::string& invited_by) {
  if (auto call = mail.payload.as<msg::RoutedCall>()) {
    call->user = invited_by;
    mail.payload = *call;
    return true;
  }
  // A rank takes these only from the members that have the other ranks.
  if (is_one_of<msg::StepMail, msg::StepAsk>(mail.payload.kind())) return true;
  const Payload sent = mail.payload;
  return dispatch<msg::ChannelData, msg::ChannelAck>(sent, [&](auto message) {
    message.from_worker = true;
    mail.payload = message;
  });
}

bool admit_to_terminal(Envelope& mail, const std::string& invited_by) {
  auto request = mail.payload.as<msg::TerminalRequest>();
  if (!request) return false;
  request->user = invited_by;
  request->runs_member = false;
  mail.payload = *request;
  return true;
}

bool admit_to_roster(Envelope& mail) {
  if (const auto beat = mail.payload.as<msg::RosterHeartbeat>()) {
    mail.payload = msg::RosterHeartbeat{.incarnation = beat->incarnation, .reply = beat->reply};
    return true;
  }
  return is_one_of<msg::RosterPull, msg::MembersQuery>(mail.payload.kind());
}

}  // namespace

bool admit_from_worker(Envelope& mail, const std::string& invited_by) {
  const Kind kind = mail.payload.kind();
  switch (mail.to.role) {
    case Role::replica:
      return admit_to_replica(mail);
    case Role::roster:
      return admit_to_roster(mail);
    case Role::dispatcher:
      return is_one_of<msg::Holdings, msg::ActivityQuery, msg::QueuesQuery, msg::SidelinesQuery,
                       msg::WarmLanes>(kind) ||
             (mail.from.role == Role::executor && is_one_of<msg::Done, msg::Failure>(kind));
    case Role::executor:
      return mail.from.role == Role::terminal && admit_to_terminal(mail, invited_by);
    case Role::desk:
      if (kind == kind_of<msg::Ask>) return mail.from.role == Role::desk;
      if (mail.from.role == Role::blob_disk && is_one_of<msg::BlobChunk, msg::BlobBusy>(kind)) {
        return true;
      }
      // Its answers to peeks and checks, to requests for services' output, and to others' shells.
      return is_one_of<msg::Peeked, msg::ServiceOutput, msg::Done, msg::Failure, msg::ShellMembers,
                       msg::ShellActors, msg::ShellState, msg::ShellLinks, msg::ShellRaft,
                       msg::ShellLeases, msg::ShellTailed, msg::ShellTracing, msg::Mailboxes,
                       msg::MemberVersion>(kind);
    case Role::terminal:
      return is_one_of<msg::TerminalReply, msg::Failure>(kind);
    case Role::blob_disk:
      return is_one_of<msg::BlobPull, msg::BlobDoubt>(kind);
    case Role::transfer:
      return is_one_of<msg::BlobChunk, msg::BlobBusy, msg::Failure>(kind);
    case Role::blobs:
      return is_one_of<msg::BlobKeep, msg::BlobHere, msg::BlobBusy, msg::Failure>(kind);
    case Role::curator:
      return is_one_of<msg::BlobHere, msg::BlobBusy, msg::Failure>(kind);
    case Role::courier:
      return is_one_of<msg::ParcelPull, msg::ParcelChunk, msg::CourierPing, msg::CourierPong,
                       msg::Failure>(kind);
    case Role::survey:
      return is_one_of<msg::Load, msg::LoadsQuery>(kind);
    case Role::gang:
      return is_one_of<msg::RankCheckin, msg::RankOutput, msg::GangFed, msg::RankSignalled>(kind);
    case Role::rank:
      return is_one_of<msg::RankPacket, msg::RankReceipt, msg::ReceivesLogged,
                       msg::ReceivesRecalled, msg::PmiArrive, msg::PmiRelease, msg::PmiBroken,
                       msg::PmiFind, msg::PmiFound, msg::PmiMissed, msg::PmiLeft>(kind);
    case Role::logger:
      return is_one_of<msg::LogReceives, msg::RecallReceives>(kind);
    case Role::scheduler:
      return is_one_of<msg::Checkin>(kind);
    case Role::service:
      return admit_to_service(mail, invited_by);
    case Role::switchboard:
      return is_one_of<msg::RoutedAnswer, msg::ServiceGone>(kind);
    case Role::view_transfer:
      return is_one_of<msg::ViewAsk, msg::ViewPull, msg::ViewRound, msg::ViewChunk, msg::Failure>(
          kind);
    default:
      return false;
  }
}

}  // namespace mesh
