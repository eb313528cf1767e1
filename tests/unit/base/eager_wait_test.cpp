// When a wait stays awake, and when it does not try.
#include "base/eager_wait.hpp"

#include <doctest/doctest.h>
#include <sys/eventfd.h>

#include "base/descriptor.hpp"

namespace mesh {
namespace {

struct Waiter {
  bool catches(const Descriptor& descriptor) {
    pollfd wanted{descriptor.get(), POLLIN, 0};
    return eager.catches(wanted);
  }

  /// The waits that are left to the caller's own sleep, before one is tried again.
  int skipped() {
    int count = 0;
    while (count < 10'000 && !catches(ready)) ++count;
    return count;
  }

  const Descriptor ready{::eventfd(1, EFD_CLOEXEC)};
  const Descriptor silent{::eventfd(0, EFD_CLOEXEC)};
  EagerWait eager;
};

TEST_CASE_FIXTURE(Waiter, "an eager wait catches what is ready, and gives up on what is not") {
  CHECK(skipped() == 0);
  CHECK_FALSE(catches(silent));
  CHECK(skipped() == 1);
  CHECK(skipped() == 0);
}

TEST_CASE_FIXTURE(Waiter, "a slow peer makes eager waits rare, up to a bound") {
  for (int wait = 0; wait < 5000; ++wait) REQUIRE_FALSE(catches(silent));
  CHECK(skipped() <= 1024);
  CHECK_FALSE(catches(silent));
  CHECK(skipped() == 1024);
}

}  // namespace
}  // namespace mesh
