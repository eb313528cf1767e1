// Joins stdin, stdout and this process's signals to the terminal of a running item.
#pragma once

#include <string>

#include "client/client.hpp"
#include "schema/terminal.hpp"

namespace mesh::cli {

struct Attachment {
  MemberId member = MemberId::none;
  /// With the job, its terminal and the item's start.
  msg::TerminalRequest request;
  /// How long the item may take to end after SIGTERM has been passed on.
  Duration grace{};
};

struct SessionEnd {
  enum class Cause : std::uint8_t {
    /// As in TerminalState.
    ended,
    stopped,
    absent,
    /// The member has been silent for too long, or has refused.
    unreachable,
    /// The user's terminal, or the reader of stdout, has gone.
    hung_up,
    /// The item has outlasted SIGTERM.
    terminated
  };

  Cause cause = Cause::ended;
  std::string why;
};

/// Starts the item's command. When it returns, the user's terminal is as it was.
SessionEnd run_terminal_session(const Place& place, const Attachment& attachment);

}  // namespace mesh::cli
