// Lease sizes, batch sizes and rates.
#include "jobs/pace.hpp"

#include <doctest/doctest.h>

#include "jobs/batch_size.hpp"

namespace mesh {
namespace {

constexpr std::uint64_t plenty = 1'000'000'000;

void finish(Pace& pace, std::uint64_t done, Duration busy, std::uint64_t slots) {
  pace.learn(done, busy, slots);
  pace.note_finished(done, busy, slots);
}

TEST_CASE("a member that slows is known to be slow after one slow item") {
  Pace pace;
  finish(pace, 250, 250ms, 1);
  pace.learn(1, 2s, 1);
  CHECK(*pace.slot_rate() < 1);
}

TEST_CASE("with no rate a lease is twice the slots, and doubles while leases finish early") {
  Pace pace;
  CHECK(pace.lease_size(4, plenty, 3) == 8);
  finish(pace, 8, 8ms, 4);
  CHECK(pace.lease_size(4, plenty, 3) == 16);
  finish(pace, 16, 16ms, 4);
  CHECK(pace.lease_size(4, plenty, 3) == 32);
}

TEST_CASE("with a rate a lease is 250 ms of work") {
  Pace pace;
  finish(pace, 1024, 1s, 4);
  CHECK(pace.lease_size(4, plenty, 3) == 1024);
  CHECK(pace.lease_size(2, plenty, 3) == 512);
  CHECK(pace.expected(1024, 4) == 250ms);
}

TEST_CASE("a lease of long items holds one") {
  Pace pace;
  finish(pace, 8, 8min, 4);
  CHECK(pace.lease_size(4, plenty, 3) == 1);
}

TEST_CASE("a lease is at most the remainder over twice the eligible members") {
  Pace pace;
  finish(pace, 1024, 1s, 4);
  CHECK(pace.lease_size(4, 600, 3) == 100);
  CHECK(pace.lease_size(4, 2, 3) == 1);
}

TEST_CASE("leases of brief items grow sixteenfold to 20 ms, and end no smaller") {
  Pace pace;
  finish(pace, 8, 8us, 1);
  CHECK(pace.lease_size(1, plenty, 3) == 128);
  finish(pace, 16'000, 16ms, 1);
  CHECK(pace.lease_size(1, plenty, 3) == 32'000);
  CHECK(static_cast<double>(pace.lease_size(1, 600, 3)) == doctest::Approx(20'000).epsilon(0.001));
}

TEST_CASE("the rate that users see forgets what is over 3 s old") {
  const Instant start{1h};
  RateWindow window;
  window.start(start);
  window.add(start + 1s, 100);
  CHECK(window.rate(start + 2s) == doctest::Approx(50));
  window.add(start + 5s, 30);
  CHECK(window.rate(start + 6s) == doctest::Approx(10));
}

TEST_CASE("a batch grows toward its time, and shrinks when its results are bulky") {
  BatchSize size;
  for (int i = 0; i < 10; ++i)
    size.learn(size.items(), size.items() * job_settings.batch_target / 200, 0);
  CHECK(size.items() == 200);
  size.learn(3, 1ms, 0);
  CHECK(size.items() == 200);
  size.learn(200, 1ms, 4 * job_settings.batch_bytes);
  CHECK(size.items() == 50);
}

TEST_CASE("work that makes a blob of each batch gets batches and leases of a second") {
  Pace pace;
  pace.learn(1000, 10s, 1);
  pace.note_finished(1000, 10s, 1);
  CHECK(pace.lease_size(1, 1'000'000, 3) == 25);
  CHECK(pace.lease_size(1, 1'000'000, 3, true) == 100);

  BatchSize size;
  size.learn(100, 1s, 0);
  CHECK(size.items() == 5);
  size.note_packs();
  size.learn(100, 1s, 0);
  CHECK(size.items() == 100);
}

}  // namespace
}  // namespace mesh
