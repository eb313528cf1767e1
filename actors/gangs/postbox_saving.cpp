// A program's checkpoints: starting from one, taking the next, and seals.
#include "gangs/postbox.hpp"
#include "gangs/replay_settings.hpp"
#include "schema/blobs.hpp"

namespace mesh {

void Postbox::hear(const msg::RankTraffic& piece, const RankParts& parts) {
  if (life_->stage != ProcessStage::restoring || life_->lapse) return;
  const bool sound = life_->unpacker.add(piece.bytes, parts.seat.spec.ranks, life_->bounds);
  if (sound && !piece.last) return;
  if (!sound || !restore(parts)) {
    life_->lapse = {msg::LapseCause::checkpoint, "the messages in its checkpoint are damaged"};
  }
  life_->unpacker = {};
}

bool Postbox::restore(const RankParts& parts) {
  auto traffic = std::move(life_->unpacker).finish();
  if (!traffic) return false;
  const msg::SavedTraffic& head = traffic->head;
  const auto output = decode<msg::OutletState>(head.output);
  if (!output) return false;
  parts.outlet.restore(*output, parts.seat, parts.context);
  for (std::size_t index = 0; index < head.sent.size(); ++index) {
    life_->sent.restore(head.sent[index], std::move(traffic->sent[index]));
  }
  for (const msg::SavedLane& lane : head.taken) life_->inbox.restore(lane);
  start_running(head.receives, parts);
  return true;
}

void Postbox::start_running(std::uint64_t receives, const RankParts& parts) {
  life_->stage = ProcessStage::running;
  life_->record.restore(receives);
  life_->saving.receives = receives;
  on_orders(parts);
}

bool Postbox::wants_save(const RankSeat& seat) const {
  const Saving& saving = life_->saving;
  if (!replays(seat.spec) || saving.asked || saving.at_rest || saving.stays) return false;
  if (saving.leaving) return true;
  if (saving.paused) return false;
  // A save that is on its way answers a call.
  if (saving.stage == SaveStage::none && seat.orders.checkpoint_call > saving.answered_call) {
    return true;
  }
  return life_->inbox.is_pressed() ||
         life_->record.count() - saving.receives >= replay_settings.save_after_receives;
}

void Postbox::advance_saving(const RankParts& parts) {
  Saving& saving = life_->saving;
  // Once it is safe nothing is held, so the outlet has all that was printed.
  if (saving.at_rest && saving.stage == SaveStage::none && is_safe()) begin_traffic(parts);
  if (!wants_save(parts.seat)) return;
  saving.asked = true;
  parts.context.send(parts.seat.worker(), msg::RankSaveWanted{});
}

void Postbox::hear(const msg::RankAtRest& /*at_rest*/, const RankParts& /*parts*/) {
  if (std::exchange(life_->saving.asked, false)) life_->saving.at_rest = true;
}

void Postbox::begin_traffic(const RankParts& parts) {
  Saving& saving = life_->saving;
  saving.at_rest = false;
  saving.stage = SaveStage::writing;
  saving.receives = life_->record.count();
  saving.stays = saving.leaving;
  const msg::SavedTraffic head{.sent = life_->sent.save(),
                               .taken = life_->inbox.save(parts.seat, parts.context),
                               .receives = saving.receives,
                               .output = encode(parts.outlet.save()).copy()};
  life_->packer = TrafficPacker{head};
  life_->sent.hold(true);
  send_piece(parts);
}

void Postbox::send_piece(const RankParts& parts) {
  TrafficPacker& packer = life_->packer;
  if (packer.is_done()) return;
  Bytes piece = packer.next_piece(life_->sent);
  parts.context.send(parts.seat.worker(), msg::RankTraffic{.bytes = std::move(piece),
                                                           .last = packer.is_done(),
                                                           .stay = life_->saving.stays});
  if (packer.is_done()) {
    life_->sent.hold(false);
  } else {
    parts.context.after({}, msg::Tick{.serial = piece_timer});
  }
}

void Postbox::hear(const msg::RankSaved& saved, const RankParts& parts) {
  Saving& saving = life_->saving;
  if (saving.stage != SaveStage::writing || !life_->packer.is_done()) {
    // As a blob that nothing names, the file is collected.
    if (!saved.path.empty()) {
      parts.context.send(local(Role::blobs), msg::BlobAdopt{.path = saved.path});
    }
    return fail("its process has saved when it may not", parts);
  }
  if (!saved.failure.empty()) return end_save(saved.failure, parts);
  saving.stage = SaveStage::storing;
  parts.store.store(saved.path, {.serial = ++saving.serial}, parts.context);
}

void Postbox::on_stored(const Result<msg::RankCheckpoint>& stored, const RankParts& parts) {
  if (!life_ || life_->saving.stage != SaveStage::storing) return;
  if (!stored) return end_save(stored.error().message, parts);
  life_->saving.stage = SaveStage::committing;
  life_->saving.hash = stored->hash;
}

void Postbox::follow_commit(const RankParts& parts) {
  const Saving& saving = life_->saving;
  const msg::RankRecord& own = parts.seat.orders.own.front();
  if (saving.stage != SaveStage::committing || own.incarnation != parts.seat.incarnation ||
      own.marked < saving.serial) {
    return;
  }
  const bool is_taken = !own.checkpoint.empty() && own.checkpoint.front().hash == saving.hash;
  end_save(is_taken ? "" : "no second member could take a copy", parts);
}

void Postbox::end_save(std::string why, const RankParts& parts) {
  Saving& saving = life_->saving;
  const bool committed = why.empty();
  life_->packer = {};
  life_->sent.hold(false);
  life_->inbox.settle_save(committed, parts.seat, parts.context);
  if (committed) {
    life_->record.cover(saving.receives);
  } else {
    saving.receives = std::min(saving.receives, life_->record.order().first);
  }
  saving.stage = SaveStage::none;
  saving.answered_call = parts.seat.orders.checkpoint_call;
  saving.failure = std::move(why);
  saving.paused = !committed;
  saving.has_left = saving.has_left || saving.stays;
}

void Postbox::leave(Duration grace, const RankParts& parts) {
  if (!is_running() || std::exchange(life_->saving.leaving, true)) return;
  life_->saving.has_left = grace <= Duration{};
  parts.context.after(grace, msg::Tick{.serial = leave_timer});
}

/// A seal is made at the first word of it, before any message is taken that was sent after its
/// sender's own. So all ranks' seals together hold every receive on which any of them depends.
void Postbox::seal(std::uint64_t call) {
  Watching& watching = life_->watching;
  if (call <= watching.seal) return;
  watching.seal = call;
  watching.seal_wanted = false;
  watching.sealed.clear();
  life_->sent.stamp(call);
  const ReceiveRecord& record = life_->record;
  if (record.is_recalled() &&
      record.order().sources.size() <= replay_settings.max_sealed_receives) {
    watching.sealed = {record.order()};
  }
}

}  // namespace mesh
