// `login` and `logout` on a laptop, and `clients` and `revoke` for those who look after the fleet.
#include "commands/clients.hpp"

#include <unistd.h>

#include <charconv>

#include "client/tunnel.hpp"
#include "net/client_folder.hpp"
#include "net/client_name.hpp"
#include "show/local_time.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

/// More than any token takes.
constexpr std::size_t max_token_bytes = 4000;

/// One line, so that a token that is pasted into a terminal needs no Ctrl-D.
std::string token_of(const Invocation& call) {
  const Words& operands = call.arguments.operands;
  if (!operands.empty() && operands.front() != "-") {
    return operands.front().substr(0, max_token_bytes);
  }
  if (::isatty(STDIN_FILENO) == 1) call.console.note("paste the token, and press Enter");
  std::string line;
  char letter = 0;
  while (line.size() < max_token_bytes && ::read(STDIN_FILENO, &letter, 1) == 1 && letter != '\n') {
    line += letter;
  }
  return line;
}

Record login_record(const msg::ClientIdentity& client, const Place& place) {
  return {{"id", client.id},
          {"user", client.user},
          {"fleet", client.fleet},
          {"dir", place.folder.root}};
}

Result<Exit> login(const Invocation& call) {
  const Place& place = call.client.place();
  if (place.remote) {
    return bad_input("{} is logged in already; run `{}` first, or name another folder with --dir",
                     place.folder.root, call.command_line("logout"));
  }
  if (place.service || !is_new(place.folder) || is_held(place.folder)) {
    return bad_input("{} holds a member; log in with another folder, named by --dir or MESH_DIR",
                     place.folder.root);
  }
  const std::string token = token_of(call);
  if (const auto made = make_folders(place.folder.root); !made) return made.error();
  if (const auto done = Tunnel::log_in(place, token); !done) return done.error();
  const auto client = ClientFolder{place.folder}.load();
  if (!client) return client.error();
  call.confirm(fmt::format("logged in to fleet {} as {}, with certificate {}", client->fleet,
                           client->user, client->id),
               login_record(*client, place));
  return Exit::success;
}

Result<Exit> logout(const Invocation& call) {
  const Place& place = call.client.place();
  if (!place.remote) {
    return bad_input("{} is not logged in; name the folder that is with --dir", place.folder.root);
  }
  const ClientFolder home{place.folder};
  const auto client = home.load();
  if (const auto removed = home.remove(); !removed) return removed.error();
  if (!client) {
    call.confirm("logged out", {{"dir", place.folder.root}});
    return Exit::success;
  }
  call.confirm(fmt::format("logged out; the fleet lists certificate {0} until `mesh revoke {0}`",
                           client->id),
               login_record(*client, place));
  return Exit::success;
}

Records records_of(const msg::ClientRecords& list) {
  Records records;
  for (const msg::ClientRecord& one : list.clients) {
    records.push_back({{"id", one.id},
                       {"user", one.user},
                       {"hostname", one.hostname},
                       {"invited_by", one.invited_by},
                       {"issued", local_time(one.issued_ms)},
                       {"issued_ms", one.issued_ms},
                       {"revoked", one.revoked, one.revoked ? local_time(one.revoked_ms) : "no"},
                       {"revoked_ms", one.revoked ? Value{one.revoked_ms} : Value{}}});
  }
  return records;
}

/// Empty without --user.
Result<std::string> chosen_user(const Arguments& arguments) {
  const std::string user = arguments.text("user");
  const Result<> sound = arguments.has("user") ? check_client_name(user) : Result<>{};
  if (!sound) return in_option("user", sound.error());
  return user;
}

Result<Exit> clients(const Invocation& call) {
  const auto user = chosen_user(call.arguments);
  if (!user) return user.error();
  const auto list = call.client.ask<msg::ClientRecords>(msg::ClientsQuery{.user = *user});
  if (!list) return list.error();
  call.show(records_of(*list), {"id", "user", "hostname", "invited_by", "issued", "revoked"});
  return Exit::success;
}

Result<msg::RevokeClients> read_revocation(const Arguments& arguments) {
  if (arguments.operands.empty() != arguments.has("user")) {
    return bad_input("give either a certificate's id or --user USER; see `mesh clients`");
  }
  const auto user = chosen_user(arguments);
  if (!user) return user.error();
  msg::RevokeClients revocation{.user = *user};
  if (!user->empty()) return revocation;
  const std::string_view word = arguments.operands.front();
  const auto parsed = std::from_chars(word.begin(), word.end(), revocation.id);
  if (parsed.ec == std::errc{} && parsed.ptr == word.end() && revocation.id != 0) return revocation;
  return bad_input("'{}' is not a certificate's id; see `mesh clients`, or use --user USER",
                   shortened(word, 60));
}

Result<Exit> revoke(const Invocation& call) {
  const auto revocation = read_revocation(call.arguments);
  if (!revocation) return revocation.error();
  const auto list = call.client.ask<msg::ClientRecords>(*revocation);
  if (!list) return list.error();
  if (revocation->id != 0 && list->clients.empty()) {
    call.console.note(fmt::format("certificate {} was revoked already", revocation->id));
  } else {
    const std::string& user = list->clients.empty() ? revocation->user : list->clients.front().user;
    call.console.note(fmt::format(
        "revoked {0} of {1}, and every token made for {1} so far; work that was submitted goes on",
        counted(list->clients.size(), "certificate"), user));
  }
  if (call.wants_json()) call.show(records_of(*list), {});
  return Exit::success;
}

}  // namespace

std::vector<Command> client_commands() {
  return {
      {{.name = "login",
        .summary = "Use a fleet from this host without being a member",
        .operands = Operands::one,
        .operand_name = "[TOKEN]",
        .options = {json_option},
        .examples = {"mesh login mesh1_...", "ssh head mesh invite --client ada | mesh login"}},
       login},
      {{.name = "logout",
        .summary = "Delete the key and the certificate that `mesh login` got",
        .options = {json_option},
        .examples = {"mesh logout"}},
       logout},
      {{.name = "clients",
        .summary = "List the certificates that `mesh login` has got",
        .options = {{"user", "USER", "Only this user's"}, json_option},
        .examples = {"mesh clients"}},
       clients},
      {{.name = "revoke",
        .summary = "End a client's certificate for good",
        .operands = Operands::one,
        .operand_name = "[ID]",
        .options = {{"user", "USER", "All of this user's"}, json_option},
        .examples = {"mesh revoke 3", "mesh revoke --user ada"}},
       revoke},
  };
}

}  // namespace mesh::cli
