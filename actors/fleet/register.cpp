// Applies admissions, announcements, changes of mode and removals.
#include "fleet/register.hpp"

#include <algorithm>
#include <set>

namespace mesh {
namespace {

bool is_letter_or_digit(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9');
}

std::size_t cpus_in_layout(const msg::MemberRecord& record) {
  std::size_t cpus = 0;
  for (const msg::Host& host : record.host) cpus += host.layout.size();
  return cpus;
}

void leave_out_layout(msg::MemberRecord& record) {
  for (msg::Host& host : record.host) host.layout.clear();
}

Result<> check_size(msg::MemberRecord record) {
  leave_out_layout(record);
  const std::size_t size = encode(record).bytes().size();
  if (size <= RegisterLimits::record_bytes) return {};
  return bad_input(
      "the member's description takes {} bytes, over the limit of {}; give it fewer or shorter "
      "labels and resources",
      size, RegisterLimits::record_bytes);
}

}  // namespace

Result<> check_member_name(std::string_view name) {
  if (name.size() > RegisterLimits::name_bytes) {
    return bad_input(
        "a member's name has at most {} characters, not {}; choose another with --name",
        RegisterLimits::name_bytes, name.size());
  }
  const bool sound = std::all_of(name.begin(), name.end(), [](char letter) {
    return is_letter_or_digit(letter) || letter == '.' || letter == '_' || letter == '-';
  });
  if (sound && !name.empty() && is_letter_or_digit(name.front())) return {};
  return bad_input(
      "'{}' cannot name a member: a name is letters, digits, '.', '_' and '-', and starts with a "
      "letter or a digit; choose another with --name",
      name);
}

Result<> check_room_in_record(const std::string& address, const msg::Host& host) {
  // As long as a key's fingerprint, and as the name of a member or of a user.
  const std::string longest(RegisterLimits::name_bytes + 1, 'x');
  return check_size({.id = founder,
                     .name = longest,
                     .address = address,
                     .key = longest,
                     .incarnation = 1,
                     .host = {host},
                     .mode = msg::Mode::draining,
                     .evict_at_ms = 1,
                     .version = 1,
                     .worker = true,
                     .invited_by = longest});
}

bool Register::restore(const msg::Row& row) {
  auto record = decode<msg::MemberRecord>(row.value);
  return record && raw(record->id) == row.key.a() && records_.merge(std::move(*record));
}

void Register::restored(Context& context) {
  context.send(local(Role::roster), records_.since(0));
}

std::optional<Payload> Register::apply(const Payload& command, Applying& applying) {
  std::optional<Payload> answer;
  dispatch<msg::AdmitMember, msg::AnnounceMember, msg::SetMode, msg::RemoveMember,
           msg::RecoverFleet>(command,
                              [&](const auto& message) { answer = on(message, applying); });
  return answer;
}

bool Register::handle(const Payload& message, const Asker& asker, bool /*leading*/,
                      Context& context) {
  const auto pull = message.as<msg::RosterPull>();
  if (pull) context.answer(asker, records_.since(pull->since));
  return pull.has_value();
}

Payload Register::on(const msg::AdmitMember& admit, Applying& applying) {
  if (admit.key.empty()) return bad_input("a member cannot be admitted without a key");
  if (records_.all().empty()) return failure("the fleet is still being founded; join again");
  for (const auto& [id, record] : records_.all()) {
    if (record.key != admit.key) continue;
    if (!record.removed && record.worker == admit.worker) return admitted(record, applying.voters);
    return failure(
        "its key belongs to {}, which {}; delete the file joining-key in its state folder, and "
        "join again",
        record.name, record.removed ? "was removed" : "joined with another kind of token");
  }
  if (records_.all().size() >= RegisterLimits::members) {
    return failure("the fleet has reached its limit of {} members, counting removed ones",
                   RegisterLimits::members);
  }
  const auto name = free_name(admit);
  if (!name) return name.error();
  const msg::MemberRecord record{.id = next(records_.all().rbegin()->first),
                                 .name = *name,
                                 .address = admit.address,
                                 .key = admit.key,
                                 .worker = admit.worker,
                                 .invited_by = admit.worker ? admit.invited_by : ""};
  if (const auto fits = check_size(record); !fits) return fits.error();
  commit(record, applying);
  return admitted(record, applying.voters);
}

Payload Register::on(const msg::AnnounceMember& announce, Applying& applying) {
  if (announce.record.size() != 1) return bad_input("an announcement describes one member");
  const msg::MemberRecord& fresh = announce.record.front();
  msg::MemberRecord record{.id = founder, .name = "founder", .key = fresh.key};
  if (const msg::MemberRecord* held = records_.find(fresh.id)) {
    record = *held;
  } else if (fresh.id != founder) {
    return failure("member {} ({}) was never admitted to this fleet; join it with a token",
                   raw(fresh.id), fresh.name);
  }
  if (record.removed) return failure("{} was removed from the fleet", record.name);
  if (fresh.incarnation <= record.incarnation) return msg::Done{};
  // A name that cannot be had must not keep a member out, so the old one stays. The policy grants
  // by name, so a worker keeps the one that it was admitted under.
  if (!record.worker && check_member_name(fresh.name) && records_.named(fresh.name) == nullptr) {
    record.name = fresh.name;
  }
  record.incarnation = fresh.incarnation;
  record.address = fresh.address;
  record.host = fresh.host;
  if (!has_room_for_layout(record)) leave_out_layout(record);
  if (const auto fits = check_size(record); !fits) return fits.error();
  commit(std::move(record), applying);
  return msg::Done{};
}

Payload Register::on(const msg::SetMode& change, Applying& applying) {
  if (change.mode > msg::Mode::draining) return bad_input("there is no mode {}", raw(change.mode));
  const msg::MemberRecord* held = records_.named(change.name);
  if (held == nullptr) return no_such_member(change.name);
  msg::MemberRecord record = *held;
  record.mode = change.mode;
  const bool evicts = change.mode == msg::Mode::draining && change.evict;
  record.evict_at_ms = evicts ? applying.wall_ms + to_ms(from_ms(change.evict_after_ms)) : 0;
  // The new version of an open member's record also clears what the dispatcher holds against it.
  if (record != *held || change.mode == msg::Mode::open) commit(std::move(record), applying);
  return msg::Done{};
}

Payload Register::on(const msg::RemoveMember& removal, Applying& applying) {
  const msg::MemberRecord* held = records_.named(removal.name);
  if (held == nullptr) return no_such_member(removal.name);
  // A removed voter is cut off before it loses its seat. The desk has looked at who is reachable;
  // this is what holds when two removals cross.
  const auto staying =
      std::count_if(applying.voters.begin(), applying.voters.end(), [&](MemberId voter) {
        const msg::MemberRecord* record = records_.find(voter);
        return voter != held->id && record != nullptr && !record->removed;
      });
  if (staying <= std::ssize(applying.voters) / 2) {
    return failure(
        "removing {} would leave {} of {} voters, which is no quorum; see `mesh members`, and try "
        "again when three vote",
        held->name, staying, applying.voters.size());
  }
  expel(*held, applying);
  return msg::Done{};
}

Payload Register::on(const msg::RecoverFleet& recovery, Applying& applying) {
  for (msg::MemberRecord& record : records_.since(0).records) {
    const bool survives = record.id == recovery.survivor;
    if (!survives && !record.removed) {
      expel(std::move(record), applying);
    } else if (survives && record.removed) {
      // It has no host now, and announces itself again.
      record.removed = false;
      commit(std::move(record), applying);
    }
  }
  // A standby's log may end before its own admission.
  for (const msg::MemberRecord& own : recovery.record) {
    if (own.id == recovery.survivor && records_.find(own.id) == nullptr) commit(own, applying);
  }
  return msg::Done{};
}

void Register::expel(msg::MemberRecord record, Applying& applying) {
  record.removed = true;
  record.host.clear();
  commit(std::move(record), applying);
}

Result<std::string> Register::free_name(const msg::AdmitMember& admit) const {
  if (const auto sound = check_member_name(admit.name); !sound) return sound.error();
  if (records_.named(admit.name) == nullptr) return admit.name;
  if (!admit.rename) {
    return bad_input("the fleet already has a member named '{}'; choose another name with --name",
                     admit.name);
  }
  for (std::size_t number = 2;; ++number) {
    const std::string suffix = fmt::format("-{}", number);
    std::string name = admit.name.substr(0, RegisterLimits::name_bytes - suffix.size()) + suffix;
    if (records_.named(name) == nullptr) return name;
  }
}

msg::Admitted Register::admitted(const msg::MemberRecord& record,
                                 std::span<const MemberId> voters) const {
  // These say whom to ask, and the rest comes from whoever answers.
  std::set<MemberId> named(voters.begin(), voters.end());
  named.insert(record.id);
  for (const auto& [id, other] : records_.all()) {
    if (named.size() >= RegisterLimits::introduced) break;
    named.insert(id);
  }
  msg::Admitted answer{.member = record.id, .name = record.name};
  for (const MemberId id : named) {
    if (const msg::MemberRecord* known = records_.find(id)) answer.members.push_back(*known);
  }
  return answer;
}

bool Register::has_room_for_layout(const msg::MemberRecord& record) const {
  std::size_t cpus = cpus_in_layout(record);
  if (cpus > RegisterLimits::layout_cpus) return false;
  for (const auto& [id, other] : records_.all()) {
    if (id != record.id) cpus += cpus_in_layout(other);
  }
  return cpus <= RegisterLimits::all_layout_cpus;
}

Error Register::no_such_member(std::string_view name) const {
  std::string names;
  std::size_t count = 0;
  for (const auto& [id, record] : records_.all()) {
    if (record.removed || ++count > RegisterLimits::listed_names) continue;
    names += (count == 1 ? "" : ", ") + record.name;
  }
  if (count > RegisterLimits::listed_names) {
    names += fmt::format(" and {} more (see `mesh members`)", count - RegisterLimits::listed_names);
  }
  return bad_input("no member is named '{}'; the members are {}", name, names);
}

void Register::commit(msg::MemberRecord record, Applying& applying) {
  const std::uint64_t before = records_.version();
  record.version = before + 1;
  applying.put({msg::Space::members, raw(record.id), 0, 0}, record);
  applying.context.send(local(Role::roster),
                        msg::RosterRecords{.since = before, .records = {record}});
  records_.merge(std::move(record));
}

}  // namespace mesh
