// How the blob book is read after a start, and what it recalls meanwhile for a message.
#include <algorithm>
#include <array>

#include "blobs/blob_book.hpp"
#include "store/blob_files.hpp"

namespace mesh {
namespace {

/// They name what is in use now, so their names are few, and any command of theirs may change any.
constexpr std::array standing_sorts{msg::NamerSort::service, msg::NamerSort::policy};

/// Every hash that the message has as a string, also in a buffer within it. Unlike a list of the
/// fields that hold hashes, this cannot overlook one.
std::vector<ShortHash> hashes_in(const Payload& message) {
  constexpr std::size_t digits = 64;
  // FlatBuffers puts a string's length before it, in four bytes with the lowest first.
  constexpr std::array<char, 4> length{digits, 0, 0, 0};
  std::vector<ShortHash> found;
  for (std::string_view rest = as_text(message.bytes());;) {
    const std::size_t place = rest.find({length.data(), length.size()});
    if (place == std::string_view::npos) return found;
    rest.remove_prefix(place + length.size());
    const std::string text{rest.substr(0, digits)};
    if (is_blob_hash(text)) found.push_back(blob_rows::shorten(text));
  }
}

}  // namespace

std::vector<msg::Space> BlobBook::restores_from() const {
  return {msg::Space::blob_count};
}

std::vector<msg::Space> BlobBook::recalls_from() const {
  return {msg::Space::blobs, msg::Space::blob_names};
}

void BlobBook::clear() {
  entries_.clear();
  names_.clear();
  count_ = 0;
  partial_ = Partial{};
  watched_ = false;
}

bool BlobBook::restore(const msg::Row& row) {
  if (knows(row.key)) return true;
  if (row.key == blob_rows::count()) {
    const auto count = decode<msg::BlobCount>(row.value);
    if (count) count_ = count->blobs;
    return count.has_value();
  }
  if (row.key.space() == msg::Space::blobs) {
    auto blob = decode<msg::NamedBlob>(row.value);
    if (!blob) return false;
    Entry& entry = entries_.try_emplace(entries_.end(), blob_rows::shorten(blob->hash))->second;
    entry.hash = std::move(blob->hash);
    entry.holders = std::move(blob->holders);
    entry.bands = blob->bands;
    return true;
  }
  const auto stored = decode<msg::BlobNames>(row.value);
  if (!stored) return false;
  const ShortHash key = blob_rows::shorten(stored->hash);
  std::set<Namer>& namers = entries_[key].namers;
  for (const msg::BlobName& one : stored->names) {
    const Namer namer{stored->sort, one.id};
    namers.insert(namers.end(), namer);
    names_.emplace_hint(names_.end(), std::pair{namer, key},
                        Name{.upkeep = one.upkeep, .items = RangeSet{one.items}});
  }
  return true;
}

Result<> BlobBook::filled() {
  partial_.reset();
  const bool agree = std::all_of(entries_.begin(), entries_.end(), [](const auto& one) {
    return one.second.bands > 0 && one.second.namers.size() >= one.second.bands;
  });
  if (agree && entries_.size() == count_) return {};
  return failure("the database is damaged: its records of {} blobs disagree with their names",
                 count_);
}

bool BlobBook::knows(const msg::Key& row) const {
  return !partial_ || partial_->rows.knows(row);
}

bool BlobBook::knows(const Namer& namer) const {
  return !partial_ || partial_->namers.contains(namer) || partial_->sorts.contains(namer.sort);
}

bool BlobBook::prepare(const Payload& message) {
  if (!partial_) return true;
  if (message.is<msg::SurveyBlobs>() || message.is<msg::HeldBlobsQuery>() ||
      message.is<msg::BlobStandingsQuery>()) {
    return false;
  }
  for (const msg::NamerSort sort : standing_sorts) {
    if (!partial_->sorts.contains(sort) && have_names({sort, 0}, {sort, UINT64_MAX})) {
      partial_->sorts.insert(sort);
    }
  }
  std::erase_if(partial_->required, [this](const Namer& namer) { return have(namer); });
  bool has_all = partial_->sorts.size() == standing_sorts.size() && partial_->required.empty();
  for (const ShortHash& key : hashes_in(message)) {
    has_all = partial_->rows.want(blob_rows::blob(key)) && has_all;
  }
  return has_all;
}

bool BlobBook::have(const Namer& namer) {
  if (knows(namer)) return true;
  if (!have_names(namer, namer)) return false;
  partial_->namers.insert(namer);
  return true;
}

bool BlobBook::have(const Namer& namer, const Payload& message) {
  if (!partial_) return true;
  bool has_all = true;
  for (const ShortHash& key : hashes_in(message)) {
    has_all = partial_->rows.want(blob_rows::names(namer, key)) && has_all;
  }
  return has_all;
}

bool BlobBook::have_names(const Namer& first, const Namer& last) {
  KnownBlobRows& rows = partial_->rows;
  const Range bands{blob_rows::band_of(first), blob_rows::band_of(last) + 1};
  // A long recall takes many steps, and the names are not to be gone through in each.
  if (!rows.want(bands) || rows.is_reading()) return false;
  bool has_all = true;
  for (auto place = names_.lower_bound({first, {}});
       place != names_.end() && place->first.first <= last; ++place) {
    has_all = rows.want(blob_rows::blob(place->first.second)) && has_all;
  }
  return has_all;
}

void BlobBook::require(const Namer& namer) {
  if (partial_) partial_->required.insert(namer);
}

void BlobBook::note_new(const Namer& namer) {
  if (partial_) partial_->namers.insert(namer);
}

std::vector<msg::KeySpan> BlobBook::begin_recall(std::uint64_t /*written*/) {
  return partial_ ? partial_->rows.begin_reading() : std::vector<msg::KeySpan>{};
}

Result<> BlobBook::end_recall() {
  if (partial_) partial_->rows.end_reading();
  return {};
}

}  // namespace mesh
