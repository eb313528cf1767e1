// Loads the sum, walks the results beyond it, and starts over if the sum was replaced meanwhile.
#include "client/tile_sum.hpp"

#include "images/tile_pages.hpp"
#include "show/interrupt.hpp"

namespace mesh::cli {
namespace {

constexpr Duration longest_chase = 2s;
/// Each is undone only by a checkpoint that falls inside it.
constexpr int tries = 8;

Result<> add_payloads(Client& client, const Job& job, std::deque<ItemPayload> payloads,
                      Duration patience, Canvas& canvas) {
  BlobWindow blob{Bytes{}};
  std::string hash;
  for (auto& [position, output] : payloads) {
    if (output.hash.empty()) {
      output.offset = 0;
      output.size = output.bytes.size();
      blob = BlobWindow(std::move(output.bytes));
    } else if (output.hash != hash) {
      blob = BlobWindow(blob_reader(client, output.hash, output.holders, patience));
    }
    hash = output.hash;
    const std::uint64_t item = job.numbering.number_at(position);
    if (auto added = canvas.add(item, blob, output.offset, output.size); !added) return added;
  }
  return {};
}

}  // namespace

Result<msg::JobImage> image_of(Client& client, JobId job) {
  auto image = client.ask<msg::JobImage>(msg::JobImageQuery{.job = job});
  if (image && image->sum.size() != 1) return failure("the image of job {} is damaged", raw(job));
  return image;
}

Result<msg::JobImage> TileSum::catch_up(Client& client, const Job& job) {
  auto image = image_of(client, job.id);
  for (int tried = 0; image && tried < tries; ++tried) {
    const auto added = add_up(client, job, *image);
    if (!added) serial_.reset();
    auto after = image_of(client, job.id);
    if (!after || after->sum.front().serial != image->sum.front().serial) {
      serial_.reset();
      image = std::move(after);
      continue;
    }
    if (!added) {
      return failure("cannot make the picture of job {}: {}", raw(job.id), added.error().message);
    }
    if (has_picture(canvas_.facts())) return image;
    const std::string trouble = trouble_with(canvas_.facts(), image->over);
    return failure("job {} has no picture: {}", raw(job.id),
                   trouble.empty() ? "no tile has come yet" : trouble);
  }
  if (!image) return image;
  return failure("the sum of job {} changes faster than it can be read; try again", raw(job.id));
}

Result<> TileSum::start_from(Client& client, const msg::ImageSum& sum) {
  canvas_ = Canvas{};
  if (!sum.hash.empty()) {
    BlobWindow stored(blob_reader(client, sum.hash, sum.holders, patience_));
    auto loaded = Canvas::load(stored);
    if (!loaded) return loaded.error();
    canvas_ = std::move(*loaded);
  }
  serial_ = sum.serial;
  added_ = RangeSet{sum.folded};
  return {};
}

/// Fails, or lacks tiles, if the sum is replaced meanwhile.
Result<> TileSum::add_up(Client& client, const Job& job, const msg::JobImage& image) {
  if (serial_ != image.sum.front().serial) {
    if (auto started = start_from(client, image.sum.front()); !started) return started;
  }
  const Instant began = now();
  TileWalk walk(job.numbering.count(), added_);
  while (!walk.finished() && (image.over || now() - began < longest_chase)) {
    auto page = client.ask<msg::Results>(walk.next_query(job.id));
    if (!page) return page.error();
    RangeSet taken = walk.advance(*page);
    TilePage tiles = sort_page(std::move(*page), taken);
    auto added = add_payloads(client, job, std::move(tiles.payloads), patience_, canvas_);
    if (!added) return added;
    // One that failed may be retried.
    taken.erase(tiles.failed);
    for (const Range range : taken) added_.insert(range);
  }
  level_ = walk.finished();
  return {};
}

}  // namespace mesh::cli
