// How a lockstep group shows in `services`, `explain` and `group`.
#pragma once

#include "client/service.hpp"
#include "commands/command.hpp"

namespace mesh::cli {

/// For any other service they are null or empty.
Record lockstep_fields(const msg::ServiceView& service, const Fleet& fleet);

/// If a set is proposed, says on stderr how to accept it.
void note_proposal(const Invocation& call, const msg::ServiceView& service, const Fleet& fleet);

/// The group and a row for each rank. As JSON it is a list of one service, as any group is a list.
void show_lockstep(const Invocation& call, const msg::ServiceView& service, const Fleet& fleet);

}  // namespace mesh::cli
