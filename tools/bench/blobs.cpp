// A large blob crosses from one member to another, beside a plain TLS copy of the same file.
#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>

#include "base/files.hpp"
#include "base/sha256.hpp"
#include "benchmark.hpp"
#include "client/client.hpp"
#include "plain_tls.hpp"
#include "schema/blobs.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

constexpr std::uint64_t mebibyte = std::uint64_t{1} << 20U;
constexpr std::uint64_t blob_bytes = 2048 * mebibyte;
constexpr double share_of_stream = 0.8;
constexpr std::uint64_t most_memory_bytes = 100 * mebibyte;

/// Returns its hash. No two blocks are alike, so one that is out of place would show.
std::string write_blob(const std::string& path) {
  const auto file = open_file(path, O_WRONLY | O_CREAT);
  if (!file) throw std::runtime_error(file.error().message);
  Sha256 digest;
  for (std::uint64_t offset = 0; offset < blob_bytes; offset += mebibyte) {
    std::string block;
    const std::string line = sha256(as_bytes(std::to_string(offset)));
    while (block.size() < mebibyte) block += line;
    digest.add(as_bytes(block));
    if (!write_all(file->get(), as_bytes(block))) throw std::runtime_error("cannot write " + path);
  }
  ::fsync(file->get());
  return digest.finish();
}

/// A read of one byte is answered once the member has all of the blob, checked and synced.
void fetch(const Fleet& fleet, const std::string& member, const std::string& hash) {
  cli::Console console(STDOUT_FILENO, STDERR_FILENO);
  cli::Client client({.folder = {fleet.folder(member)}}, console);
  const auto read = client.ask<msg::BlobBytes>(msg::BlobRead{.hash = hash, .length = 1},
                                               {.patience = time_limit});
  if (!read) throw std::runtime_error(read.error().message);
  if (read->size != blob_bytes) throw std::runtime_error("the blob has another size");
}

}  // namespace

Rows blob_rate(int repeats) {
  Fleet fleet;
  // Nothing names the blob, so it is there only for its grace.
  for (const char* name : {"a", "b"}) fleet.add(name, {"--cpus", "0", "--blob-grace", "1d"});
  const std::string copy = fleet.scratch() / "copy";
  const std::string hash = write_blob(copy);
  const std::string original = fleet.folder("a") + "/blobs/" + hash;
  std::filesystem::rename(copy, original);

  constexpr double megabytes = blob_bytes / 1e6;
  const auto crossing = [&] {
    const double seconds = seconds_of([&] { fetch(fleet, "b", hash); });
    if (!std::filesystem::remove(fleet.folder("b") + "/blobs/" + hash)) {
      throw std::runtime_error("the blob has not crossed");
    }
    return megabytes / seconds;
  };
  const auto plain = [&] {
    const double seconds = tls_file_seconds(original, blob_bytes, copy, hash);
    std::filesystem::remove(copy);
    return megabytes / seconds;
  };
  const std::vector<Samples> rates = interleave(repeats, {crossing, plain});
  const double share = rates[0].median() / rates[1].median();
  const std::uint64_t sender = test::peak_rss_bytes(fleet.process("a").pid());
  const std::uint64_t receiver = test::peak_rss_bytes(fleet.process("b").pid());
  return {{.work = "a blob of 2 GiB crosses members",
           .figure = fmt::format("{:.0f} MB/s", rates[0].median()),
           .baseline = fmt::format("TLS, hashed and synced {:.0f} MB/s", rates[1].median()),
           .ratio = fmt::format("{:.2f}", share),
           .target = fmt::format("at least {}", share_of_stream),
           .holds = share >= share_of_stream,
           .note = fmt::format("{} MB/s, the stream {} MB/s", rates[0].range(), rates[1].range())},
          {.work = "the peak memory of its sender; its receiver",
           .figure = fmt::format("{} MiB; {} MiB", sender / mebibyte, receiver / mebibyte),
           .target = fmt::format("under {} MiB", most_memory_bytes / mebibyte),
           .holds = std::max(sender, receiver) < most_memory_bytes}};
}

}  // namespace mesh::bench
