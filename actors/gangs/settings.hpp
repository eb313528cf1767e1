// The tunable numbers of gangs and their ranks.
#pragma once

#include <cstddef>

#include "base/time.hpp"

namespace mesh {

struct GangSettings {
  /// Mail is only lost with a connection, so repeating it need not be quick.
  Duration resend = 500ms;
  /// A rank that must give up its slot waits this long for the leader to hear how it ended.
  Duration farewell = 3s;
  /// How long a rank looks for its checkpoint. Without it a command's gang starts from the
  /// beginning, so it waits for a holder to return; a program's has peers that wait for it.
  Duration command_fetch_patience = 5min;
  Duration program_fetch_patience = 10s;
  /// How long a member may fail to take in a checkpoint that is to be had, before its rank goes
  /// elsewhere. A full member needs over 30 s to collect what it no longer uses.
  Duration room_patience = 45s;

  /// Of each rank, those that other ranks have yet to match.
  std::size_t max_marks = 8;
  /// The names of marks whose repeats a rank counts.
  std::size_t max_mark_names = 256;
  std::size_t max_events = 32;
  std::size_t max_why_bytes = 500;
};

constexpr GangSettings gang_settings;

}  // namespace mesh
