// Writes frames to a pipe, and reads those that the process has written so far.
#include "streaming.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

namespace mesh::test {
namespace {

std::string streamed_word(std::uint64_t number) {
  std::string bytes;
  for (int shift = 0; shift < 64; shift += 8) bytes += static_cast<char>(number >> shift);
  return bytes;
}

std::string_view take_streamed(std::string_view& bytes, std::size_t size) {
  if (size > bytes.size()) throw std::runtime_error("a frame is shorter than its content");
  const std::string_view taken = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return taken;
}

Numbers streamed_numbers(std::string_view bytes) {
  Numbers numbers;
  while (!bytes.empty()) {
    const std::string_view word = take_streamed(bytes, 8);
    std::uint64_t number = 0;
    for (std::size_t at = 8; at-- > 0;) number = number << 8U | static_cast<std::uint8_t>(word[at]);
    numbers.push_back(static_cast<std::int64_t>(number));
  }
  return numbers;
}

}  // namespace

StreamClient::StreamClient(Story& story, Launch launch, const std::string& pipe) {
  const std::string path = story.scratch() / pipe;
  REQUIRE(::mkfifo(path.c_str(), 0600) == 0);
  launch.argv = Words{"sh", "-c", R"(exec "$@" < "$0")", path} + launch.argv;
  process_.emplace(launch);
  eventually("it has opened its stdin", [&] {
    requests_.reset(::open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
    return static_cast<bool>(requests_);
  });
}

void StreamClient::send(char type, const std::string& body) {
  const std::string frame = type + streamed_word(body.size()) + body;
  for (std::string_view rest = frame; !rest.empty();) {
    pollfd room{requests_.get(), POLLOUT, 0};
    ::poll(&room, 1, static_cast<int>(to_ms(patience)));
    if (room.revents != POLLOUT) throw std::runtime_error("it reads no more: " + process_->err());
    const ssize_t written = ::write(requests_.get(), rest.data(), rest.size());
    if (written > 0) rest.remove_prefix(static_cast<std::size_t>(written));
  }
}

void StreamClient::add(const Words& items, const std::string& shared) {
  std::string body = streamed_word(items.size()) + streamed_word(shared.size()) + shared;
  for (const std::string& item : items) body += streamed_word(item.size());
  for (const std::string& item : items) body += item;
  send('A', body);
}

void StreamClient::cancel(std::uint64_t first, std::uint64_t last) {
  send('X', streamed_word(first) + streamed_word(last));
}

void StreamClient::await_results(std::size_t count) {
  eventually("the results have come", [&] {
    read_on();
    return results.size() >= count;
  });
}

std::string StreamClient::await(char type) {
  eventually(std::string{"a frame has come of type "} + type, [&] {
    read_on();
    return others_.contains(type);
  });
  return others_.extract(others_.lower_bound(type)).mapped();
}

void StreamClient::await_running(const Numbers& items) {
  eventually("those items run", [&] {
    read_on();
    return running_ == items;
  });
}

void StreamClient::read_on() {
  const std::string out = process_->out();
  for (std::string_view rest = std::string_view{out}.substr(read_bytes_); rest.size() >= 9;) {
    const char type = take_streamed(rest, 1).front();
    const auto size = static_cast<std::size_t>(streamed_numbers(take_streamed(rest, 8)).front());
    if (size > rest.size()) return;
    const std::string_view body = take_streamed(rest, size);
    read_bytes_ += 9 + size;
    if (type == 'r') {
      take_results(body);
    } else if (type == 'a') {
      added.push_back(streamed_numbers(body));
    } else if (type == 's') {
      running_ = streamed_numbers(body);
    } else {
      others_.emplace(type, body);
    }
  }
}

void StreamClient::take_results(std::string_view body) {
  const auto count = static_cast<std::size_t>(streamed_numbers(take_streamed(body, 8)).front());
  const Numbers items = streamed_numbers(take_streamed(body, 8 * count));
  const Numbers values = streamed_numbers(take_streamed(body, 8 * count));
  const std::string_view failed = take_streamed(body, count);
  const Numbers sizes = streamed_numbers(take_streamed(body, 8 * count));
  const std::int64_t known = added.empty() ? 0 : added.back()[0] + added.back()[1] - 1;
  for (std::size_t at = 0; at < count; ++at) {
    Streamed result{values[at], failed[at] != 0,
                    std::string{take_streamed(body, static_cast<std::size_t>(sizes[at]))}};
    if (items[at] > known) throw std::runtime_error("a result came before its item's number");
    if (!results.emplace(items[at], std::move(result)).second) {
      throw std::runtime_error("a result came twice");
    }
  }
  CHECK(body.empty());
}

}  // namespace mesh::test
