// Lets only a job's own client at its terminal.
#include "exec/terminal_askers.hpp"

#include "base/error.hpp"
#include "exec/terminal_settings.hpp"

namespace mesh {
namespace {

/// A client has a read and a write open. Older ones have been given up.
constexpr std::size_t max_askers = 8;

}  // namespace

std::optional<std::uint64_t> TerminalAskers::admit(const msg::TerminalRequest& request,
                                                   const msg::JobSpec& spec,
                                                   std::optional<std::size_t> unsent,
                                                   Context& context) {
  if (spec.terminal == 0 || request.terminal != spec.terminal || request.user != spec.user) {
    context.reply(failure("only the `mesh run --pty` that submitted job {} may use its terminal",
                          raw(request.job)));
  } else if (request.bytes.size() > terminal_settings.max_message_bytes) {
    context.reply(bad_input("a terminal takes at most {} bytes in one request",
                            terminal_settings.max_message_bytes));
  } else if (!unsent) {
    context.reply(msg::TerminalReply{.state = msg::TerminalState::absent});
  } else if (*unsent > terminal_settings.max_message_bytes) {
    context.reply(unavailable("the worker that has the terminal does not answer"));
  } else {
    if (askers_.size() == max_askers) askers_.erase(askers_.begin());
    askers_[++last_tag_] = context.asker();
    return last_tag_;
  }
  return std::nullopt;
}

void TerminalAskers::answer(std::uint64_t tag, const msg::TerminalReply& reply, Context& context) {
  if (const auto asker = askers_.extract(tag)) context.answer(asker.mapped(), reply);
}

void TerminalAskers::dismiss(Context& context) {
  for (const auto& [tag, asker] : std::exchange(askers_, {})) {
    context.answer(asker, msg::TerminalReply{.state = msg::TerminalState::absent});
  }
}

}  // namespace mesh
