// Polls for the final picture, or adds up the job's sum and its further payloads in this process.
#include "commands/picture.hpp"

#include <algorithm>

#include "client/blobs.hpp"
#include "images/picture.hpp"
#include "images/tile_pages.hpp"
#include "input/job_draft.hpp"
#include "schema/sums.hpp"

namespace mesh::cli {
namespace {

struct PictureSettings {
  /// The wait between looks is a tenth of the wait so far, within these.
  static constexpr Duration first_nap = 4ms;
  static constexpr Duration longest_nap = 250ms;
  /// A shorter wait is the ordinary end of a job.
  static constexpr Duration notable_wait = 5s;
  /// For a job that was stopped, whose owner wants it over with.
  static constexpr Duration patience = 45s;
  static constexpr Duration longest_chase = 2s;
  /// Each is undone only by a checkpoint that falls inside it.
  static constexpr int fetch_tries = 8;
};

using Settings = PictureSettings;

Exit report(const Invocation& call, const Job& job, const msg::JobView& view) {
  if (view.done == 0) {
    call.console.note(fmt::format("no item is done, so {} was not written", job.spec.image));
  } else if (!view.picture_trouble.empty()) {
    call.console.note(fmt::format("the picture of job {}: {}", raw(job.id), view.picture_trouble));
  } else {
    call.console.note("wrote " + job.spec.image);
    return Exit::success;
  }
  return Exit::failed;
}

Result<> add_payloads(Client& client, const Job& job, std::deque<ItemPayload> payloads,
                      Canvas& canvas) {
  BlobWindow blob{Bytes{}};
  std::string hash;
  for (auto& [position, output] : payloads) {
    if (output.hash.empty()) {
      output.offset = 0;
      output.size = output.bytes.size();
      blob = BlobWindow(std::move(output.bytes));
    } else if (output.hash != hash) {
      blob = BlobWindow(blob_reader(client, output.hash, output.holders));
    }
    hash = output.hash;
    const std::uint64_t item = job.numbering.number_at(position);
    if (auto added = canvas.add(item, blob, output.offset, output.size); !added) return added;
  }
  return {};
}

/// Fails, or lacks tiles, if the sum is replaced meanwhile.
Result<Canvas> add_up(Client& client, const Job& job, const msg::ImageSum& sum, bool over) {
  Result<Canvas> canvas;
  if (!sum.hash.empty()) {
    BlobWindow stored(blob_reader(client, sum.hash, sum.holders));
    canvas = Canvas::load(stored);
    if (!canvas) return canvas;
  }
  const Instant began = now();
  for (TileWalk walk(job.numbering.count(), RangeSet{sum.folded}); !walk.finished();) {
    auto page = client.ask<msg::Results>(walk.next_query(job.id));
    if (!page) return page.error();
    const RangeSet taken = walk.advance(*page);
    const auto added =
        add_payloads(client, job, sort_page(std::move(*page), taken).payloads, *canvas);
    if (!added) return added.error();
    // A job that runs may return tiles faster than they are read here.
    if (!over && now() - began >= Settings::longest_chase) break;
  }
  return canvas;
}

Result<FetchedPicture> keep(Client& client, const Job& job, const msg::JobImage& image,
                            const Canvas& canvas, const std::string& folder) {
  const auto spec = decode<msg::JobSpec>(image.spec);
  if (!spec) return failure("the description of job {} is damaged", raw(job.id));
  FetchedPicture picture{
      .path = folder + (folder.ends_with('/') ? "" : "/") + base_name(spec->image),
      .trouble = trouble_with(canvas.facts(), image.over)};
  if (!has_picture(canvas.facts())) {
    return failure("job {} has no picture: {}", raw(job.id),
                   picture.trouble.empty() ? "no tile has come yet" : picture.trouble);
  }
  if (const auto written = write_picture(canvas, tone_of(*spec), picture.path); !written) {
    return written.error();
  }
  // With no leader the picture is here all the same, and the job is only kept for longer.
  if (image.over && !client.stale()) {
    static_cast<void>(client.ask<msg::Done>(
        msg::NotePicture{.job = job.id, .version = image.version, .fetched = true}));
    if (spec->origin == MemberId::none) {
      static_cast<void>(client.ask<msg::Done>(
          msg::NotePicture{.job = job.id, .version = image.version, .trouble = picture.trouble}));
    }
  }
  return picture;
}

Result<msg::JobImage> image_of(Client& client, JobId job) {
  auto image = client.ask<msg::JobImage>(msg::JobImageQuery{.job = job});
  if (image && image->sum.size() != 1) return failure("the image of job {} is damaged", raw(job));
  return image;
}

/// No member writes the picture of a job that came from a client's folder.
Result<Exit> write_here(const Invocation& call, const Job& job) {
  const auto view = view_job(call.client, {.job = job.id}, {.outwait_stale_refusal = true});
  if (!view) return view.error();
  if (view->done == 0) return report(call, job, *view);
  const std::string& path = job.spec.image;
  const auto picture = fetch_picture(call.client, job, path.substr(0, path.rfind('/') + 1));
  if (!picture) return picture.error();
  msg::JobView written = *view;
  written.picture_trouble = picture->trouble;
  return report(call, job, written);
}

}  // namespace

Result<Exit> await_picture(const Invocation& call, const Job& job) {
  if (call.client.place().remote || job.spec.origin == MemberId::none) return write_here(call, job);
  const bool was_interrupted = interrupted();
  const Instant began = now();
  const std::string fetch = call.command_line(fmt::format("fetch {}", raw(job.id)));
  std::optional<std::string> told;
  while (interrupted() == was_interrupted) {
    const auto view = view_job(call.client, {.job = job.id}, {.outwait_stale_refusal = true});
    if (!view) return view.error();
    // A job that is done runs again for payloads that are lost.
    const bool ended = has_ended(view->state);
    if (ended && !view->picture_due) return report(call, job, *view);
    const Duration waited = now() - began;
    const bool stopped = was_interrupted || (ended && view->state != msg::JobState::done);
    if (stopped && waited >= Settings::patience) break;
    if (waited >= Settings::notable_wait && told != view->picture_trouble) {
      told = view->picture_trouble;
      call.console.note(
          fmt::format("waiting for {}{}{}", job.spec.image, told->empty() ? "" : ": ", *told));
    }
    nap(std::clamp(waited / 10, Settings::first_nap, Settings::longest_nap));
  }
  call.console.note(fmt::format(
      "{} does not show every result yet; the fleet goes on with it, and `{}` writes it here",
      job.spec.image, fetch));
  return interrupted() ? Exit::interrupted : Exit::failed;
}

Result<FetchedPicture> fetch_picture(Client& client, const Job& job, const std::string& folder) {
  auto image = image_of(client, job.id);
  for (int tries = 0; image && tries < Settings::fetch_tries; ++tries) {
    const auto canvas = add_up(client, job, image->sum.front(), image->over);
    auto after = image_of(client, job.id);
    if (after && after->sum.front().serial == image->sum.front().serial) {
      if (canvas) return keep(client, job, *image, *canvas, folder);
      return failure("cannot make the picture of job {}: {}", raw(job.id), canvas.error().message);
    }
    image = std::move(after);
  }
  if (!image) return image.error();
  return failure("the sum of job {} changes faster than it can be read; try again", raw(job.id));
}

}  // namespace mesh::cli
