// `call`: sends messages to a native service, each once, and prints the answers.
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/scanning.hpp"
#include "base/units.hpp"
#include "commands/services.hpp"
#include "services/limits.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

/// The member answers when the patience has passed, and is given this much longer to do so.
constexpr Duration answer_margin = 3s;

Error too_long() {
  return bad_input("a call is over the limit of {}; send it in parts",
                   format_size(service_limits::message_bytes));
}

/// Yields each line as soon as it is whole, so that a caller can wait for one answer at a time.
class Lines {
 public:
  explicit Lines(int descriptor) : descriptor_(descriptor) {}

  /// Nothing at the end of the input.
  Result<std::optional<std::string>> next() {
    while (!ended_ && buffer_.find('\n', start_) == std::string::npos) {
      if (const auto filled = fill(); !filled) return filled.error();
    }
    if (start_ >= buffer_.size()) return std::optional<std::string>{};
    const std::size_t end = std::min(buffer_.find('\n', start_), buffer_.size());
    std::string line = buffer_.substr(start_, end - start_);
    start_ = end + 1;
    if (line.ends_with('\r')) line.pop_back();
    if (std::exchange(first_, false) && line.starts_with(utf8_mark)) {
      line.erase(0, utf8_mark.size());
    }
    return std::optional{std::move(line)};
  }

 private:
  Result<> fill() {
    buffer_.erase(0, std::exchange(start_, 0));
    // One more for the CR of a line that is as long as may be.
    if (buffer_.size() > service_limits::message_bytes + 1) return too_long();
    std::array<char, 4096> block{};
    const ssize_t got = ::read(descriptor_, block.data(), block.size());
    ended_ = got == 0;
    if (got >= 0) {
      buffer_.append(block.data(), static_cast<std::size_t>(got));
    } else if (errno == EAGAIN) {
      pollfd input{.fd = descriptor_, .events = POLLIN};
      ::poll(&input, 1, -1);
    } else if (errno != EINTR) {
      return bad_input("cannot read it: {}", errno_text(errno));
    }
    return {};
  }

  int descriptor_;
  std::string buffer_;
  std::size_t start_ = 0;
  bool first_ = true;
  bool ended_ = false;
};

Result<> call_once(const Invocation& call, msg::CallService& request, std::string_view text) {
  if (text.size() > service_limits::message_bytes) return too_long();
  request.bytes.assign(text.begin(), text.end());
  const Duration patience = from_ms(request.patience_ms);
  const Instant began = now();
  const auto answer = call.client.ask<msg::CallAnswer>(
      request, {.patience = patience + answer_margin, .at_most_once = true});
  if (!answer) {
    Error error = answer.error();
    if (error.fault == Fault::unavailable && call.arguments.has("timeout") &&
        call.client.connected() && now() - began >= patience) {
      error.fault = Fault::timed_out;
    }
    return error;
  }
  const std::string_view said = as_text(answer->bytes);
  if (call.wants_json()) {
    Record record{{"answer", std::string{said}}};
    if (!is_utf8(said)) record.push_back({"answer_hex", to_hex(said)});
    call.console.print(to_json(record));
  } else {
    call.console.print(said);
    if (!said.ends_with('\n')) call.console.print("\n");
  }
  call.console.flush();
  return {};
}

Result<> call_each_line(const Invocation& call, msg::CallService& request) {
  Lines lines(STDIN_FILENO);
  for (std::uint64_t number = 1; call.console.write_error() == 0; ++number) {
    const auto read = lines.next();
    Result<> outcome = read ? Result<>{} : read.error();
    if (read) {
      const std::optional<std::string>& line = *read;
      if (!line) break;
      if (!line->empty()) outcome = call_once(call, request, *line);
    }
    if (outcome) continue;
    return Error{.fault = outcome.error().fault,
                 .message = fmt::format("stdin:{}: {}", number, outcome.error().message)};
  }
  return {};
}

Result<Exit> call_service(const Invocation& call) {
  const Words& operands = call.arguments.operands;
  const Words words(operands.begin() + 1, operands.end());
  if (words.empty()) return bad_input("TEXT is missing; give the message, or - for lines of stdin");
  msg::CallService request{.name = operands.front()};
  const auto patience_ms = call.arguments.milliseconds("timeout", request.patience_ms);
  if (!patience_ms) return patience_ms.error();
  if (*patience_ms == 0 || from_ms(*patience_ms) > service_limits::call_patience) {
    return bad_input("--timeout must be from 1ms to {}",
                     format_duration(service_limits::call_patience));
  }
  request.patience_ms = *patience_ms;
  const auto called = words == Words{"-"} ? call_each_line(call, request)
                                          : call_once(call, request, joined(words, " "));
  return called ? Result<Exit>{Exit::success} : called.error();
}

}  // namespace

Command call_command() {
  return {
      {.name = "call",
       .summary = "Send a native service the words as one message, and print its answer",
       .operands = Operands::many,
       .operand_name = "NAME TEXT...|-",
       .options = {{"timeout", "D", "How long each call may wait (default 1m)"}, json_option},
       .examples = {"mesh call counter add 5", "yes 'add 1' | head -1000 | mesh call counter -"}},
      call_service};
}

}  // namespace mesh::cli
