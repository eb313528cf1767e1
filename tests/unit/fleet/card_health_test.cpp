// Cards that keep failing, and the room that cards take in a member's record.
#include "fleet/card_health.hpp"

#include <doctest/doctest.h>

#include "base/payload.hpp"
#include "fleet/register.hpp"
#include "schema/fleet.hpp"

namespace mesh {
namespace {

TEST_CASE("a failing card is set aside for longer each time, until it has been well for an hour") {
  CardHealth health;
  Instant now{1h};
  CHECK(health.fail(1, "ECC", now) == 1min);
  CHECK(!health.fail(1, "again", now + 1s));
  std::vector<msg::GpuLoad> cards(2);
  health.mark(cards);
  CHECK(cards[0].set_aside.empty());
  CHECK(cards[1].set_aside == "ECC");
  CHECK(health.recover(now + 59s).empty());
  CHECK(health.recover(now += 1min) == std::vector<std::uint32_t>{1});
  health.mark(cards);
  CHECK(cards[1].set_aside.empty());

  CHECK(health.fail(1, "ECC", now) == 2min);
  health.recover(now += 2h);
  CHECK(health.fail(1, "ECC", now) == 1min);
}

TEST_CASE("a member's record has room for 16 cards beside its labels") {
  const msg::Gpu card{.model = "NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition",
                      .mem_bytes = std::uint64_t{96} << 30U,
                      .uuid = "GPU-" + std::string(36, 'f'),
                      .capability = 120,
                      .multiprocessors = 188,
                      .threads_per_block = 1024,
                      .threads_per_multiprocessor = 1536,
                      .shared_bytes_per_block = 49152};
  const msg::Host host{.hostname = std::string(64, 'h'),
                       .arch = "aarch64",
                       .core_kinds = {{.name = "performance"}, {.name = "efficiency"}},
                       .labels = std::vector<std::string>(16, "building=north-wing-3"),
                       .gpus = std::vector<msg::Gpu>(16, card),
                       .cuda_version = 13000};
  const msg::MemberRecord record{.id = MemberId{1},
                                 .name = std::string(RegisterLimits::name_bytes, 'n'),
                                 .address = std::string(100, 'a'),
                                 .incarnation = 1,
                                 .host = {host}};
  constexpr std::size_t key_and_flags = 128;
  CHECK(encode(record).bytes().size() + key_and_flags <= RegisterLimits::record_bytes);
}

}  // namespace
}  // namespace mesh
