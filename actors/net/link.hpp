// The actor that carries envelopes between members, over mutual TLS.
//
// link.cpp moves mail, link_dial.cpp makes connections, link_hello.cpp decides which of them open,
// and link_join.cpp serves those who are not members yet. link_login.cpp and link_clients.cpp serve
// those who use the fleet without joining it.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/frame.hpp"
#include "base/socket_actor.hpp"
#include "net/complaints.hpp"
#include "net/dialler.hpp"
#include "net/identity.hpp"
#include "net/protocol.hpp"
#include "net/tls.hpp"
#include "schema/api.hpp"
#include "schema/clients.hpp"
#include "schema/net.hpp"
#include "schema/shell.hpp"

namespace mesh {

struct LinkSettings {
  ProtocolRange versions;

  /// The timeouts below are counted in sweeps, so a pause of this process blames no peer.
  Duration sweep = 500ms;
  /// From the TCP connection to the hello: two round trips, and room for a busy host.
  Duration handshake_timeout = 5s;
  /// Longer than the desk waits for a leader.
  Duration admission_timeout = 15s;
  /// Bytes that arrive are answered within a sweep or two, so this long a silence is a fault.
  Duration silence_timeout = 4s;
  /// How long a connected process has to answer when another claims its identity.
  Duration duplicate_timeout = 1500ms;
  /// Allows for one lost SYN.
  Duration dial_timeout = 3s;
  /// A member that is removed runs on for this long, to answer the client that removed it.
  Duration farewell = 250ms;

  /// The first failure is tried again at once; then the pause doubles from this.
  Duration first_backoff = 10ms;
  /// The longest pause while mail waits, and while none does.
  Duration busy_backoff = 1s;
  Duration idle_backoff = 10s;
  /// A connection that ends sooner counts as a failure, so that two members cannot spin.
  Duration steady_after = 1s;

  /// Round trips change slowly, and each ping wakes two members.
  Duration ping_every = 5s;
  /// For one question of the monitor, so that a leader of many pays no more than one of few.
  std::size_t max_pings = 16;

  /// Small frames share one TLS write up to this size, and a large one is cut into such writes.
  std::size_t batch_bytes = std::size_t{256} << 10U;
  /// Mail that waits for a connection; more is dropped. The largest frame must fit.
  std::size_t max_waiting_bytes = 2 * max_frame_bytes;
  /// A peer that falls further behind than this is disconnected.
  std::size_t max_unsent_bytes = 4 * max_frame_bytes;
  /// The frame limit until a connection is open.
  std::size_t max_greeting_bytes = 4096;
  /// Accepted connections that are not open yet; the oldest makes room for a new one.
  std::size_t max_half_open = 256;
  /// Each dial under way is a thread.
  std::size_t max_dials = 256;
  /// This member's address and those of a few others, so a token outlives its maker.
  std::size_t max_token_addresses = 3;

  /// Connections of clients with a certificate. Each `mesh` command that runs has one.
  std::size_t max_clients = 512;
  std::size_t max_clients_per_user = 128;
  /// Nothing more is read from a client that has this many requests unanswered, or this much
  /// unread.
  std::size_t max_client_requests = 16;
  std::size_t max_client_unsent_bytes = std::size_t{4} << 20U;
  /// A client whose host takes no bytes for this long has gone.
  Duration client_timeout = 1min;
  /// Tokens for clients that wait for the desk; the oldest makes room for a new one.
  std::size_t max_invitations = 256;

  /// Warnings about members in one period, and apart from them about peers with no certificate.
  std::size_t max_warnings = 20;
  Duration warning_period = 1min;
};

/// What a process's links have in common: it outlives one that fails and is started again.
struct LinkHome {
  msg::Identity identity;
  /// As advertised.
  std::string address;
  Descriptor listener;
  std::uint64_t process = random_number();
  /// The latest from the roster.
  msg::LinkPeers peers;
  /// Called before a joiner gets its certificate, which a failure withholds.
  std::function<Result<>()> before_admitting;
  /// Called when the fleet knows another process as this member, so that this one must end.
  /// `is_copy` is true if no member had accepted this process, and the other is beyond doubt.
  std::function<void(const std::string& why, bool is_copy)> on_displaced;
  /// Called when the fleet has removed this member. `at_start` is true if no member had accepted
  /// this process before.
  std::function<void(bool at_start)> on_removed;
  /// A connection has opened or a join was granted, so others may know of this incarnation.
  bool ever_opened = false;
  /// By a member that is not a worker.
  bool ever_accepted = false;
};

class Link final : public SocketActor {
 public:
  explicit Link(std::shared_ptr<LinkHome> home, const LinkSettings& settings = {});

  void receive(const Envelope& mail, Context& context) override;
  void on_accepted(Connection connection, Context& context) override;
  void on_data(Connection connection, ByteView bytes, Context& context) override;
  void on_sent(Connection connection, Context& context) override;
  void on_closed(Connection connection, Context& context) override;

  /// For the shell, in link_report.cpp.
  msg::ShellLinks report() const;

 private:
  enum Timer : std::uint64_t { flush_timer, sweep_timer, redial_timer, farewell_timer };

  enum class Phase {
    securing,
    /// Waits for a hello, or for a joiner's request.
    greeting,
    /// Its hello claims an identity that is connected already, and that one has been pinged.
    contested,
    /// A joiner that waits for the desk.
    admitting,
    open,
    /// A client that waits for the porter's word, and one that has it.
    vouching,
    serving
  };

  struct LaneId {
    MemberId member = MemberId::none;
    bool bulk = false;
  };

  /// One TCP connection.
  struct Channel {
    Channel(Connection connection, const TlsContext& context, TlsSession::Side side,
            std::size_t limit_bytes)
        : id(connection),
          dialled(side == TlsSession::Side::dialler),
          tls(context, side),
          frames(limit_bytes) {}

    bool is_client() const { return phase == Phase::vouching || phase == Phase::serving; }

    Connection id;
    bool dialled;
    TlsSession tls;
    FrameReader frames;
    Phase phase = Phase::securing;
    /// Known from the start if dialled, and from the hello if not.
    LaneId lane;
    /// What its certificate says, and whether this fleet signed that.
    CertificateSubject subject;
    std::string key;
    bool certified = false;
    /// The peer has taken this side's hello. An acceptor opens before it knows that.
    bool accepted = false;
    /// This side's hello said that no connection had opened.
    bool said_first = false;
    /// It is at the limit of unsent bytes. Nothing more is written, and it is about to be dropped.
    bool stalled = false;
    /// A joiner whose token admits only workers.
    bool joins_as_worker = false;
    msg::LinkHello hello;
    /// The ping or the desk's answer that it waits for. For a client, its session at the porter.
    std::uint64_t ticket = 0;
    /// In this phase; once open, since sending something after which nothing was heard.
    Duration waited{};
    bool expects_bytes = false;
    bool owes_bytes = false;
    Instant opened_at;
    /// The last ping that was sent to time it; 0 once that is answered.
    std::uint64_t ping = 0;
    std::optional<Instant> pinged_at;
    std::optional<Duration> round_trip;
    /// A client's unanswered requests, and whether it is not being read.
    std::set<std::uint64_t> requests;
    bool paused = false;
  };

  struct ClientRequest {
    Connection connection = Connection::none;
    std::uint64_t tag = 0;
  };

  struct Invitation {
    Asker asker;
    msg::InviteQuery query;
  };

  /// The ordered stream of mail to and from one peer, over one connection after another.
  struct Lane {
    /// Whole frames that have not been encrypted yet.
    Bytes outbox;
    Connection open = Connection::none;
    /// This side's own try: first a dial's ticket, then a connection that is not open yet.
    std::uint64_t dial = 0;
    Connection attempt = Connection::none;
    std::string dialled_address;
    /// Of the peer's hello that opened the latest connection.
    std::uint64_t hello_serial = 0;
    unsigned failures = 0;
    unsigned brief_connections = 0;
    Instant failed_at;
  };

  struct Route {
    std::string address;
    /// What the roster last said, which a hello may have overtaken.
    std::string listed_address;
    std::string listed_key;
    /// The user for whom a worker speaks.
    std::string invited_by;
    std::uint64_t listed_incarnation = 0;
    std::uint64_t incarnation = 0;
    std::uint64_t process = 0;
    /// Whether the control connection is kept up even with no mail.
    bool wanted = false;
    bool removed = false;
    Lane control;
    Lane bulk;
  };

  // link.cpp
  void on(const msg::Start& start, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void carry(const Envelope& mail, Context& context);
  void carry_large(const Envelope& mail, Channel& channel, Context& context);
  void flush(LaneId id, Context& context);
  void transmit(Channel& channel, ByteView frames);
  void write_output(Channel& channel);
  bool drop_if_stalled(Channel& channel, Context& context);
  void say(Channel& channel, Payload payload);
  void read_frames(Connection connection, Context& context);
  void on_link_frame(Channel& channel, const Payload& payload, Context& context);
  void sweep(Context& context);
  void sweep(Channel& channel, Context& context);
  Channel& add_channel(Connection connection, TlsSession::Side side, Context& context);
  Channel* find(Connection connection);
  Lane& lane_of(LaneId id);
  std::uint64_t next_serial(const Context& context);
  void warn(const Channel& channel, const std::string& text, const Context& context);

  // link_dial.cpp
  void on(msg::LinkPeers peers, Context& context);
  void cut_off(MemberId member, Context& context);
  void dial_if_due(LaneId id, Context& context);
  void on_dialled(Dialler::Finished finished, Context& context);
  void dial_failed(LaneId id, bool refused, Context& context);
  void discard(Connection connection);
  void drop(Connection connection, std::string_view why, Context& context);

  // link_hello.cpp
  void on_secured(Channel& channel, Context& context);
  void on_hello(Channel& channel, Context& context);
  void on_refusal(Channel& channel, const msg::LinkRefusal& refusal, Context& context);
  void on_pong(MemberId member, std::uint64_t serial, Context& context);
  void review_contested(Context& context);
  std::optional<std::string> fault_in_certificate(const Channel& channel) const;
  bool is_removed(const Channel& channel) const;
  bool settle_process(Channel& channel, Context& context);
  void open(Channel& channel, Context& context);
  void note_accepted(Channel& channel);
  void greet(Channel& channel, Context& context);
  void refuse(Channel& channel, msg::LinkObjection objection, const std::string& why,
              Context& context);
  std::string own_title() const;
  std::string title_of(const Channel& channel) const;

  // link_round_trips.cpp
  void on(const msg::RoundTripsQuery& query, Context& context);
  static void time_pong(Channel& channel, std::uint64_t serial, Instant now);

  // link_join.cpp
  void on(const msg::InviteQuery& query, Context& context);
  void on(msg::Answer answer, Context& context);
  void on_join(Channel& channel, const msg::JoinRequest& request, Context& context);
  Result<msg::JoinClaims> check_join(const Channel& channel, const msg::JoinRequest& request,
                                     std::uint64_t wall_ms) const;
  void refuse_join(Channel& channel, Error error, const Context& context);
  msg::Invitation make_invitation(const msg::InviteQuery& query, std::uint64_t revocations,
                                  const Context& context);
  static void ask_desk(const Payload& request, std::uint64_t ticket, Context& context);

  // link_login.cpp
  void invite_client(const msg::InviteQuery& query, Context& context);
  void finish_invitation(const Invitation& invitation, const Payload& answer, Context& context);
  void on_login(Channel& channel, const msg::ClientLogin& login, Context& context);
  Result<msg::JoinClaims> check_login(const Channel& channel, const msg::ClientLogin& login,
                                      std::uint64_t wall_ms) const;
  void certify_client(Channel& channel, const msg::ClientRecord& record);

  // link_clients.cpp
  Result<> check_greeting(ProtocolRange versions) const;
  Result<> check_client(const Channel& channel, const msg::ClientHello& hello) const;
  void on_client_hello(Channel& channel, const msg::ClientHello& hello, Context& context);
  void on_client_frame(Channel& channel, const Envelope& frame, Context& context);
  bool holds_back(Channel& channel);
  void on_porter_mail(const Envelope& mail, Context& context);
  void on_porter_exit(Context& context);
  void dismiss(Channel& channel, Error error, Context& context);
  void forget_client(const Channel& channel, Context& context);

  std::shared_ptr<LinkHome> home_;
  LinkSettings settings_;
  Credentials credentials_;
  /// Made for the first connection, which a fleet of one never has.
  std::optional<TlsContext> tls_;
  std::optional<Dialler> dialler_;
  Connection bell_ = Connection::none;

  std::map<Connection, Channel> channels_;
  std::set<Connection> half_open_;
  std::map<MemberId, Route> routes_;
  std::map<std::uint64_t, LaneId> dials_;
  MemberId highest_listed_ = MemberId::none;

  /// By ticket.
  std::map<std::uint64_t, Connection> sessions_;
  std::map<std::uint64_t, ClientRequest> client_requests_;
  std::map<std::uint64_t, Invitation> invitations_;
  bool watching_porter_ = false;

  std::vector<LaneId> unflushed_;
  Payload flush_tick_ = msg::Tick{.serial = flush_timer};
  bool sweeping_ = false;
  std::optional<Instant> redial_at_;
  std::uint64_t serial_ = 0;
  Complaints of_members_{settings_.max_warnings, settings_.warning_period};
  Complaints of_strangers_{settings_.max_warnings, settings_.warning_period};
};

}  // namespace mesh
