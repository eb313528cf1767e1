// Device memory as mappings that are closed to the host, and kernels as calls of their twins.
#include "device.hpp"

#include <fcntl.h>
#include <mesh/gpu.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "settings.hpp"

namespace fake {
namespace {

constexpr std::size_t alignment = 256;
/// Of each allocation, so that nothing relies on zeros.
constexpr std::size_t soiled_bytes = std::size_t{1} << 20U;

std::size_t round_up(std::size_t size, std::size_t unit) {
  return (size + unit - 1) / unit * unit;
}

std::size_t page() {
  return static_cast<std::size_t>(::getpagesize());
}

void* first_page(Address address) {
  return reinterpret_cast<void*>(address - address % page());
}

void protect(const OpaqueContext& context, int access) {
  for (const auto& [address, size] : context.memory) {
    ::mprotect(first_page(address), round_up(size, page()), access);
  }
}

sigjmp_buf escape;

/// A twin's crash is the kernel's fault.
Status run_guarded(const TwinKernel& kernel, unsigned blocks, unsigned threads, void** arguments) {
  constexpr std::array signals{SIGSEGV, SIGBUS, SIGILL, SIGTRAP};
  static std::array<struct sigaction, signals.size()> before;
  struct sigaction action {};
  action.sa_handler = [](int signal) { ::siglongjmp(escape, signal); };
  for (std::size_t index = 0; index < signals.size(); ++index) {
    ::sigaction(signals[index], &action, &before[index]);
  }
  const int signal = sigsetjmp(escape, 1);
  if (signal == 0) kernel.run(blocks, threads, arguments);
  for (std::size_t index = 0; index < signals.size(); ++index) {
    ::sigaction(signals[index], &before[index], nullptr);
  }
  if (signal == 0) return success;
  return signal == SIGSEGV ? illegal_address : launch_failed;
}

std::vector<std::uint64_t> listed_in(const mesh_gpu_batch& batch, const std::string& key) {
  std::vector<std::uint64_t> numbers = Settings{}.list(key);
  std::erase_if(numbers, [&](std::uint64_t number) {
    return number < batch.first || (number - batch.first) % batch.step != 0 ||
           (number - batch.first) / batch.step >= batch.count;
  });
  return numbers;
}

Status injected_fault(const mesh_gpu_batch& batch) {
  if (!listed_in(batch, "hang_at").empty()) return not_ready;
  for (const std::uint64_t number : listed_in(batch, "fault_once_at")) {
    const std::string marker = beside_settings(".faulted." + std::to_string(number));
    const int first_time = ::open(marker.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
    if (first_time >= 0 && ::close(first_time) == 0) return illegal_address;
  }
  return listed_in(batch, "fault_at").empty() ? success : illegal_address;
}

void note_launch(int card, std::size_t stream, const mesh_gpu_batch& batch) {
  const std::unique_ptr<FILE, int (*)(FILE*)> journal(
      std::fopen(beside_settings(".launches").c_str(), "ae"), std::fclose);
  if (journal)
    std::fprintf(journal.get(), "%d %zu %llu %llu\n", card, stream, batch.first, batch.count);
}

}  // namespace

std::size_t free_bytes(const OpaqueContext& context) {
  std::size_t free = Settings{}.memory();
  for (const auto& [address, size] : context.memory) free -= std::min(free, size);
  return free;
}

Address allocate(OpaqueContext& context, std::size_t size) {
  if (size > free_bytes(context) || size > Settings{}.number("allocation_limit", SIZE_MAX))
    return 0;
  const std::size_t mapped = round_up(size, page());
  void* pages = ::mmap(nullptr, mapped + page(), PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return 0;
  char* start = static_cast<char*>(pages) + mapped - round_up(size, alignment);
  ::mprotect(pages, mapped, PROT_READ | PROT_WRITE);
  std::memset(start, 0xcd, std::min(size, soiled_bytes));
  ::mprotect(pages, mapped, PROT_NONE);
  context.memory[reinterpret_cast<Address>(start)] = size;
  return reinterpret_cast<Address>(start);
}

void release(OpaqueContext& context, Address address) {
  ::munmap(first_page(address), round_up(context.memory.at(address), page()) + page());
  context.memory.erase(address);
}

bool within(const std::map<Address, std::size_t>& blocks, Address address, std::size_t size) {
  auto block = blocks.upper_bound(address);
  if (block == blocks.begin()) return false;
  --block;
  return size <= block->second && address - block->first <= block->second - size;
}

Status advance(OpaqueContext& context, OpaqueStream& stream, std::uint64_t mark, bool wait) {
  while (context.sticky == success && stream.done < mark) {
    protect(context, PROT_READ | PROT_WRITE);
    const Status status = stream.work.front()();
    if (status == not_ready && !wait) break;
    if (status == not_ready) {
      ::usleep(10'000);
      continue;
    }
    context.sticky = status;
    stream.work.pop_front();
    ++stream.done;
  }
  protect(context, PROT_NONE);
  return context.sticky == success && stream.done < mark ? not_ready : context.sticky;
}

Status drain(OpaqueContext& context) {
  for (const auto& [handle, stream] : context.streams) {
    advance(context, *stream, stream->done + stream->work.size(), true);
  }
  return context.sticky;
}

Status launch(OpaqueContext& context, OpaqueStream& stream, const OpaqueFunction& function,
              unsigned blocks, unsigned threads, void** arguments) {
  std::vector<std::vector<char>> copies;
  for (std::size_t index = 0; index < function.kernel.parameters; ++index) {
    const auto* bytes = static_cast<const char*>(arguments[index]);
    copies.emplace_back(bytes, bytes + function.kernel.sizes[index]);
  }
  std::optional<mesh_gpu_batch> batch;
  if (function.runs_items) {
    batch = *static_cast<const mesh_gpu_batch*>(arguments[0]);
    if (batch->count > Settings{}.number("launch_limit", UINT64_MAX)) return out_of_memory;
    note_launch(context.card, stream.serial, *batch);
  }
  stream.work.emplace_back([=, card = context.card, kernel = function.kernel]() mutable {
    if (Settings{}.lists("broken", card)) return launch_failed;
    if (const Status fault = batch ? injected_fault(*batch) : success; fault != success)
      return fault;
    std::vector<void*> values;
    values.reserve(copies.size());
    for (auto& copy : copies) values.push_back(copy.data());
    return run_guarded(kernel, blocks, threads, values.data());
  });
  return success;
}

}  // namespace fake
