// Writes each stream in segments of a fixed size, and keeps the last two.
#include "service/output.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/ioctl.h>

#include <cerrno>
#include <cstdio>
#include <system_error>
#include <thread>

#include "exec/processes.hpp"

namespace mesh::worker {
namespace {

/// The size of a pipe's buffer.
constexpr std::size_t block_bytes = 65536;
constexpr std::uint64_t segments_kept = 2;

}  // namespace

Output::Output(Copy& copy) : copy_(copy) {
  streams_[1].name = msg::Stream::err;
  for (Stream& stream : streams_) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
      copy.fail(msg::Trouble::failed, "cannot start a service: " + describe_shortage(errno));
    }
    stream.outlet.reset(ends[0]);
    stream.inlet.reset(ends[1]);
    ::fcntl(ends[0], F_SETFL, O_NONBLOCK);
  }
}

int Output::inlet(msg::Stream stream) const {
  return streams_.at(static_cast<std::size_t>(stream)).inlet.get();
}

void Output::become_printer() {
  ::dup2(inlet(msg::Stream::out), STDOUT_FILENO);
  ::dup2(inlet(msg::Stream::err), STDERR_FILENO);
  streams_ = {};
  // Whole lines are out before a crash can lose them.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
}

void Output::start() {
  for (Stream& stream : streams_) {
    const std::vector<std::uint64_t> earlier =
        copy_.files.segments(copy_.start.instance, stream.name);
    if (!earlier.empty()) stream.offset = earlier.back() * copy_.setup.output_segment_bytes;
    open_segment(stream);
  }
  try {
    std::thread([this] { run(); }).detach();
  } catch (const std::system_error& error) {
    copy_.fail(msg::Trouble::failed,
               "cannot start a service: " + describe_shortage(error.code().value()));
  }
}

std::string Output::drain() {
  const std::lock_guard lock(mutex_);
  for (Stream& stream : streams_) {
    // By the count, since a process that cannot be killed may go on printing.
    int held = 0;
    ::ioctl(stream.outlet.get(), FIONREAD, &held);
    for (; held > 0; held -= static_cast<int>(block_bytes)) pump(stream);
  }
  const std::size_t size = std::min<std::uint64_t>(printed_ - std::exchange(drained_, printed_),
                                                   WorkerMemory::last_words_capacity);
  return std::string{as_text(copy_.memory.last_words.read(printed_ - size, size))};
}

void Output::run() {
  while (true) {
    std::array<pollfd, 2> pipes{
        {{streams_[0].outlet.get(), POLLIN, 0}, {streams_[1].outlet.get(), POLLIN, 0}}};
    ::poll(pipes.data(), pipes.size(), -1);
    const std::lock_guard lock(mutex_);
    for (std::size_t index = 0; index < pipes.size(); ++index) {
      if (pipes.at(index).revents != 0) pump(streams_.at(index));
    }
  }
}

void Output::pump(Stream& stream) {
  std::array<std::uint8_t, block_bytes> block;
  const ssize_t got = ::read(stream.outlet.get(), block.data(), block.size());
  if (got <= 0) return;
  const ByteView bytes{block.data(), static_cast<std::size_t>(got)};
  const ByteView tail = bytes.last(std::min(bytes.size(), WorkerMemory::last_words_capacity));
  printed_ += bytes.size();
  copy_.memory.last_words.write(printed_ - tail.size(), tail);
  copy_.memory.printed = printed_;
  store(stream, bytes);
}

/// What the disk does not take is dropped: a service goes on without its output.
void Output::store(Stream& stream, ByteView bytes) {
  const std::uint64_t segment_bytes = copy_.setup.output_segment_bytes;
  while (!bytes.empty()) {
    if (!stream.segment) open_segment(stream);
    const std::uint64_t room = segment_bytes - stream.offset % segment_bytes;
    const ssize_t written =
        ::write(stream.segment.get(), bytes.data(), std::min<std::uint64_t>(bytes.size(), room));
    if (written <= 0) return;
    bytes = bytes.subspan(static_cast<std::size_t>(written));
    stream.offset += static_cast<std::uint64_t>(written);
    if (stream.offset % segment_bytes == 0) open_segment(stream);
  }
}

void Output::open_segment(Stream& stream) {
  const std::uint64_t segment_bytes = copy_.setup.output_segment_bytes;
  const auto path = [&](std::uint64_t number) {
    return copy_.files.segment(copy_.start.instance, stream.name, number);
  };
  const std::uint64_t number = stream.offset / segment_bytes;
  Descriptor file(::open(path(number).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  // The lock tells the service disk that this copy lives.
  ::flock(file.get(), LOCK_SH);
  stream.segment = std::move(file);
  if (!stream.segment) return;
  if (number >= segments_kept) ::unlink(path(number - segments_kept).c_str());
  const auto size = static_cast<std::uint64_t>(::lseek(stream.segment.get(), 0, SEEK_END));
  stream.offset = number * segment_bytes + std::min(size, segment_bytes);
  if (size >= segment_bytes) open_segment(stream);
}

}  // namespace mesh::worker
