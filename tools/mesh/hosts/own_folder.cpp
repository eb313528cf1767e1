// Chooses between the member here and a login, and makes the login.
#include "hosts/own_folder.hpp"

#include "net/client_folder.hpp"
#include "net/endpoint.hpp"
#include "schema/api.hpp"
#include "show/text.hpp"

namespace mesh::cli::hosts {
namespace {

Place with_no_autostart(Place place) {
  place.autostart = false;
  return place;
}

}  // namespace

OwnFolder::OwnFolder(const Invocation& call)
    : console_(call.console),
      place_(with_no_autostart(call.client.place())),
      client_(place_, call.console) {
  client_.expect_stale();
  if (!place_.remote && connect_to_member(place_.folder)) {
    const auto status = client_.ask<msg::Status>(msg::StatusQuery{});
    has_member_ = status && !is_loopback_address(status->address);
    if (has_member_) {
      fleet_ = status->fleet;
      return;
    }
  }
  const bool others = place_.service || place_.foreign;
  if (!place_.remote && (others || !is_new(place_.folder) || is_held(place_.folder))) {
    const std::string root = others ? default_state_folder() : place_.folder.root;
    place_ = {.folder = {root + "/hosts"}};
  }
  const ClientFolder home{place_.folder};
  place_.remote = home.is_logged_in();
  if (const auto login = home.load(); place_.remote && login) fleet_ = login->fleet;
}

Error OwnFolder::taken() const {
  return bad_input(
      "{} is logged in to fleet {}, of which no host that answers holds a member; if that fleet is "
      "gone run `mesh logout --dir {}`, or else name another folder with --dir",
      place_.folder.root, fleet_, shell_word(place_.folder.root));
}

Result<> OwnFolder::connect(const std::string& fleet, const Words& addresses,
                            const std::function<Result<std::string>()>& invite) {
  if (has_member_) return {};
  if (place_.remote) {
    if (fleet != fleet_) return taken();
    ClientFolder{place_.folder}.refresh_addresses(addresses);
  } else {
    if (auto made = make_folders(place_.folder.root); !made) return made;
    const auto token = invite();
    if (!token) return token.error();
    if (auto done = Tunnel::log_in(place_, *token); !done) return done;
    place_.remote = true;
  }
  const auto status = Client(place_, console_).ask<msg::Status>(msg::StatusQuery{});
  return status ? Result<>{} : status.error();
}

}  // namespace mesh::cli::hosts
