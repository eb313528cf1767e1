// The runner's conversations: with those who ask, and with its process.
#include "exec/runner.hpp"

#include <algorithm>

#include "exec/view_chunk.hpp"

namespace mesh {
namespace {

/// Requests that are not yet answered, calls apart. A transfer's window is far smaller.
constexpr std::size_t max_open_requests = 256;

template <Message... Kinds>
bool is_any(const Payload& payload) {
  return (payload.is<Kinds>() || ...);
}

bool is_copying(const Payload& request) {
  return is_any<msg::RunnerRead, msg::ViewChunk>(request);
}

bool wants_answer(const Payload& request) {
  return is_copying(request) ||
         is_any<msg::RunnerStart, msg::RunnerRun, msg::RunnerFreeze, msg::RunnerRound,
                msg::RunnerRestore, msg::RunnerSave>(request);
}

void answer(const Asker& asker, Payload payload, Context& context) {
  if (payload.is<msg::ViewChunk>()) {
    context.send_bulk(asker.address, std::move(payload), asker.tag);
  } else {
    context.answer(asker, std::move(payload));
  }
}

}  // namespace

void Runner::receive(const Envelope& mail, Context& context) {
  const Payload& payload = mail.payload;
  if (payload.is<msg::Tick>()) {
    // Either the process has overstayed, or it is time for another look at the dead.
    if (mail.payload.as<msg::Tick>()->serial == 0) looking_ = false;
    kill_process();
  } else if (payload.is<msg::RunnerStart>()) {
    if (parent_.role == Role::none) start(mail);
  } else if (payload.is<msg::RunnerEnd>()) {
    end(mail, context);
  } else if (const auto permit = payload.as<msg::RunnerPermit>()) {
    if (process_) process_->memory().permit_ns = permit->until_ns;
    tell(payload);
  } else if (wants_answer(payload) ||
             is_any<msg::RunnerCall, msg::RunnerDeliver, msg::RunnerStep, msg::RunnerHurry,
                    msg::RunnerChannels, msg::RunnerRoundsOver>(payload)) {
    take(mail, context);
  }
  advance(context);
}

void Runner::take(const Envelope& mail, Context& context) {
  if (wants_answer(mail.payload) && awaited_.size() + held_.size() >= max_open_requests) {
    context.reply(unavailable("the service has {} requests open", max_open_requests));
  } else if (!held_.empty() || must_wait(mail.payload)) {
    held_.push_back(mail);
  } else {
    serve(mail, context);
  }
}

/// What is answered here comes after what the process owes, but for a start that awaits a permit.
bool Runner::must_wait(const Payload& request) const {
  return view_ && is_copying(request) &&
         std::any_of(awaited_.begin(), awaited_.end(),
                     [](const auto& one) { return one.second.kind != kind_of<msg::RunnerRun>; });
}

void Runner::serve(const Envelope& mail, Context& context) {
  const Asker asker{mail.from, mail.tag};
  if (ending_ || burial_wait_) {
    if (wants_answer(mail.payload)) awaited_[++last_serial_] = {asker, mail.payload.kind()};
  } else if (view_ && is_copying(mail.payload)) {
    Result<Payload> copied = copy(mail.payload);
    answer(asker, copied ? std::move(*copied) : Payload{copied.error()}, context);
  } else {
    if (mail.payload.is<msg::RunnerRoundsOver>()) round_.reset();
    if (mail.payload.is<msg::RunnerRestore>()) {
      // A process that has failed is told nothing, so it never takes up a view with a hole.
      if (const auto whole = finish_writing(); !whole) {
        fail(msg::Trouble::failed, whole.error().message);
      }
    }
    pass_on(mail);
  }
}

Result<Payload> Runner::copy(const Payload& request) {
  if (request.is<msg::RunnerRead>()) {
    const auto read = request.as<msg::RunnerRead>();
    if (!read || !round_) return failure("no round of copying is under way");
    return round_->chunk(read->index, *view_);
  }
  if (origin_ != msg::Origin::move || whole_) return failure("this copy awaits no view");
  if (auto taken = take_chunk(request); !taken) return taken.error();
  return Payload{msg::Done{}};
}

Result<> Runner::take_chunk(const Payload& chunk) {
  auto pieces = view_->pieces_of(chunk);
  if (!pieces) return pieces.error();
  if (!writer_ && !device_view_ && pieces->bytes.size() == view_chunk_bytes) {
    writer_ = ViewWriter::start(*view_);
  }
  if (writer_) return writer_->post(std::move(*pieces));
  if (auto written = view_->write(*pieces); !written) return written;
  if (device_view_) tell(msg::ViewArrived{.ranges = std::move(pieces->places)});
  return {};
}

Result<> Runner::finish_writing() {
  const std::unique_ptr<ViewWriter> writer = std::move(writer_);
  return writer ? writer->finish() : Result<>{};
}

void Runner::pass_on(const Envelope& mail) {
  if (!wants_answer(mail.payload)) {
    tell(mail.payload);
    return;
  }
  awaited_[++last_serial_] = {{mail.from, mail.tag}, mail.payload.kind()};
  tell(mail.payload, last_serial_);
}

void Runner::tell(Payload payload, std::uint64_t serial) {
  if (!process_ || burial_wait_) return;
  Bytes frame;
  append_frame(frame, {.tag = serial, .payload = std::move(payload)});
  sockets().write(connection_, frame);
}

void Runner::on_data(Connection /*connection*/, ByteView bytes, Context& context) {
  frames_.feed(bytes);
  while (!burial_wait_) {
    const auto frame = frames_.next();
    if (!frame) {
      fail(msg::Trouble::crashed,
           "the program wrote to its worker's socket; look for a stray descriptor in it");
    }
    if (!frame || !*frame) break;
    hear(**frame, context);
    while (!held_.empty() && !must_wait(held_.front().payload)) {
      serve(held_.front(), context);
      held_.pop_front();
    }
  }
  advance(context);
}

void Runner::on_closed(Connection /*connection*/, Context& context) {
  kill_process();
  advance(context);
}

void Runner::hear(const Envelope& frame, Context& context) {
  const Payload& payload = frame.payload;
  if (is_any<msg::RunnerTurn, msg::RunnerStepped, msg::RunnerMeasured>(payload)) {
    context.send(parent_, payload);
    return;
  }
  if (auto failed = payload.as<msg::RunnerFailed>()) {
    // It leaves by itself, once what it has printed is stored.
    if (!failure_) failure_ = std::move(*failed);
    allow_to_end(settings_.obedience, context);
    return;
  }
  const std::optional<Asker> asker = take_asker(frame.tag);
  if (payload.is<msg::RunnerDown>()) {
    context.answer(asker.value_or(Asker{parent_}), payload);
  } else if (asker && payload.is<msg::ViewChanges>()) {
    context.answer(*asker, begin_round(payload));
  } else if (auto saved = payload.as<msg::RunnerSaved>(); asker && saved) {
    // The member takes that file with its own rights, so the process chooses only its name.
    saved->path = settings_.spool + "/" + saved->path.substr(saved->path.rfind('/') + 1);
    context.answer(*asker, *saved);
  } else if (asker &&
             is_any<msg::RunnerLoaded, msg::RunnerRunning, msg::RunnerFrozen, msg::RunnerRoundBegun,
                    msg::ViewChunk, msg::Done, msg::Failure>(payload)) {
    answer(*asker, payload, context);
  }
  if (!payload.is<msg::RunnerFrozen>()) return;
  // A start that a freeze overtook is never answered.
  std::erase_if(awaited_, [&](const auto& one) { return one.first < frame.tag; });
}

std::optional<Asker> Runner::take_asker(std::uint64_t serial) {
  const auto found = awaited_.extract(serial);
  if (!found) return std::nullopt;
  const Kind kind = found.mapped().kind;
  if (kind ==
      (origin_ == msg::Origin::move ? kind_of<msg::RunnerRestore> : kind_of<msg::RunnerStart>)) {
    whole_ = true;
  }
  return found.mapped().asker;
}

Payload Runner::begin_round(const Payload& changes) {
  round_.reset();
  auto changed = changes.as<msg::ViewChanges>();
  if (!changed || !view_) return failure("the service's process did not say what has changed");
  auto round = ViewRound::of(std::move(changed->ranges), view_->limit_bytes());
  if (!round) return round.error();
  round_ = std::move(*round);
  return msg::RunnerRoundBegun{.chunks = chunks_for(round_->bytes()),
                               .bytes = round_->bytes(),
                               .view_bytes = changed->view_bytes};
}

}  // namespace mesh
