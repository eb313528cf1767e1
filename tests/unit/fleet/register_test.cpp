// Admission, announcements and modes.
#include "fleet/register.hpp"

#include <doctest/doctest.h>

namespace mesh::register_test {

struct Registry {
  Register machine;
  Context context{remote(founder, Role::replica), Instant{}, 0};
  std::vector<msg::RowChange> changes;
  std::vector<MemberId> voters{founder};

  Registry() { announce({.id = founder, .name = "ada", .key = "key-ada", .incarnation = 1}); }

  Payload apply(const Payload& command) {
    Applying applying{.context = context, .wall_ms = 5000, .changes = changes, .voters = voters};
    return machine.apply(command, applying).value();
  }
  Payload announce(const msg::MemberRecord& record) {
    return apply(msg::AnnounceMember{.record = {record}});
  }
  Payload admit(const std::string& name, const std::string& key, bool rename = false) {
    return apply(msg::AdmitMember{.name = name, .rename = rename, .address = "h:1", .key = key});
  }
  msg::RosterRecords last_told() {
    const auto& send = std::get<effect::Send>(context.effects().back());
    CHECK(send.envelope.to == local(Role::roster));
    return send.envelope.payload.as<msg::RosterRecords>().value();
  }
};

bool refused_with(const Payload& answer, std::string_view words) {
  const auto refusal = answer.as<msg::Failure>();
  return refusal && refusal->message.find(words) != std::string::npos;
}

TEST_CASE("members are numbered from 2, and the same key gets the same id") {
  Registry registry;
  const auto first = registry.admit("bob", "key-bob").as<msg::Admitted>().value();
  CHECK(first.member == MemberId{2});
  CHECK(first.members.size() == 2);
  CHECK(registry.last_told().since == 1);
  CHECK(registry.admit("cy", "key-cy").as<msg::Admitted>().value().member == MemberId{3});

  const auto again = registry.admit("other", "key-bob").as<msg::Admitted>().value();
  CHECK(again.member == MemberId{2});
  CHECK(again.name == "bob");
}

TEST_CASE("a name that is taken is refused, or gets a suffix that still fits") {
  Registry registry;
  CHECK(refused_with(registry.admit("ada", "a"), "already has a member named 'ada'"));
  CHECK(registry.admit("ada", "a", true).as<msg::Admitted>().value().name == "ada-2");
  CHECK(registry.admit("ada", "b", true).as<msg::Admitted>().value().name == "ada-3");

  const std::string longest(RegisterLimits::name_bytes, 'x');
  registry.admit(longest, "c");
  CHECK(registry.admit(longest, "d", true).as<msg::Admitted>().value().name ==
        longest.substr(2) + "-2");
}

TEST_CASE("a removed member's name is free, and its id and key are never used again") {
  Registry registry;
  registry.admit("bob", "key-bob");
  CHECK(registry.apply(msg::RemoveMember{.name = "bob"}).is<msg::Done>());
  CHECK(registry.last_told().records.at(0).removed);
  CHECK(refused_with(registry.apply(msg::RemoveMember{.name = "bob"}), "the members are ada"));
  CHECK(refused_with(registry.announce({.id = MemberId{2}, .incarnation = 9}), "was removed"));
  CHECK(refused_with(registry.admit("bob", "key-bob"), "was removed"));
  CHECK(registry.admit("bob", "key-new").as<msg::Admitted>().value().member == MemberId{3});
}

TEST_CASE("of two removals that would cost the quorum together, the second is refused") {
  Registry registry;
  CHECK(refused_with(registry.apply(msg::RemoveMember{.name = "ada"}), "no quorum"));
  registry.admit("bob", "key-bob");
  registry.admit("cy", "key-cy");
  registry.voters = {founder, MemberId{2}, MemberId{3}};
  CHECK(registry.apply(msg::RemoveMember{.name = "ada"}).is<msg::Done>());
  CHECK(refused_with(registry.apply(msg::RemoveMember{.name = "bob"}), "1 of 3 voters"));
}

TEST_CASE("a key that joined as a worker cannot come back as a full member") {
  Registry registry;
  registry.apply(msg::AdmitMember{.name = "bob", .key = "key-bob", .worker = true});
  CHECK(registry.last_told().records.at(0).worker);
  CHECK(refused_with(registry.admit("bob", "key-bob"), "another kind of token"));
}

TEST_CASE(
    "a worker keeps the name that it joined under, and an ordinary member may change its own") {
  Registry registry;
  registry.apply(msg::AdmitMember{.name = "bob", .key = "key-bob", .worker = true});
  registry.announce({.id = MemberId{2}, .name = "trusted", .incarnation = 1});
  CHECK(registry.last_told().records.at(0).incarnation == 1);
  CHECK(registry.last_told().records.at(0).name == "bob");
  registry.announce({.id = founder, .name = "trusted", .incarnation = 2});
  CHECK(registry.last_told().records.at(0).name == "trusted");
}

TEST_CASE("a recovery leaves the survivor alone, even if the log had removed it") {
  Registry registry;
  registry.admit("bob", "key-bob");
  registry.admit("cy", "key-cy");
  registry.apply(msg::RemoveMember{.name = "bob"});
  registry.apply(msg::RecoverFleet{.survivor = MemberId{2}});
  const auto refusal = registry.apply(msg::SetMode{.name = "ada"}).as<msg::Failure>().value();
  CHECK(refusal.message == "no member is named 'ada'; the members are bob");
}

TEST_CASE("a recovery admits a survivor whose log ends before its admission") {
  Registry registry;
  const msg::MemberRecord own{.id = MemberId{3}, .name = "cy", .key = "key-cy"};
  registry.apply(msg::RecoverFleet{.survivor = own.id, .record = {own}});
  CHECK(registry.announce({.id = own.id, .name = "cy", .incarnation = 2}).is<msg::Done>());
  CHECK(registry.last_told().records.at(0).key == "key-cy");
  CHECK(registry.admit("dee", "key-dee").as<msg::Admitted>().value().member == MemberId{4});
}

TEST_CASE("names that a shell or a table would mangle are refused") {
  Registry registry;
  for (const char* name : {"", "-n", "a b", "a,b", "a\n", "../x"}) {
    CHECK(refused_with(registry.admit(name, "key"), "cannot name a member"));
  }
  CHECK(refused_with(registry.admit(std::string(64, 'x'), "key"), "at most 63"));
  CHECK(check_member_name("gpu-07.lab_2"));
}

TEST_CASE("a full fleet admits nobody, and says what the limit is") {
  Registry registry;
  for (std::uint64_t id = 2; id <= RegisterLimits::members; ++id) {
    const msg::MemberRecord record{.id = MemberId{id}, .name = std::to_string(id), .version = id};
    REQUIRE(registry.machine.restore(
        {.key = {msg::Space::members, id, 0, 0}, .value = encode(record).copy()}));
  }
  CHECK(refused_with(registry.admit("late", "key"), "limit of 2048 members"));
  CHECK(refused_with(registry.apply(msg::SetMode{.name = "late"}), "and 2016 more"));
}

TEST_CASE("a member that returns on a new address is the same member, with its mode") {
  Registry registry;
  registry.apply(msg::SetMode{.name = "ada", .mode = msg::Mode::cordoned});
  registry.announce(
      {.id = founder, .name = "ada", .address = "new:1", .incarnation = 3, .host = {{.cpus = 8}}});
  const msg::MemberRecord record = registry.last_told().records.at(0);
  CHECK(record.address == "new:1");
  CHECK(record.key == "key-ada");
  CHECK(record.mode == msg::Mode::cordoned);
  CHECK(record.host.at(0).cpus == 8);

  registry.changes.clear();
  CHECK(registry.announce({.id = founder, .address = "old:1", .incarnation = 2}).is<msg::Done>());
  CHECK(registry.changes.empty());
}

TEST_CASE("an announcement cannot admit a member, take a name or outgrow the limit") {
  Registry registry;
  CHECK(refused_with(registry.announce({.id = MemberId{2}, .incarnation = 1}), "never admitted"));
  registry.admit("bob", "key-bob");
  registry.announce({.id = MemberId{2}, .name = "ada", .incarnation = 1});
  CHECK(registry.last_told().records.at(0).name == "bob");
  const msg::Host heavy{.labels = {std::string(RegisterLimits::record_bytes, 'x')}};
  CHECK(refused_with(registry.announce({.id = founder, .incarnation = 2, .host = {heavy}}),
                     "limit of 4096"));
}

TEST_CASE("a host of many CPUs is registered, and its layout is kept while the list has room") {
  Registry registry;
  std::uint64_t incarnation = 1;
  const auto kept_of = [&](MemberId id, std::size_t cpus) {
    const msg::Host host{.cpus = static_cast<std::uint32_t>(cpus),
                         .layout = std::vector<msg::Cpu>(cpus)};
    CHECK(check_room_in_record("h:1", host));
    const Payload answer =
        registry.announce({.id = id, .incarnation = ++incarnation, .host = {host}});
    REQUIRE(answer.is<msg::Done>());
    const msg::Host registered = registry.last_told().records.at(0).host.at(0);
    CHECK(registered.cpus == cpus);
    return registered.layout.size();
  };
  constexpr std::size_t largest = RegisterLimits::layout_cpus;
  CHECK(kept_of(founder, 384) == 384);
  CHECK(kept_of(founder, largest + 1) == 0);

  MemberId last = founder;
  for (std::size_t index = 0; index < RegisterLimits::all_layout_cpus / largest; ++index) {
    const std::string name = "m" + std::to_string(index);
    last = registry.admit(name, name).as<msg::Admitted>().value().member;
    CHECK(kept_of(last, largest) == largest);
  }
  CHECK(kept_of(founder, 1) == 0);
  CHECK(kept_of(last, largest - 1) == largest - 1);
  CHECK(kept_of(founder, 1) == 1);
}

TEST_CASE("draining sets the time of eviction, and an unknown name lists the members") {
  Registry registry;
  registry.admit("bob", "key-bob");
  registry.apply(msg::SetMode{
      .name = "bob", .mode = msg::Mode::draining, .evict = true, .evict_after_ms = 100});
  CHECK(registry.last_told().records.at(0).evict_at_ms == 5100);
  registry.apply(msg::SetMode{.name = "bob"});
  CHECK(registry.last_told().records.at(0).evict_at_ms == 0);

  const Payload answer = registry.apply(msg::SetMode{.name = "bbo"});
  CHECK(answer.as<msg::Failure>().value().fault == Fault::bad_input);
  CHECK(refused_with(answer, "ada, bob"));
}

TEST_CASE("a new member of a large fleet is told of a few others, and of itself") {
  Registry registry;
  msg::Admitted last;
  for (int count = 0; count < 50; ++count) {
    const std::string name = "m" + std::to_string(count);
    last = registry.admit(name, "key-" + name).as<msg::Admitted>().value();
  }
  REQUIRE(last.members.size() == RegisterLimits::introduced);
  CHECK(last.members.front().id == founder);
  CHECK(last.members.back().id == last.member);
}

TEST_CASE("the register is rebuilt from its rows, and rejects a damaged one") {
  Registry registry;
  registry.admit("bob", "key-bob");
  const auto rows = registry.changes;
  registry.machine.clear();
  CHECK_FALSE(registry.machine.restore({.key = rows[0].key, .value = Bytes(64, 0)}));
  for (const auto& row : rows)
    CHECK(registry.machine.restore({.key = row.key, .value = row.value}));
  registry.machine.restored(registry.context);
  CHECK(registry.last_told().records.size() == 2);
  CHECK(registry.admit("cy", "key-cy").as<msg::Admitted>().value().member == MemberId{3});
}

}  // namespace mesh::register_test
