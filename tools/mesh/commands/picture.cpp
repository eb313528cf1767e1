// Polls for the final picture, or makes it in this process.
#include "commands/picture.hpp"

#include <algorithm>

#include "client/tile_sum.hpp"
#include "images/picture.hpp"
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
};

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

Result<FetchedPicture> keep(Client& client, const Job& job, const msg::JobImage& image,
                            const Canvas& canvas, const std::string& folder) {
  const auto spec = spec_of(job.id, image.spec);
  if (!spec) return spec.error();
  FetchedPicture picture{
      .path = folder + (folder.ends_with('/') ? "" : "/") + base_name(spec->image),
      .trouble = trouble_with(canvas.facts(), image.over)};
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
    if (stopped && waited >= PictureSettings::patience) break;
    if (waited >= PictureSettings::notable_wait && told != view->picture_trouble) {
      told = view->picture_trouble;
      call.console.note(
          fmt::format("waiting for {}{}{}", job.spec.image, told->empty() ? "" : ": ", *told));
    }
    nap(std::clamp(waited / 10, PictureSettings::first_nap, PictureSettings::longest_nap));
  }
  call.console.note(fmt::format(
      "{} does not show every result yet; the fleet goes on with it, and `{}` writes it here",
      job.spec.image, fetch));
  return interrupted() ? Exit::interrupted : Exit::failed;
}

Result<FetchedPicture> fetch_picture(Client& client, const Job& job, const std::string& folder) {
  TileSum sum;
  const auto image = sum.catch_up(client, job);
  if (!image) return image.error();
  return keep(client, job, *image, sum.canvas(), folder);
}

}  // namespace mesh::cli
