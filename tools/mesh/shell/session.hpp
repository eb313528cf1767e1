// The member that a shell is connected to, and the commands that it takes.
#pragma once

#include <string>
#include <string_view>

#include "commands/command.hpp"
#include "schema/shell.hpp"

namespace mesh::cli {

class Session {
 public:
  explicit Session(const Invocation& call)
      : console_(call.console), client_(call.client), json_(call.wants_json()) {}

  /// Asks the connected member.
  template <Message Answer>
  Result<Answer> ask(const Payload& request, std::optional<Duration> patience = {}) {
    return client_.ask<Answer>(request, {.member = member_, .patience = patience});
  }

  /// To the local member if the name is empty. After an error the connection is as it was.
  Result<> connect(const std::string& name);
  /// None for a local member that could not say who it is.
  MemberId member() const { return member_; }

  /// Reads the members again, as the local one knows them.
  Result<> learn_members(std::optional<Duration> patience = {});
  Words member_names() const;
  /// Its number, for one that is not known; empty for none.
  std::string name_of(MemberId id) const;

  void end() { ended_ = true; }
  bool ended() const { return ended_; }

  Console& console() const { return console_; }
  Client& client() const { return client_; }
  /// Whether --json was given for all commands.
  bool json() const { return json_; }

 private:
  Console& console_;
  Client& client_;
  bool json_;
  MemberId member_ = MemberId::none;
  msg::ShellMembers known_;
  bool ended_ = false;
};

/// One command, as it was typed.
struct ShellCall {
  Session& session;
  Arguments arguments;

  bool wants_json() const { return session.json() || arguments.has("json"); }
};

/// Does nothing for an empty line or a comment.
Result<Exit> perform_line(Session& session, std::string_view line);
/// The words that may follow those.
Words completions(Session& session, const Words& before);

// views.cpp
Result<Exit> show_tree(const ShellCall& call);
Result<Exit> show_actors(const ShellCall& call);
Result<Exit> show_state(const ShellCall& call);
Result<Exit> show_links(const ShellCall& call);
Result<Exit> show_raft(const ShellCall& call);
Result<Exit> show_leases(const ShellCall& call);

// tail.cpp
Result<Exit> tail_actor(const ShellCall& call);

}  // namespace mesh::cli
