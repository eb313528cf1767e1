// mesh-bench-spin MICROSECONDS: uses a CPU for that long, and prints a dot. It needs only the C
// library, so that it starts as quickly as /bin/true.
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <ctime>

namespace {

std::int64_t cpu_time_ns() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const std::int64_t end_ns = cpu_time_ns() + std::strtoll(argv[1], nullptr, 10) * 1000;
  while (cpu_time_ns() < end_ns) {
  }
  return ::write(STDOUT_FILENO, ".\n", 2) == 2 ? 0 : 1;
}
