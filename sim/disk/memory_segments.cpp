// Keeps each file and each name twice: as it is, and as it was last synced.
#include "disk/memory_segments.hpp"

#include <algorithm>
#include <array>

namespace mesh::sim {

class MemorySegments::Mount final : public SegmentFolder {
 public:
  explicit Mount(std::shared_ptr<MemorySegments> folder) : folder_(std::move(folder)) {}

  std::string path() const override { return "segments"; }

  Result<> make(std::uint64_t segment) override {
    if (auto permitted = ask(Change::make); !permitted) return permitted;
    folder_->exists_ = true;
    const auto name = folder_->names_.try_emplace(segment, ++folder_->last_serial_).first;
    folder_->files_[name->second].now = {};
    made_ = segment;
    return {};
  }

  Result<> write(const SegmentPlace& at, ByteView bytes) override {
    auto permitted = ask(Change::write);
    if (!permitted) bytes = bytes.first(bytes.size() / 2);
    Content& content = last_made(at.segment);
    invariant(at.offset == content.bytes.size(), "a segment grows only at its end");
    content.bytes.insert(content.bytes.end(), bytes.begin(), bytes.end());
    return permitted;
  }

  Result<> cut(const SegmentPlace& end) override {
    auto permitted = ask(Change::cut);
    if (permitted) folder_->resize(last_made(end.segment), end.offset);
    return permitted;
  }

  Result<> punch(std::uint64_t segment, const SegmentStretch& stretch) override {
    if (auto permitted = ask(Change::punch); !permitted) return permitted;
    Content& content = find(segment)->now;
    const std::uint64_t block = folder_->block_bytes_;
    invariant(stretch.offset % block == 0 && stretch.length % block == 0 &&
                  stretch.end() <= content.bytes.size(),
              "a hole is made of a file's whole blocks");
    std::ranges::fill(std::span{content.bytes}.subspan(stretch.offset, stretch.length), 0);
    for (auto at = stretch.offset; at < stretch.end(); at += block)
      content.holes.insert(at / block);
    return {};
  }

  Result<> remove(std::uint64_t segment) override {
    auto permitted = ask(Change::remove);
    if (permitted) folder_->names_.erase(segment);
    return permitted;
  }

  Result<> sync(std::uint64_t segment) override {
    return sync_by(Change::sync, [&] {
      if (File* file = find(segment)) file->synced = file->now;
    });
  }

  Result<> sync_names() override {
    return sync_by(Change::sync_names, [&] {
      folder_->synced_names_ = folder_->names_;
      folder_->drop_unnamed_files();
    });
  }

  Result<> sync_own_name() override {
    return sync_by(Change::sync_own_name, [&] { folder_->own_name_synced_ = folder_->exists_; });
  }

  Result<> read(const SegmentPlace& from, std::span<std::uint8_t> into) const override {
    const File* file = find(from.segment);
    if (file == nullptr || from.offset + into.size() > file->now.bytes.size()) {
      return failure("{} is damaged: the file is {}", path_of(from.segment),
                     file == nullptr ? "missing" : "cut short");
    }
    std::ranges::copy(ByteView{file->now.bytes}.subspan(from.offset, into.size()), into.begin());
    return {};
  }

  Result<Filled> filled(std::uint64_t segment) const override {
    const File* file = find(segment);
    if (file == nullptr) return Filled{};
    std::vector<SegmentStretch> stretches;
    std::uint64_t from = 0;
    const auto add_until = [&](std::uint64_t to) {
      if (from < to) stretches.push_back({from, to - from});
      from = to + folder_->block_bytes_;
    };
    for (const std::uint64_t hole : file->now.holes) add_until(hole * folder_->block_bytes_);
    add_until(file->now.bytes.size());
    return Filled{std::move(stretches)};
  }

 private:
  Result<> ask(Change change) const {
    return folder_->permit ? folder_->permit(change) : Result<>{};
  }

  template <class Action>
  Result<> sync_by(Change change, const Action& action) const {
    auto permitted = ask(change);
    if (permitted && folder_->skipped != change) action();
    return permitted;
  }

  File* find(std::uint64_t segment) const {
    const auto name = folder_->names_.find(segment);
    return name == folder_->names_.end() ? nullptr : &folder_->files_.at(name->second);
  }

  Content& last_made(std::uint64_t segment) const {
    invariant(segment == made_, "only the segment that was made last is written");
    return folder_->files_.at(folder_->names_.at(segment)).now;
  }

  std::shared_ptr<MemorySegments> folder_;
  std::uint64_t made_ = 0;
};

std::unique_ptr<SegmentFolder> MemorySegments::mount() {
  return std::make_unique<Mount>(shared_from_this());
}

std::set<std::uint64_t> MemorySegments::names() const {
  std::set<std::uint64_t> segments;
  for (const auto& [segment, serial] : names_) segments.insert(segment);
  return segments;
}

void MemorySegments::resize(Content& content, std::uint64_t size) const {
  content.bytes.resize(size);
  content.holes.erase(content.holes.lower_bound(size / block_bytes_), content.holes.end());
}

MemorySegments::Content MemorySegments::torn(const File& file, Random& random) const {
  const std::uint64_t low = std::min(file.now.bytes.size(), file.synced.bytes.size());
  const std::uint64_t high = std::max(file.now.bytes.size(), file.synced.bytes.size());
  const std::array sizes{low, high, low + random.below(high - low + 1)};
  const std::uint64_t size = sizes.at(random.below(sizes.size()));
  Content left;
  for (std::uint64_t block = 0; block * block_bytes_ < size; ++block) {
    const Content& source = random.one_in(2) ? file.now : file.synced;
    if (source.holes.contains(block)) left.holes.insert(block);
    for (auto at = block * block_bytes_; at < (block + 1) * block_bytes_; ++at) {
      left.bytes.push_back(at < source.bytes.size() ? source.bytes[at]
                                                    : static_cast<std::uint8_t>(random.next()));
    }
  }
  resize(left, size);
  return left;
}

void MemorySegments::crash(Random& random) {
  std::set<std::uint64_t> segments = names();
  for (const auto& [segment, serial] : synced_names_) segments.insert(segment);
  if (!own_name_synced_ && random.one_in(2)) {
    exists_ = false;
    segments.clear();
  }
  Names left;
  for (const std::uint64_t segment : segments) {
    const Names& source = random.one_in(2) ? names_ : synced_names_;
    if (const auto name = source.find(segment); name != source.end()) left.insert(*name);
  }
  synced_names_ = names_ = left;
  own_name_synced_ = exists_;
  drop_unnamed_files();
  for (auto& [serial, file] : files_) {
    if (file.now != file.synced) file.synced = file.now = torn(file, random);
  }
}

void MemorySegments::drop_unnamed_files() {
  std::set<std::uint64_t> named;
  for (const auto& [segment, serial] : names_) named.insert(serial);
  std::erase_if(files_, [&](const auto& file) { return !named.contains(file.first); });
}

}  // namespace mesh::sim
