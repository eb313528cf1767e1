// Answers the advisor as its setup says.
#include "world/plugin.hpp"

#include <mesh/plugin.h>

#include "policy/rules.hpp"
#include "schema/plugins.hpp"

namespace mesh::sim {
namespace {

class Plugin final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override {
    if (const auto start = mail.payload.as<msg::PluginStart>()) {
      setup_ = start->setup;
      context.reply(msg::PluginReady{});
    } else if (auto members = mail.payload.as<msg::PluginMembers>()) {
      members_ = std::move(*members);
    } else if (mail.payload.is<msg::PluginEnd>() || setup_ == "crash") {
      context.exit("ended: killed");
    } else if (setup_ != "hang") {
      context.reply(answer());
    }
  }

 private:
  msg::PluginAnswer answer() const {
    msg::PluginAnswer all;
    for (const msg::MemberView& member : members_.members) {
      const bool rejected = names({setup_}, member.record.front().name);
      all.verdicts.push_back({.answer = rejected ? MESH_REJECT : MESH_ACCEPT});
    }
    return all;
  }

  std::string setup_;
  msg::PluginMembers members_;
};

}  // namespace

std::unique_ptr<Actor> make_plugin() {
  return std::make_unique<Plugin>();
}

}  // namespace mesh::sim
