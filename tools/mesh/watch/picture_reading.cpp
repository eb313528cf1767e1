// A job's picture as it converges. All of a process's watchers share the work of making it.
#include <algorithm>
#include <list>
#include <memory>
#include <mutex>

#include "client/tile_sum.hpp"
#include "images/picture.hpp"
#include "show/interrupt.hpp"
#include "watch/readings.hpp"

namespace mesh::cli {
namespace {

struct PreviewSettings {
  /// The jobs whose pictures are kept, the one that was asked for longest ago going first.
  static constexpr std::size_t jobs = 4;
  /// A larger canvas is added up anew for each picture.
  static constexpr std::uint64_t kept_canvas_bytes = std::uint64_t{128} << 20U;
  /// The member goes on fetching a blob that took longer, so a later reading finds it there.
  static constexpr Duration blob_patience = 3s;
  /// While the job runs, a picture stands this many times as long as it took to make.
  static constexpr int rest = 10;
  static constexpr Duration longest_rest = 30s;
};

class Preview {
 public:
  /// `image` is what the fleet has just told this watcher, which shows that it may see the picture.
  Result<std::string> png(Client& client, JobId job, const msg::JobImage& image) {
    const std::lock_guard lock(mutex_);
    const bool same_job = image.spec == shown_.spec;
    // A new tone, or a new fleet in the same folder, must not be drawn from the old canvas.
    if (!same_job) sum_ = TileSum(PreviewSettings::blob_patience);
    if (same_job && whole_ && image.version == shown_.version && image.over == shown_.over) {
      return png_;
    }
    if (same_job && !image.over && now() < rests_until_) return png_;
    const Instant began = now();
    png_ = paint(client, job, image);
    shown_ = image;
    whole_ = png_ && sum_.is_level();
    rests_until_ =
        now() + std::min((now() - began) * PreviewSettings::rest, PreviewSettings::longest_rest);
    if (image.over || cell_bytes(sum_.canvas().facts()) > PreviewSettings::kept_canvas_bytes) {
      sum_ = TileSum(PreviewSettings::blob_patience);
    }
    return png_;
  }

 private:
  Result<std::string> paint(Client& client, JobId id, const msg::JobImage& image) {
    const auto spec = spec_of(id, image.spec);
    if (!spec) return spec.error();
    if (const auto read = sum_.catch_up(client, Job(id, *spec, client)); !read) return read.error();
    std::string png;
    const auto encoded = encode_png(sum_.canvas(), tone_of(*spec), [&](ByteView bytes) {
      png += as_text(bytes);
      return Result<>{};
    });
    if (!encoded) return encoded.error();
    return png;
  }

  std::mutex mutex_;
  TileSum sum_{PreviewSettings::blob_patience};
  msg::JobImage shown_;
  Result<std::string> png_;
  /// Whether `png_` has every tile of `shown_`.
  bool whole_ = false;
  Instant rests_until_{};
};

std::shared_ptr<Preview> preview_of(const std::string& folder, JobId job) {
  using Key = std::pair<std::string, JobId>;
  static std::mutex mutex;
  static std::list<std::pair<Key, std::shared_ptr<Preview>>> latest;
  const std::lock_guard lock(mutex);
  const Key key{folder, job};
  const auto found =
      std::find_if(latest.begin(), latest.end(), [&](const auto& one) { return one.first == key; });
  if (found == latest.end()) {
    latest.emplace_front(key, std::make_shared<Preview>());
  } else {
    latest.splice(latest.begin(), latest, found);
  }
  if (latest.size() > PreviewSettings::jobs) latest.pop_back();
  return latest.front().second;
}

}  // namespace

Result<std::string> read_picture(const Reading& from, JobId job) {
  const auto image = image_of(from.client, job);
  if (!image) return image.error();
  return preview_of(from.client.place().folder.root, job)->png(from.client, job, *image);
}

}  // namespace mesh::cli
