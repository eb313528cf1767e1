// The shell for actors that have no sockets.
#include "base/shell_actor.hpp"

namespace mesh {
namespace {

class PlainShell final : public Shell<caf::event_based_actor> {
 public:
  using Shell::Shell;

  caf::behavior make_behavior() override { return {begin()}; }
};

}  // namespace

caf::actor spawn_shell(caf::actor_system& system, ShellSeed seed, bool own_thread) {
  if (own_thread) return system.spawn<PlainShell, caf::detached>(std::move(seed));
  return system.spawn<PlainShell>(std::move(seed));
}

}  // namespace mesh
