// Starts a plugin's process, carries its mail, and buries it.
#include "plugins/plugin_host.hpp"

#include <algorithm>

#include "exec/processes.hpp"
#include "schema/plugins.hpp"
#include "schema/worker_process.hpp"

namespace mesh {
namespace {

constexpr const char* stray_bytes =
    "wrote to its worker's socket; look for a stray descriptor in it";

}  // namespace

void PluginHost::receive(const Envelope& mail, Context& context) {
  const Payload& payload = mail.payload;
  if (payload.is<msg::Tick>()) {
    looking_ = false;
  } else if (payload.is<msg::PluginStart>() && parent_.role == Role::none) {
    start(mail);
  } else if (payload.is<msg::PluginEnd>()) {
    kill_process("was ended");
  } else if (payload.is<msg::PluginMembers>()) {
    tell(payload);
  } else if (payload.is<msg::PluginQuestion>()) {
    awaited_ = kind_of<msg::PluginAnswer>;
    tell(payload);
  }
  advance(context);
}

void PluginHost::start(const Envelope& mail) {
  parent_ = mail.from;
  // It starts as the member, to read its blob, and gives up root's rights itself. With no job it
  // is not given the member's environment.
  settings_.users = {};
  WorkerProcess::Launch launched = WorkerProcess::launch(settings_, {});
  if (const auto* refused = std::get_if<msg::WorkerRefused>(&launched)) {
    kill_process("has no process: " + refused->why);
    return;
  }
  process_ = std::move(std::get<0>(launched));
  connection_ = sockets().adopt(process_->take_socket());
  awaited_ = kind_of<msg::PluginReady>;
  tell(msg::ProcessSetup{.print_limit_bytes = settings_.print_limit_bytes});
  tell(mail.payload);
}

void PluginHost::tell(const Payload& payload) {
  if (!process_ || burial_wait_) return;
  Bytes frame;
  append_frame(frame, {.payload = payload});
  sockets().write(connection_, frame);
}

void PluginHost::on_data(Connection /*connection*/, ByteView bytes, Context& context) {
  frames_.feed(bytes);
  while (!burial_wait_) {
    const auto frame = frames_.next();
    if (!frame) kill_process(stray_bytes);
    if (!frame || !*frame) break;
    hear((*frame)->payload, context);
  }
  advance(context);
}

void PluginHost::hear(const Payload& payload, Context& context) {
  if (const auto refused = payload.as<msg::WorkerRefused>()) {
    kill_process("cannot be loaded: " + refused->why);
  } else if (awaited_ != 0 && payload.kind() == std::exchange(awaited_, 0)) {
    context.send(parent_, payload);
  } else {
    kill_process(stray_bytes);
  }
}

void PluginHost::on_closed(Connection /*connection*/, Context& context) {
  kill_process({});
  advance(context);
}

void PluginHost::kill_process(std::string why) {
  if (burial_wait_) return;
  failure_ = std::move(why);
  burial_wait_ = settings_.burial_period;
  sockets().abort(connection_);
}

/// Runs after every event, and exits once the processes have gone.
void PluginHost::advance(Context& context) {
  if (!burial_wait_ || looking_) return;
  if (process_ && !process_->bury()) {
    looking_ = true;
    context.after(*burial_wait_, msg::Tick{});
    burial_wait_ = std::min(*burial_wait_ * 2, settings_.harvest_period);
    return;
  }
  context.exit(failure_.empty() ? describe_death() : failure_);
}

std::string PluginHost::describe_death() const {
  const std::uint32_t recorded = process_->memory().program_status;
  const int status = recorded == 0 ? process_->status() : static_cast<int>(recorded - 1);
  const std::string line = last_line(process_->last_words());
  return fmt::format("ended: {}{}{}", describe_ending(status),
                     line.empty() ? "" : "; it last printed: ", line);
}

}  // namespace mesh
