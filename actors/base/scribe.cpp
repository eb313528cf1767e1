// CAF's scribe, with one leak mended.
#include "base/scribe.hpp"

#include <caf/io/network/default_multiplexer.hpp>
#include <caf/io/network/scribe_impl.hpp>

namespace mesh {
namespace {

class ReleasingScribe final : public caf::io::network::scribe_impl {
 public:
  using scribe_impl::scribe_impl;

  /// A stream that reads holds its scribe, which owns it, until the loop says that it has left. The
  /// loop drops a start and a stop of one turn as no change, and so would never say that.
  void remove_from_loop() override {
    scribe_impl::remove_from_loop();
    if ((stream_.eventbf() & caf::io::network::input_mask) == 0) {
      stream_.removed_from_loop(caf::io::network::operation::read);
    }
  }
};

}  // namespace

caf::io::connection_handle add_connection(caf::io::broker& broker, Descriptor socket) {
  caf::io::network::keepalive(socket.get(), true);
  caf::io::scribe_ptr scribe = caf::make_counted<ReleasingScribe>(
      static_cast<caf::io::network::default_multiplexer&>(broker.backend()), socket.release());
  const caf::io::connection_handle handle = scribe->hdl();
  broker.add_scribe(std::move(scribe));
  return handle;
}

}  // namespace mesh
