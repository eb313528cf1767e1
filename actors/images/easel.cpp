// Opens, adds to, paints, saves and closes canvases.
#include "images/easel.hpp"

namespace mesh {

void Easel::receive(const Envelope& mail, Context& context) {
  if (const auto opening = mail.payload.as<msg::OpenCanvas>()) {
    context.reply(open(*opening));
  } else if (const auto closing = mail.payload.as<msg::CloseCanvas>()) {
    close(closing->job);
    while (closing->job == JobId::none && !works_.empty()) close(works_.begin()->first);
  } else {
    dispatch<msg::AddTiles, msg::PaintCanvas, msg::SaveCanvas>(mail.payload, [&](auto&& request) {
      const auto found = works_.find(request.job);
      if (found == works_.end()) {
        context.reply(failure("job {} has no canvas", raw(request.job)));
      } else {
        context.reply(serve(std::forward<decltype(request)>(request), found->second, context));
      }
    });
  }
}

Payload Easel::open(const msg::OpenCanvas& request) {
  close(request.job);
  if (request.path.empty()) return works_[request.job].canvas.facts();
  auto read = files_->open_blob(request.path);
  if (!read) return read.error();
  BlobWindow stored(std::move(*read));
  auto canvas = Canvas::load(stored);
  if (!canvas) return canvas.error();
  return (works_[request.job].canvas = std::move(*canvas)).facts();
}

Payload Easel::serve(msg::AddTiles request, Work& work, const Context& /*context*/) {
  const auto added = add(std::move(request.payloads), work.canvas);
  if (added) return *added;
  close(request.job);
  return added.error();
}

Result<msg::TilesAdded> Easel::add(std::vector<msg::ItemTiles> payloads, Canvas& canvas) {
  msg::TilesAdded outcome;
  BlobWindow blob{Bytes{}};
  std::string path;
  for (msg::ItemTiles& payload : payloads) {
    if (payload.path.empty()) {
      blob = BlobWindow(std::move(payload.bytes));
    } else if (payload.path != path) {
      auto read = files_->open_blob(payload.path);
      if (!read) {
        outcome.missed.push_back(payload.item);
        outcome.why = read.error().message;
        continue;
      }
      blob = BlobWindow(std::move(*read));
    }
    path = payload.path;
    const auto added = canvas.add(payload.item, blob, payload.offset, payload.size);
    if (!added) return added.error();
  }
  outcome.facts = {canvas.facts()};
  return outcome;
}

Payload Easel::serve(const msg::PaintCanvas& request, Work& work, const Context& /*context*/) {
  if (!has_picture(work.canvas.facts())) return failure("the canvas is blank");
  const auto painted =
      files_->paint(work.canvas, {request.exposure, request.curve}, request.path, request.user);
  return painted ? Payload{msg::Done{}} : Payload{painted.error()};
}

Payload Easel::serve(const msg::SaveCanvas& request, Work& work, const Context& context) {
  if (!work.saved.empty()) files_->discard(std::exchange(work.saved, {}));
  // The tag is never used again, so no earlier request to adopt a file can take this one.
  auto path = files_->spool(work.canvas, fmt::format("sum-{}-{}", raw(request.job), context.tag()));
  if (!path) return path.error();
  work.saved = std::move(*path);
  return msg::CanvasSaved{.path = work.saved};
}

void Easel::close(JobId job) {
  const auto work = works_.extract(job);
  if (work && !work.mapped().saved.empty()) files_->discard(work.mapped().saved);
}

}  // namespace mesh
