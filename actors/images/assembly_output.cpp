// The second half of a pass: the file, the note of it, and the checkpoint, in that order, since
// people wait only for the first two.
#include <algorithm>

#include "images/assembly.hpp"
#include "images/settings.hpp"
#include "schema/api.hpp"

namespace mesh {
namespace {

Instant rested(Instant began, Instant now, Duration least, Duration most) {
  return now + std::clamp<Duration>((now - began) * image_settings.rest_factor, least, most);
}

/// A note of this version leaves the picture due.
std::uint64_t before(std::uint64_t version) {
  return version - std::min<std::uint64_t>(version, 1);
}

}  // namespace

void Assembly::paint(Turn& turn) {
  const Instant now = turn.context.now();
  const bool outdated = canvas_->painted != pass_.tone || !canvas_->paint_trouble.empty();
  const bool awaited = (pass_.over && pass_.complete && noted_.final_version != pass_.version) ||
                       (noted_.tone && noted_.tone != pass_.tone && pass_.complete);
  if (!write_ || !has_picture(canvas_->facts) || !outdated ||
      (!awaited && now < canvas_->next_paint)) {
    note(turn);
    return;
  }
  pass_.work_began = now;
  request(Step::painting, Role::easel,
          msg::PaintCanvas{.job = job_,
                           .path = pass_.path,
                           .exposure = pass_.tone.exposure,
                           .curve = pass_.tone.curve,
                           .user = pass_.user},
          turn);
}

void Assembly::on_painted(std::string trouble, Turn& turn) {
  canvas_->painted = pass_.tone;
  canvas_->paint_trouble = std::move(trouble);
  canvas_->next_paint = rested(pass_.work_began, turn.context.now(),
                               image_settings.least_paint_rest, image_settings.most_paint_rest);
  note(turn);
}

std::string Assembly::trouble() const {
  if (!canvas_->paint_trouble.empty()) return canvas_->paint_trouble;
  return trouble_with(canvas_->facts, pass_.over);
}

/// The pictures in between are not worth a command each.
bool Assembly::needs_note() const {
  if (!write_) return false;
  if (pass_.over) return noted_.final_version != pass_.version;
  return noted_.trouble != trouble() || (has_picture(canvas_->facts) && noted_.tone != pass_.tone);
}

void Assembly::note(Turn& turn) {
  const bool shown = !has_picture(canvas_->facts) || canvas_->painted == pass_.tone;
  if (!pass_.complete || !shown || !needs_note()) {
    fold(turn);
    return;
  }
  // A job can end with no new version, and only then is a blank canvas a trouble.
  const bool counts = pass_.over || has_picture(canvas_->facts);
  const msg::NotePicture picture{
      .job = job_, .version = counts ? pass_.version : before(pass_.version), .trouble = trouble()};
  ask_book(Step::noting, picture, turn);
}

void Assembly::on_noted(Turn& turn) {
  noted_ = {.trouble = trouble()};
  if (has_picture(canvas_->facts)) noted_.tone = pass_.tone;
  if (pass_.over) noted_.final_version = pass_.version;
  fold(turn);
}

bool Assembly::is_heavy(Instant now) const {
  const std::uint64_t most =
      std::max(image_settings.fold_bytes, image_settings.fold_sums * cell_bytes(canvas_->facts));
  return canvas_->unfolded_bytes >= most && now >= canvas_->no_fold_before;
}

bool Assembly::must_yield(const Turn& turn) const {
  return turn.crowded && turn.context.now() - canvas_->opened >= image_settings.turn;
}

void Assembly::fold(Turn& turn) {
  const Instant now = turn.context.now();
  const bool due = pass_.over || now >= canvas_->next_fold || is_heavy(now) || must_yield(turn);
  if (canvas_->unfolded > 0 && due && now >= canvas_->no_fold_before) {
    pass_.work_began = now;
    request(Step::saving, Role::easel, msg::SaveCanvas{.job = job_}, turn);
    return;
  }
  if (now >= canvas_->next_fold) {
    canvas_->failed = {};
    canvas_->next_fold = now + image_settings.least_fold_rest;
  }
  end_pass(turn);
}

void Assembly::on_secured(const msg::BlobSecured& secured, Turn& turn) {
  const msg::ImageSum sum{.serial = canvas_->serial + 1,
                          .hash = secured.hash,
                          .holders = secured.holders,
                          .folded = canvas_->dealt.ranges()};
  ask_book(Step::folding, msg::FoldImage{.job = job_, .sum = {sum}}, turn);
}

void Assembly::on_folded(Turn& turn) {
  ++canvas_->serial;
  canvas_->unfolded = canvas_->unfolded_bytes = 0;
  canvas_->failed = {};
  canvas_->next_fold = rested(pass_.work_began, turn.context.now(), image_settings.least_fold_rest,
                              image_settings.most_fold_rest);
  end_pass(turn);
}

void Assembly::end_pass(Turn& turn) {
  const Instant now = turn.context.now();
  if (pass_.setback.empty()) {
    stuck_since_.reset();
  } else if (!stuck_since_) {
    stuck_since_ = now;
  } else if (write_ && now - *stuck_since_ >= image_settings.setback_patience) {
    // It is said again after as long, so nobody waits for the answer.
    const Payload told =
        msg::NotePicture{.job = job_, .version = before(pass_.version), .trouble = pass_.setback};
    turn.context.send(local(Role::desk), msg::Ask{.kind = told.kind(), .body = told.copy()});
    noted_ = {.tone = noted_.tone, .trouble = pass_.setback};
    stuck_since_ = now;
  }
  if (canvas_) {
    const bool settled = canvas_->unfolded == 0;
    const bool finished = pass_.over && pass_.complete && settled && !needs_note();
    // What could not be folded is dropped too: its payloads are still in the book.
    if (finished || must_yield(turn)) close(turn.context);
  }
  if (pass_.cut && !due_since_) due_since_ = now;
  step_ = Step::idle;
  pass_ = {};
}

}  // namespace mesh
