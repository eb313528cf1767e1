// Blanks the bytes in a terminal's messages.
#include "trace/keystrokes.hpp"

#include "schema/api.hpp"
#include "schema/terminal.hpp"

namespace mesh {
namespace {

template <Message T>
Payload blanked(const Payload& payload) {
  auto message = payload.as<T>();
  if (!message) return payload;
  message->bytes.assign(message->bytes.size(), 0);
  return *message;
}

template <Message Wrapper, Message T>
Payload blanked_inside(const Payload& payload) {
  auto wrapper = payload.as<Wrapper>();
  if (!wrapper || wrapper->kind != kind_of<T>) return payload;
  wrapper->body = blanked<T>(Payload{wrapper->kind, std::move(wrapper->body)}).copy();
  return *wrapper;
}

}  // namespace

Payload without_keystrokes(const Payload& payload) {
  if (payload.is<msg::TerminalRequest>()) return blanked<msg::TerminalRequest>(payload);
  if (payload.is<msg::TerminalReply>()) return blanked<msg::TerminalReply>(payload);
  if (payload.is<msg::Ask>()) return blanked_inside<msg::Ask, msg::TerminalRequest>(payload);
  if (payload.is<msg::Answer>()) return blanked_inside<msg::Answer, msg::TerminalReply>(payload);
  return payload;
}

}  // namespace mesh
