// The source's end of a move.
#include <algorithm>

#include "services/settings.hpp"
#include "services/view_transfer.hpp"

namespace mesh {

void ViewSender::receive(const Envelope& mail, Context& context) {
  if (mail.from == target_transfer(move_.id).on(move_.target)) {
    dispatch<msg::ViewPull, msg::ViewAsk>(mail.payload, [&](const auto& one) { on(one, context); });
  } else if (mail.from.member != context.self().member) {
    return;
  } else if (mail.payload.is<msg::Tick>()) {
    serve_pull(context);
  } else if (auto start = mail.payload.as<msg::ViewTransferStart>()) {
    move_ = std::move(start->move.at(0));
  } else if (const auto part = parts_.find(ServiceId{mail.tag}); part != parts_.end()) {
    part->second.answer = mail.payload;
    context.send_bulk(part->second.asker.address, mail.payload, part->second.asker.tag);
  }
}

const msg::MovePart* ViewSender::named(ServiceId service) const {
  const auto found = std::find_if(move_.parts.begin(), move_.parts.end(),
                                  [&](const auto& part) { return part.service == service; });
  return found == move_.parts.end() ? nullptr : &*found;
}

void ViewSender::on(const msg::ViewAsk& ask, Context& context) {
  const msg::MovePart* committed = named(ask.service);
  if (committed == nullptr || committed->instance.at(0).id != ask.instance) {
    context.reply(failure("the move does not name that service and content"));
    return;
  }
  Part& part = parts_[ask.service];
  if (ask.round == part.round && part.answer) {
    context.send_bulk(context.sender(), *part.answer, context.tag());
  } else if (ask.round == part.round + 1 && !part.final && (part.round == 0 || part.answer)) {
    part = {.round = ask.round, .final = ask.final, .asker = context.asker()};
    context.send(local(Role::service, raw(committed->from)),
                 msg::ServiceRound{.move = move_.id, .first = ask.round == 1, .final = ask.final},
                 raw(ask.service));
  }
}

void ViewSender::on(const msg::ViewPull& pull, Context& context) {
  // More than a window are repeats.
  if (pulls_.size() >= 2 * service_settings.chunk_window) return;
  if (pulls_.empty()) context.after({}, msg::Tick{});
  pulls_.push_back({pull, context.asker()});
}

void ViewSender::serve_pull(Context& context) {
  if (pulls_.empty()) return;
  const auto [pull, asker] = pulls_.front();
  pulls_.pop_front();
  if (!pulls_.empty()) context.after({}, msg::Tick{});
  const auto part = parts_.find(pull.service);
  if (part == parts_.end() || part->second.round != pull.round || !part->second.answer) return;
  context.forward(asker, local(Role::runner, raw(named(pull.service)->from)),
                  msg::RunnerRead{.index = pull.index});
}

}  // namespace mesh
