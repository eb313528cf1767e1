// Writes the marker of a larger fleet.
#include "fleet/monitor.hpp"

#include "base/files.hpp"
#include "base/log.hpp"
#include "schema/fleet.hpp"

namespace mesh {

void Monitor::receive(const Envelope& mail, Context& context) {
  if (mail.payload.is<msg::Start>()) {
    marked_ = ::access(folder_.peers().c_str(), F_OK) == 0;
    context.send(local(Role::roster), msg::WatchFleet{});
  }
  if (marked_) return;
  const auto view = mail.payload.as<msg::FleetView>();
  if (!view || view->members.size() < 2) return;
  const auto written =
      replace_file(folder_.peers(), as_bytes("This member's fleet has other members.\n"));
  marked_ = static_cast<bool>(written);
  if (!written) log::warning("{}", written.error().message);
}

}  // namespace mesh
