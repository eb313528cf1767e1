// A worker actor's side of a terminal: who may speak to it, and who awaits its process's answers.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "base/actor.hpp"
#include "schema/terminal.hpp"
#include "schema/work.hpp"

namespace mesh {

class TerminalAskers {
 public:
  /// The tag under which the request goes to the process. Otherwise it has been answered.
  /// `unsent` is what the process has not yet read, or nothing if there is none to ask.
  std::optional<std::uint64_t> admit(const msg::TerminalRequest& request, const msg::JobSpec& spec,
                                     std::optional<std::size_t> unsent, Context& context);
  void answer(std::uint64_t tag, const msg::TerminalReply& reply, Context& context);
  /// The process has gone.
  void dismiss(Context& context);

 private:
  std::map<std::uint64_t, Asker> askers_;
  /// Far from the tags of the process's own questions, since it tells answers by tag alone.
  std::uint64_t last_tag_ = std::uint64_t{1} << 63U;
};

}  // namespace mesh
