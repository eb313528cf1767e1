// Follows each payload's blob from its report, through commits, removals and losses.
#include "checkers/payloads.hpp"

#include <algorithm>
#include <array>

#include "schema/blob_book.hpp"
#include "schema/blob_care.hpp"
#include "schema/consensus.hpp"
#include "schema/job_book.hpp"

namespace mesh::sim {
namespace {

/// A member that has been well for this long is one that a search for a blob must have reached.
constexpr Duration time_to_be_found = 30s;

constexpr std::array<std::string_view, 9> payload_probe_names{
    "a blob's copy resumed",
    "a blob's copy that did not match",
    "a blob found damaged or gone",
    "a blob offered to the book",
    "a blob collected",
    "a blob collected as a spare copy",
    "a blob copied again",
    "a blob whose every copy went",
    "an output that waited for room",
};

template <class Handler>
void each_payload(const msg::Report& report, Handler handler) {
  for (const msg::LeaseResults& lease : report.leases) {
    for (const msg::PackedRun& packed : lease.runs) {
      for (const msg::Note& note : packed.run.at(0).notes) {
        for (const msg::Output& output : note.outputs) {
          if (output.stream == msg::Stream::payload && !note.failed) {
            handler(lease.job, note.position, output);
          }
        }
      }
    }
  }
}

}  // namespace

Payloads::Payloads(World& world, ItemRuns& runs) : world_(world), runs_(runs) {
  for (const std::string_view name : payload_probe_names) counts_[name] = 0;
  world.watch(*this);
}

void Payloads::reach(std::string_view probe, bool reached) {
  if (reached) ++counts_.at(probe);
}

bool Payloads::has_sound_copy(const Host& host, const std::string& hash) {
  const auto file = host.blobs->blobs.find(hash);
  return file != host.blobs->blobs.end() && file->second.at(0) != decay_mark;
}

void Payloads::erase_copy(const Host& host, const std::string& hash) {
  if (host.blobs->blobs.erase(hash) > 0) struck_.insert(hash);
}

void Payloads::decay_copy(const Host& host, const std::string& hash) {
  if (!has_sound_copy(host, hash)) return;
  host.blobs->blobs.at(hash).front() = decay_mark;
  struck_.insert(hash);
}

void Payloads::release(JobId job) {
  for (auto& [hash, jobs] : needed_) jobs.erase(job);
}

void Payloads::on_step(const Step& step) {
  const Payload& mail = step.mail.payload;
  if (step.self.role == Role::executor) {
    watch_reports(step);
  } else if (step.self.role == Role::replica) {
    step.each_sent<msg::Reporter>([&](const Address&, const auto& one) { check_commit(one); });
    step.each_sent<msg::JobsKnown>([&](const Address&, const msg::JobsKnown& known) {
      for (const msg::Reporter& one : known.reporters) check_commit(one);
    });
  } else if (step.self.role == Role::blob_disk) {
    watch_disk(step);
  } else if (step.self.role == Role::curator) {
    watch_curator(step);
  } else if (step.self.role == Role::transfer) {
    const auto resumed = mail.as<msg::BlobResumed>();
    const auto refusal = mail.as<msg::Failure>();
    reach("a blob's copy resumed", resumed && resumed->offset > 0);
    reach("a blob's copy that did not match", refusal && refusal->fault == Fault::bad_input);
  }
}

/// Its pins have gone with it, so a report that is still in the log has only the grace.
void Payloads::on_crash(const Host& host) {
  std::erase_if(reported_, [&](const auto& one) { return std::get<0>(one.first) == host.id(); });
}

void Payloads::watch_reports(const Step& step) {
  step.each_sent<msg::Propose>([&](const Address&, const msg::Propose& proposal) {
    const auto report = Payload{proposal.kind, proposal.body}.as<msg::Report>();
    if (!report) return;
    const ReportId id{report->member, report->session, report->serial};
    if (id <= last_reports_[report->member]) return;
    last_reports_[report->member] = id;
    each_payload(*report, [&](JobId job, std::uint64_t position, const msg::Output& output) {
      if (output.hash.empty()) world_.fail("a payload is reported that is in no blob");
      reported_[id].insert(output.hash);
      items_in_[output.hash].emplace(job, position);
    });
  });
}

/// It stands for the earlier reports of its session too, whose own word may come much later.
void Payloads::check_commit(const msg::Reporter& committed) {
  const auto first = reported_.lower_bound({committed.member, committed.session, 0});
  const auto end = reported_.upper_bound({committed.member, committed.session, committed.serial});
  for (auto report = first; report != end; ++report) {
    const Host& host = world_.hosts().at(committed.member);
    for (const std::string& hash : report->second) {
      if (struck_.contains(hash) || has_sound_copy(host, hash)) continue;
      world_.fail(
          fmt::format("a result of member {} is committed, and its blob {} has gone from there",
                      raw(committed.member), hash));
    }
  }
  reported_.erase(first, end);
}

void Payloads::watch_disk(const Step& step) {
  const MemoryBlobs& disk = *step.host.blobs;
  const Payload& mail = step.mail.payload;
  if (const auto removal = mail.as<msg::BlobRemove>()) {
    for (const std::string& hash : removal->hashes) check_removal(step.host, hash);
  }
  if (!mail.is<msg::BlobFind>()) {
    step.each_sent<msg::BlobHere>([&](const Address&, const msg::BlobHere& here) {
      arrived_[{step.host.id(), here.hash}] = step.time;
    });
  }
  reach("a blob offered to the book", mail.is<msg::BlobOffer>());
  step.each_sent<msg::BlobFates>([&](const Address&, const msg::BlobFates& fates) {
    reach("a blob found damaged or gone", !fates.held);
  });
  step.each_sent<msg::Failure>([&](const Address&, const msg::Failure& refusal) {
    reach("an output that waited for room",
          mail.is<msg::BlobAdoptOutput>() && refusal.fault == Fault::unavailable);
  });
  if (!disk.limits.quota_bytes || !(mail.is<msg::BlobWrite>() || mail.is<msg::BlobAdoptOutput>())) {
    return;
  }
  std::uint64_t used = 0;
  for (const auto* files : {&disk.blobs, &disk.drafts}) {
    for (const auto& [name, bytes] : *files) used += bytes.size();
  }
  if (used > *disk.limits.quota_bytes) {
    world_.fail(fmt::format("member {} is over its quota", raw(step.host.id())));
  }
}

void Payloads::check_removal(const Host& host, const std::string& hash) {
  if (host.blobs->blobs.contains(hash)) return;
  const bool needed = needed_.contains(hash) && !needed_.at(hash).empty();
  reach(needed ? "a blob collected as a spare copy" : "a blob collected");
  if (!needed || struck_.contains(hash) || given_up_.contains(hash)) return;
  const auto& hosts = world_.hosts();
  if (std::none_of(hosts.begin(), hosts.end(),
                   [&](const auto& one) { return has_sound_copy(one.second, hash); })) {
    world_.fail(fmt::format("member {} has removed the last copy of {}, which a result needs",
                            raw(host.id()), hash));
  }
}

void Payloads::watch_curator(const Step& step) {
  reach("a blob copied again", step.mail.payload.is<msg::BlobHere>());
  step.each_sent<msg::Propose>([&](const Address&, const msg::Propose& proposal) {
    const auto lost = Payload{proposal.kind, proposal.body}.as<msg::LoseBlob>();
    if (!lost) return;
    reach("a blob whose every copy went");
    const Instant lately = world_.now() - time_to_be_found;
    const auto& hosts = world_.hosts();
    const bool any_cut_off = std::any_of(hosts.begin(), hosts.end(), [&](const auto& one) {
      return !one.second.removed && one.second.has_process() && one.second.harmed_since(lately);
    });
    for (const auto& [id, host] : hosts) {
      if (any_cut_off || host.harmed_since(lately) || !host.has_process()) continue;
      // An item that has run again may return the same bytes while the search goes on.
      if (!has_sound_copy(host, lost->hash) || arrived_[{id, lost->hash}] >= lately) continue;
      world_.fail(fmt::format("blob {} is given up while member {} has it", lost->hash, raw(id)));
    }
    given_up_.insert(lost->hash);
    for (const auto& [job, position] : items_in_[lost->hash])
      runs_.note_lost_payload(job, position);
  });
}

}  // namespace mesh::sim
