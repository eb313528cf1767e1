// The first half of a pass: brings the canvas up to date with the book's results.
#include "images/assembly.hpp"

#include <algorithm>
#include <set>

#include "base/log.hpp"
#include "exec/numbering.hpp"
#include "images/settings.hpp"
#include "schema/api.hpp"

namespace mesh {
namespace {

/// A replica with no leader may be behind what the canvas holds, so its answer is of no use.
Payload unwrapped(const Payload& answer) {
  auto wrapped = answer.as<msg::Answer>();
  if (!wrapped) return answer;
  if (wrapped->stale) return unavailable("there is no leader");
  return {wrapped->kind, std::move(wrapped->body)};
}

Error error_in(const Payload& answer) {
  return answer.as<msg::Failure>().value_or(failure("an answer could not be read"));
}

}  // namespace

void Assembly::tell(bool write, Instant now) {
  write_ = write;
  told_ = now;
  if (!due_since_) due_since_ = now;
}

void Assembly::begin(Turn& turn) {
  due_since_.reset();
  pass_ = {.began = turn.context.now()};
  ask_book(Step::asking, msg::JobImageQuery{.job = job_}, turn);
}

void Assembly::close(Context& context) {
  if (canvas_) context.send(local(Role::easel), msg::CloseCanvas{.job = job_});
  canvas_.reset();
}

void Assembly::request(Step step, Role role, const Payload& payload, Turn& turn, std::string hash) {
  const std::uint64_t tag = turn.tags.next(turn.context);
  step_ = step;
  awaited_.emplace(tag, std::move(hash));
  // Each of them answers every request, unless it ends.
  turn.context.watch(local(role));
  turn.context.send(local(role), payload, tag);
}

void Assembly::ask_book(Step step, const Payload& question, Turn& turn) {
  request(step, Role::desk, msg::Ask{.kind = question.kind(), .body = question.copy()}, turn);
}

void Assembly::on_answer(const Payload& answer, Turn& turn) {
  const std::string hash = std::move(awaited_.extract(turn.context.tag()).mapped());
  const Payload inner = unwrapped(answer);
  if (step_ == Step::fetching) {
    on_fetched(hash, inner, turn);
  } else if (!on_expected(inner, turn)) {
    on_failure(error_in(inner), turn);
  }
}

bool Assembly::on_expected(const Payload& answer, Turn& turn) {
  switch (step_) {
    case Step::asking:
      return dispatch<msg::JobImage>(answer, [&](const auto& image) { on_image(image, turn); });
    case Step::fetching_sum:
      return dispatch<msg::BlobHere>(answer, [&](const auto& sum) {
        request(Step::opening, Role::easel, msg::OpenCanvas{.job = job_, .path = sum.path}, turn);
      });
    case Step::opening:
      return dispatch<msg::CanvasFacts>(answer, [&](auto facts) {
        canvas_->facts = std::move(facts);
        walk(turn);
      });
    case Step::paging:
      return dispatch<msg::Results>(answer, [&](auto page) { on_page(std::move(page), turn); });
    case Step::adding:
      return dispatch<msg::TilesAdded>(answer, [&](const auto& added) { on_added(added, turn); });
    case Step::confirming:
      return dispatch<msg::JobImage>(answer, [&](const auto& now) { on_confirmation(now, turn); });
    case Step::painting:
      return dispatch<msg::Done>(answer, [&](const auto& /*done*/) { on_painted({}, turn); });
    case Step::noting:
      return dispatch<msg::Done>(answer, [&](const auto& /*done*/) { on_noted(turn); });
    case Step::saving:
      return dispatch<msg::CanvasSaved>(answer, [&](const auto& saved) {
        request(Step::adopting, Role::blobs, msg::BlobAdopt{.path = saved.path}, turn);
      });
    case Step::adopting:
      return dispatch<msg::BlobHere>(answer, [&](const auto& sum) {
        const msg::BlobSecure secure{.hash = sum.hash, .spread = msg::Copies::pair};
        request(Step::securing, Role::blobs, secure, turn);
      });
    case Step::securing:
      return dispatch<msg::BlobSecured>(answer, [&](const auto& sum) { on_secured(sum, turn); });
    default:
      return dispatch<msg::Done>(answer, [&](const auto& /*done*/) { on_folded(turn); });
  }
}

void Assembly::on_failure(const Error& error, Turn& turn) {
  pass_.cut = false;
  switch (step_) {
    case Step::painting:
      on_painted(error.message, turn);
      return;
    case Step::fetching_sum:
    case Step::opening:
    case Step::adding:
      pass_.setback = error.message;
      close(turn.context);
      break;
    case Step::saving:
    case Step::adopting:
    case Step::securing:
      log::warning("the image of job {} keeps its payloads for now: {}", raw(job_), error.message);
      canvas_->no_fold_before = turn.context.now() + image_settings.fold_retry;
      break;
    default:
      // A fold that went unanswered may have taken effect, which the next serial will show.
      if (error.fault == Fault::unavailable) break;
      if (step_ == Step::paging) pass_.setback = error.message;
      if (step_ == Step::folding) log::info("a checkpoint is dropped: {}", error.message);
      close(turn.context);
  }
  pass_.complete = false;
  end_pass(turn);
}

void Assembly::on_image(const msg::JobImage& image, Turn& turn) {
  auto spec = decode<msg::JobSpec>(image.spec);
  if (!spec || image.sum.size() != 1) {
    on_failure(failure("the job's description is damaged"), turn);
    return;
  }
  pass_.tone = tone_of(*spec);
  pass_.segments = std::move(spec->segments);
  pass_.path = std::move(spec->image);
  pass_.user = std::move(spec->user);
  pass_.version = image.version;
  pass_.over = image.over;
  const bool shown = !write_ || (image.over && noted_.final_version == image.version);
  if (shown && image.unfolded == 0 && (image.over || !canvas_)) {
    close(turn.context);
    end_pass(turn);
  } else if (canvas_ && canvas_->serial == image.sum.front().serial) {
    walk(turn);
  } else {
    load(image.sum.front(), turn);
  }
}

void Assembly::load(const msg::ImageSum& sum, Turn& turn) {
  const Instant now = turn.context.now();
  canvas_ = Held{.opened = now, .serial = sum.serial};
  canvas_->next_fold = now + image_settings.least_fold_rest;
  if (sum.hash.empty()) {
    request(Step::opening, Role::easel, msg::OpenCanvas{.job = job_}, turn);
    return;
  }
  canvas_->dealt = RangeSet{sum.folded};
  request(Step::fetching_sum, Role::blobs, msg::BlobFetch{.hash = sum.hash, .holders = sum.holders},
          turn);
}

void Assembly::walk(Turn& turn) {
  if (pass_.over || needs_note()) canvas_->failed = {};
  pass_.complete = canvas_->failed.empty();
  RangeSet known = canvas_->dealt;
  known.insert(canvas_->failed);
  pass_.walk = TileWalk(Numbering(pass_.segments).count(), known);
  gather(turn);
}

/// Goes on with the page in hand, or the next, or to the second half of the pass.
void Assembly::gather(Turn& turn) {
  const Instant now = turn.context.now();
  if (pass_.queue.empty() && pass_.walk.finished()) {
    end_gathering(turn);
    return;
  }
  const bool long_pass = !pass_.over && now - pass_.began >= image_settings.longest_pass;
  if (pass_.added && (long_pass || is_heavy(now))) {
    pass_.cut = true;
    pass_.complete = false;
    end_gathering(turn);
    return;
  }
  if (pass_.queue.empty()) {
    ask_book(Step::paging, pass_.walk.next_query(job_), turn);
    return;
  }
  std::set<std::string> asked;
  for (pass_.loading = 0; pass_.loading < pass_.queue.size(); ++pass_.loading) {
    const msg::Output& output = pass_.queue[pass_.loading].output;
    if (output.hash.empty() || asked.contains(output.hash)) continue;
    if (asked.size() == image_settings.blobs_at_once) break;
    asked.insert(output.hash);
    request(Step::fetching, Role::blobs,
            msg::BlobFetch{.hash = output.hash, .holders = output.holders}, turn, output.hash);
  }
  if (asked.empty()) add_loaded(turn);
}

void Assembly::on_page(msg::Results page, Turn& turn) {
  RangeSet taken = pass_.walk.advance(page);
  if (!has_picture(canvas_->facts) && !pass_.over) hold_back(taken, turn.context.now());
  TilePage sorted = sort_page(std::move(page), taken);
  pass_.in_doubt = pass_.in_doubt || !sorted.bare.empty();
  canvas_->dealt.insert(sorted.bare);
  canvas_->failed.insert(sorted.failed);
  pass_.queue = std::move(sorted.payloads);
  gather(turn);
}

/// The first sound tile gives the picture its size, so for a while tiles are taken in item order.
void Assembly::hold_back(RangeSet& taken, Instant now) {
  if (taken.empty() || now - canvas_->gap_since.value_or(now) >= image_settings.size_patience) {
    return;
  }
  RangeSet settled = taken;
  settled.insert(canvas_->dealt);
  settled.insert(canvas_->failed);
  const Range unbroken = settled.front().first() == 0 ? settled.front() : Range{};
  if (taken.back().end() <= unbroken.end()) return;
  taken = taken.within(unbroken);
  if (!canvas_->gap_since) canvas_->gap_since = now;
  pass_.complete = false;
  pass_.walk = {};
}

void Assembly::on_fetched(const std::string& hash, const Payload& answer, Turn& turn) {
  if (auto here = answer.as<msg::BlobHere>()) {
    pass_.paths[hash] = std::move(here->path);
  } else {
    miss(error_in(answer).message);
  }
  if (awaited_.empty()) add_loaded(turn);
}

/// A holder returns, or the book has those items run again.
void Assembly::miss(const std::string& why) {
  pass_.complete = false;
  if (pass_.setback.empty()) pass_.setback = "a payload is missing: " + why;
}

void Assembly::add_loaded(Turn& turn) {
  const Numbering numbering(pass_.segments);
  msg::AddTiles tiles{.job = job_};
  for (std::size_t i = 0; i < pass_.loading; ++i) {
    const auto& [position, output] = pass_.queue[i];
    const std::uint64_t item = numbering.number_at(position);
    if (output.hash.empty()) {
      tiles.payloads.push_back({.item = item, .size = output.bytes.size(), .bytes = output.bytes});
    } else if (const auto path = pass_.paths.find(output.hash); path != pass_.paths.end()) {
      tiles.payloads.push_back(
          {.item = item, .path = path->second, .offset = output.offset, .size = output.size});
    }
  }
  request(Step::adding, Role::easel, tiles, turn);
}

void Assembly::on_added(const msg::TilesAdded& added, Turn& turn) {
  const Numbering numbering(pass_.segments);
  if (!added.missed.empty()) miss(added.why);
  for (; pass_.loading > 0; --pass_.loading, pass_.queue.pop_front()) {
    const auto& [position, output] = pass_.queue.front();
    const bool given = output.hash.empty() || pass_.paths.contains(output.hash);
    if (!given || std::binary_search(added.missed.begin(), added.missed.end(),
                                     numbering.number_at(position))) {
      continue;
    }
    canvas_->dealt.insert(only(position));
    ++canvas_->unfolded;
    canvas_->unfolded_bytes += output.size;
    canvas_->painted.reset();
    pass_.added = true;
  }
  pass_.paths.clear();
  canvas_->facts = added.facts.at(0);
  gather(turn);
}

void Assembly::end_gathering(Turn& turn) {
  if (pass_.in_doubt) {
    ask_book(Step::confirming, msg::JobImageQuery{.job = job_}, turn);
  } else {
    paint(turn);
  }
}

void Assembly::on_confirmation(const msg::JobImage& image, Turn& turn) {
  if (image.sum.at(0).serial == canvas_->serial) {
    paint(turn);
    return;
  }
  close(turn.context);
  pass_.cut = true;
  end_pass(turn);
}

}  // namespace mesh
