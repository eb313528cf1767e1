// Copies a simulated view in rounds of chunks, and saves it to a file.
#include <algorithm>
#include <numeric>

#include "base/checksum.hpp"
#include "world/runner.hpp"

namespace mesh::sim {
namespace {

constexpr std::uint64_t damaged_one_in = 60;
/// A chunk's layout is its index, its round's number of chunks, and then its pages.
constexpr std::size_t layout_head = 2;

std::uint32_t sum_of(const msg::ViewChunk& chunk) {
  return crc32c(chunk.bytes, crc32c(from_words(chunk.layout)));
}

std::uint64_t chunks_for(std::uint64_t pages, const Conduct& conduct) {
  return (pages + conduct.pages_in_a_chunk - 1) / conduct.pages_in_a_chunk;
}

}  // namespace

bool Runner::is_over_limit(std::uint64_t bytes) const {
  return !copy_->is_command && bytes > start_.spec.front().view_limit_bytes;
}

/// A checkpoint is a chunk too. Its layout holds the pages, then a rank's steps and digest, and a
/// serial. Its bytes are the traffic.
std::optional<Bytes> Runner::prepare_view() {
  Bytes traffic;
  auto view = std::make_shared<View>();
  if (start_.origin == msg::Origin::fresh) {
    view->pages.resize(conduct_.pages);
  } else if (start_.origin == msg::Origin::folder) {
    if (!host_.folders.contains(start_.folder)) return std::nullopt;
    view = host_.folders.at(start_.folder);
  } else if (start_.origin == msg::Origin::checkpoint) {
    const Bytes* file = host_.blobs->file_at(start_.checkpoint);
    const auto saved = file != nullptr ? decode<msg::ViewChunk>(*file) : std::nullopt;
    if (!saved) return std::nullopt;
    const auto tail = saved->layout.end() - 3;
    view->pages.assign(saved->layout.begin(), tail);
    view->steps = tail[0];
    view->digest = tail[1];
    traffic = saved->bytes;
  }
  if (copy_->is_command) host_.folders[start_.folder] = view;
  copy_->view = std::move(view);
  copy_->whole = start_.origin != msg::Origin::move;
  return traffic;
}

void Runner::on(const msg::RunnerRound& round, Context& context) {
  expect(copy_->whole, "was asked for a view that it does not have");
  expect(!copy_->is_command || (round.first && !copy_->running),
         "was asked for the changes of a folder, or for one in use");
  expect(round.first || tracks_changes_, "was asked for changes that it has not tracked");
  View& view = *copy_->view;
  round_.emplace(view.dirty.begin(), view.dirty.end());
  if (round.first) {
    round_->resize(view.pages.size());
    std::iota(round_->begin(), round_->end(), 0);
  }
  view.dirty.clear();
  tracks_changes_ = true;
  context.answer(asker_, msg::RunnerRoundBegun{.chunks = chunks_for(round_->size(), conduct_),
                                               .bytes = round_->size() * View::page_bytes,
                                               .view_bytes = view.bytes()});
}

void Runner::on(const msg::RunnerRoundsOver& /*over*/, Context& /*context*/) {
  tracks_changes_ = false;
  round_.reset();
}

void Runner::on(const msg::RunnerRead& read, Context& context) {
  const std::uint64_t chunks = round_ ? chunks_for(round_->size(), conduct_) : 0;
  if (read.index >= chunks) return context.answer(asker_, failure("there is no such chunk"));
  msg::ViewChunk chunk{.layout = {read.index, chunks}};
  std::vector<std::uint64_t> words;
  const std::uint64_t first = read.index * conduct_.pages_in_a_chunk;
  for (auto at = first; at < std::min(first + conduct_.pages_in_a_chunk, round_->size()); ++at) {
    chunk.layout.push_back(round_->at(at));
    words.push_back(copy_->view->pages.at(round_->at(at)));
  }
  chunk.bytes = from_words(words);
  chunk.sum = sum_of(chunk);
  if (world_.random().one_in(damaged_one_in)) chunk.bytes.front() ^= 1U;
  context.send_bulk(asker_.address, chunk, asker_.tag);
}

void Runner::on(const msg::ViewChunk& chunk, Context& context) {
  expect(!copy_->whole, "was sent a chunk of a view that it has");
  if (chunk.sum != sum_of(chunk)) {
    return context.answer(asker_, unavailable("a chunk has the wrong sum"));
  }
  if (chunk.layout.at(0) != next_chunk_) {
    return context.answer(asker_, failure("a chunk has come out of order"));
  }
  if (copy_->is_command && host_.blobs->full) {
    return context.answer(asker_, failure("cannot write a file: No space left on device"));
  }
  std::vector<std::uint64_t>& pages = copy_->view->pages;
  for (std::size_t at = layout_head; at < chunk.layout.size(); ++at) {
    pages.resize(std::max(pages.size(), chunk.layout[at] + 1));
    pages[chunk.layout[at]] = word_at(chunk.bytes, at - layout_head);
  }
  if (is_over_limit(copy_->view->bytes())) {
    return context.answer(asker_, failure("the view is over its limit"));
  }
  next_chunk_ = (next_chunk_ + 1) % chunk.layout.at(1);
  context.answer(asker_, msg::Done{});
}

void Runner::on(const msg::RunnerRestore& restore, Context& context) {
  expect(!copy_->whole && next_chunk_ == 0 && restore.view_bytes == copy_->view->bytes(),
         "was told to take up a view that is not all there");
  take_time(
      some_delay(),
      [this](Context& afterwards) {
        if (host_.lacks_folder) {
          return fail(msg::Trouble::failed, "it has no such folder", 0, afterwards);
        }
        copy_->whole = true;
        afterwards.answer(asker_, msg::RunnerLoaded{});
      },
      context);
}

void Runner::on(const msg::RunnerSave& save, Context& context) {
  expect(copy_->whole && !copy_->running, "was told to save a view that is not frozen");
  take_time(
      some_delay(),
      [this, save](Context& afterwards) {
        if (host_.blobs->full) {
          return afterwards.answer(asker_, failure("cannot save: No space left on device"));
        }
        msg::ViewChunk file{.layout = copy_->view->pages, .bytes = save.traffic};
        file.layout.insert(file.layout.end(),
                           {copy_->view->steps, copy_->view->digest, world_.new_serial()});
        const std::string path = world_.spool(host_, std::string{as_text(encode(file).bytes())});
        afterwards.answer(asker_,
                          msg::RunnerSaved{.path = path, .view_bytes = copy_->view->bytes()});
      },
      context);
}

}  // namespace mesh::sim
