// The actor on a member's Unix socket: it passes clients' requests to the desk, and answers back.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <set>

#include "api/user_names.hpp"
#include "base/error.hpp"
#include "base/frame.hpp"
#include "base/socket_actor.hpp"
#include "schema/api.hpp"

namespace mesh {

struct GatewaySettings {
  /// Admitted, beside root. If it is root, so is everybody else.
  uid_t owner = ::geteuid();
  /// Each costs a descriptor and a read buffer of 64 KiB.
  std::size_t max_clients = 1024;
  /// Of those, for one user who does not run the member.
  std::size_t max_user_clients = 256;
  /// Of those, what is kept for the users who run it.
  std::size_t kept_clients = 64;
  /// Clients that are kept only until they ask, to be told why not. The oldest makes room.
  std::size_t max_unwelcome = 64;
  /// Holds any first request, such as a chunk of a blob.
  std::size_t max_unwelcome_frame_bytes = std::size_t{2} << 20U;
  /// Unanswered requests of one client.
  std::size_t max_requests = 256;
  /// A client that leaves more than this unread is disconnected.
  std::size_t max_unsent_bytes = 4 * max_frame_bytes;
  /// How often a client whose name is being looked up is seen to.
  Duration naming_poll = 10ms;
  UserNameSettings names;
  /// Of the member's web server, and what signs its tokens. Empty if it has none.
  std::string web_origin;
  Bytes web_secret;
};

class Gateway final : public SocketActor {
 public:
  explicit Gateway(Descriptor listener, const GatewaySettings& settings = {})
      : listener_(std::move(listener)), settings_(settings), names_(settings.names) {}

  void receive(const Envelope& mail, Context& context) override;
  void on_accepted(Connection connection, Context& context) override;
  void on_data(Connection connection, ByteView bytes, Context& context) override;
  void on_closed(Connection connection, Context& context) override;

 private:
  struct Client {
    FrameReader frames;
    uid_t uid = 0;
    /// Empty until it has been looked up.
    std::string user;
    bool paused = false;
    std::optional<Error> refusal;
    /// By the gateway's tags.
    std::set<std::uint64_t> requests;
  };

  struct Request {
    Connection client = Connection::none;
    std::uint64_t client_tag = 0;
  };

  bool runs_member(uid_t uid) const { return uid == 0 || uid == settings_.owner; }
  std::optional<Error> refusal_for(uid_t uid) const;
  void name_clients(Context& context);
  void take_requests(Connection connection, Context& context);
  void on_request(Connection connection, Client& client, const Envelope& request, Context& context);
  /// Says in the request whose it is.
  Result<> attribute(msg::Ask& ask, const Client& client) const;
  Payload web_pass(const msg::Ask& ask, const Client& client) const;
  void refuse(Request request, const Error& error);
  void write(Request request, const Payload& answer);
  void forget(Connection connection);

  Descriptor listener_;
  GatewaySettings settings_;
  UserNames names_;
  std::map<Connection, Client> clients_;
  /// No request is taken from these until their users' names are known.
  std::set<Connection> unnamed_;
  bool awaits_tick_ = false;
  std::set<Connection> unwelcome_;
  std::map<std::uint64_t, Request> requests_;
  std::uint64_t last_tag_ = 0;
};

}  // namespace mesh
