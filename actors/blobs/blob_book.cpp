// Names come and go, a blob leaves the book with its last, and members ask where they stand.
#include "blobs/blob_book.hpp"

#include <algorithm>

#include "store/blob_files.hpp"

namespace mesh {
namespace {

using blob_rows::shorten;

constexpr const char* recalled_first = "a blob's rows are recalled before they are used";

bool lists(const std::vector<MemberId>& holders, MemberId member) {
  return std::find(holders.begin(), holders.end(), member) != holders.end();
}

}  // namespace

std::optional<Payload> BlobBook::apply(const Payload& command, Applying& applying) {
  const auto noted = command.as<msg::NoteCopies>();
  if (!noted) return std::nullopt;
  for (const msg::BlobCopy& copy : noted->copies) note(copy, applying);
  return msg::Done{};
}

void BlobBook::note(const msg::BlobCopy& copy, Applying& applying) {
  if (find(copy.hash) == nullptr) return;
  Entry& entry = entries_.at(shorten(copy.hash));
  if (copy.held ? !add_holder(entry, copy.member) : std::erase(entry.holders, copy.member) == 0) {
    return;
  }
  put(entry, applying);
  tell_curator(entry, applying.context);
}

bool BlobBook::add_holder(Entry& entry, MemberId member) const {
  if (member == MemberId::none || lists(entry.holders, member)) return false;
  if (entry.holders.size() >= settings_.max_holders) entry.holders.erase(entry.holders.begin());
  entry.holders.push_back(member);
  return true;
}

void BlobBook::name(const Namer& namer, const Claim& claim, Applying& applying) {
  if (!is_blob_hash(claim.hash)) return;
  const ShortHash key = shorten(claim.hash);
  invariant(knows(blob_rows::blob(key)) && knows(blob_rows::names(namer, key)), recalled_first);
  const auto [place, is_new] = entries_.try_emplace(key, Entry{.hash = claim.hash});
  if (is_new) {
    ++count_;
    put_count(applying);
  }
  Entry& entry = place->second;
  bool has_new_holder = false;
  for (const MemberId holder : claim.holders) has_new_holder |= add_holder(entry, holder);

  Name& one = names_[{namer, key}];
  const bool is_new_name = entry.namers.insert(namer).second;
  const bool grows = claim.upkeep > one.upkeep || !claim.items.empty();
  one.upkeep = std::max(one.upkeep, claim.upkeep);
  one.items.insert(claim.items);
  const std::size_t in_band = is_new_name || grows ? write_names(namer, key, applying) : 0;
  const bool is_new_band = is_new_name && in_band == 1;
  if (is_new_band) ++entry.bands;
  if (is_new_band || has_new_holder) put(entry, applying);
  if (is_new_name || grows || has_new_holder) tell_curator(entry, applying.context);
}

void BlobBook::name_only(const Namer& namer, const std::vector<Claim>& claims, Applying& applying) {
  for (const Claim& claim : claims) name(namer, claim, applying);
  auto place = names_of(namer);
  while (place != names_.end() && place->first.first == namer) {
    const bool stays = std::any_of(claims.begin(), claims.end(), [&](const Claim& claim) {
      return shorten(claim.hash) == place->first.second;
    });
    place = stays ? std::next(place) : drop(place, applying);
  }
}

void BlobBook::release(const Namer& namer, const std::string& hash, Applying& applying) {
  const auto place = name_of(namer, hash);
  if (place != names_.end()) drop(place, applying);
}

void BlobBook::release_within(const Namer& namer, const RangeSet& items, Applying& applying) {
  auto place = names_of(namer);
  while (place != names_.end() && place->first.first == namer) {
    const RangeSet& own = place->second.items;
    const bool goes = !own.empty() && place->second.upkeep == msg::Upkeep::pair &&
                      items.within(own).count() == own.count();
    place = goes ? drop(place, applying) : std::next(place);
  }
}

RangeSet BlobBook::take_items(const Namer& namer, const std::string& hash, Applying& applying) {
  const auto place = name_of(namer, hash);
  if (place == names_.end() || place->second.items.empty()) return {};
  RangeSet items = std::exchange(place->second.items, {});
  write_names(namer, place->first.second, applying);
  return items;
}

BlobBook::Names::iterator BlobBook::name_of(const Namer& namer, const std::string& hash) {
  const ShortHash key = shorten(hash);
  invariant(knows(namer) || (knows(blob_rows::blob(key)) && knows(blob_rows::names(namer, key))),
            recalled_first);
  return names_.find({namer, key});
}

BlobBook::Names::iterator BlobBook::names_of(const Namer& namer) {
  invariant(knows(namer), recalled_first);
  return names_.lower_bound({namer, {}});
}

BlobBook::Names::iterator BlobBook::drop(Names::iterator name, Applying& applying) {
  const auto [namer, key] = name->first;
  Entry& entry = entries_.at(key);
  entry.namers.erase(namer);
  if (write_names(namer, key, applying) > 0) return names_.erase(name);
  if (--entry.bands > 0) {
    put(entry, applying);
  } else {
    applying.erase(blob_rows::blob(key), blob_rows::blob(key));
    entries_.erase(key);
    --count_;
    put_count(applying);
  }
  return names_.erase(name);
}

void BlobBook::put(const Entry& entry, Applying& applying) {
  applying.put(blob_rows::blob(shorten(entry.hash)),
               msg::NamedBlob{.hash = entry.hash, .holders = entry.holders, .bands = entry.bands});
}

void BlobBook::put_count(Applying& applying) const {
  if (count_ == 0) {
    applying.erase(blob_rows::count(), blob_rows::count());
  } else {
    applying.put(blob_rows::count(), msg::BlobCount{.blobs = count_});
  }
}

/// Brings up to date the row that has, or had, this name. Returns how many names are in it.
std::size_t BlobBook::write_names(const Namer& namer, const ShortHash& key,
                                  Applying& applying) const {
  using blob_rows::namers_per_band;
  const Entry& entry = entries_.at(key);
  const std::uint64_t first = namer.id - namer.id % namers_per_band;
  const auto end = entry.namers.upper_bound({namer.sort, first + (namers_per_band - 1)});
  msg::BlobNames stored{.sort = namer.sort, .hash = entry.hash};
  for (auto place = entry.namers.lower_bound({namer.sort, first}); place != end; ++place) {
    const Name& one = names_.at({*place, key});
    stored.names.push_back({.id = place->id, .upkeep = one.upkeep, .items = one.items.ranges()});
  }
  const msg::Key row = blob_rows::names(namer, key);
  if (stored.names.empty()) {
    applying.erase(row, row);
  } else {
    applying.put(row, stored);
  }
  return stored.names.size();
}

void BlobBook::tell_curator(const Entry& entry, Context& context) const {
  if (watched_) context.send(local(Role::curator), msg::BlobNews{.blobs = {summary(entry)}});
}

const BlobBook::Entry* BlobBook::find(const std::string& hash) const {
  invariant(!partial_ || !is_blob_hash(hash) || knows(blob_rows::blob(shorten(hash))),
            recalled_first);
  return find_so_far(hash);
}

const BlobBook::Entry* BlobBook::find_so_far(const std::string& hash) const {
  const auto found = entries_.find(shorten(hash));
  return found == entries_.end() || found->second.hash != hash ? nullptr : &found->second;
}

BlobBook::Tally BlobBook::tally(const Namer& namer) const {
  invariant(knows(namer), recalled_first);
  Tally counted;
  for (auto place = names_.lower_bound({namer, {}});
       place != names_.end() && place->first.first == namer; ++place) {
    const std::vector<MemberId>& holders = entries_.at(place->first.second).holders;
    const auto copies = std::count_if(holders.begin(), holders.end(),
                                      [&](MemberId holder) { return !absent_.contains(holder); });
    ++counted.blobs;
    if (place->second.upkeep == msg::Upkeep::pair && copies < 2) ++counted.degraded;
  }
  return counted;
}

msg::NamedBlob BlobBook::summary(const Entry& entry) const {
  msg::NamedBlob blob{.hash = entry.hash, .holders = entry.holders};
  const ShortHash key = shorten(entry.hash);
  for (const Namer& namer : entry.namers) {
    const Name& one = names_.at({namer, key});
    blob.upkeep = std::max(blob.upkeep, one.upkeep);
    // A program may be named by every job there is, and nothing can make it again.
    if (blob.upkeep == msg::Upkeep::voters) break;
    blob.replaceable = blob.replaceable || !one.items.empty() || namer.sort == msg::NamerSort::sum;
  }
  return blob;
}

msg::BlobStanding BlobBook::standing(const std::string& hash, MemberId member) const {
  const Entry* entry = find(hash);
  if (entry == nullptr) return msg::BlobStanding::unnamed;
  // While the book knows of fewer than two copies, any other may be the one that matters.
  const auto known = std::count_if(entry->holders.begin(), entry->holders.end(),
                                   [&](MemberId holder) { return !absent_.contains(holder); });
  const bool counts =
      known < 2 || lists(entry->holders, member) || summary(*entry).upkeep == msg::Upkeep::own;
  return counts ? msg::BlobStanding::held : msg::BlobStanding::spare;
}

bool BlobBook::handle(const Payload& message, const Asker& asker, bool leading, Context& context) {
  if (!leading) watched_ = false;
  if (!leading && message.is<msg::SurveyBlobs>()) return true;
  return dispatch<msg::BlobStandingsQuery, msg::HeldBlobsQuery, msg::SurveyBlobs>(
      message, [&](const auto& question) { context.answer(asker, answer(question)); });
}

std::map<ShortHash, BlobBook::Entry>::const_iterator BlobBook::after(
    const std::string& hash) const {
  return hash.empty() ? entries_.begin() : entries_.upper_bound(shorten(hash));
}

Payload BlobBook::answer(const msg::BlobStandingsQuery& query) const {
  msg::BlobStandings found;
  for (const std::string& hash : query.hashes) {
    found.standings.push_back(standing(hash, query.member));
  }
  return found;
}

Payload BlobBook::answer(const msg::HeldBlobsQuery& query) const {
  msg::HeldBlobs page;
  std::size_t seen = 0;
  for (auto place = after(query.after); place != entries_.end(); ++place, ++seen) {
    // The next page begins after this one's last hash, so one with none has to go on.
    page.more = page.hashes.size() == settings_.page_blobs ||
                (seen >= settings_.page_scan && !page.hashes.empty());
    if (page.more) break;
    const Entry& entry = place->second;
    if (lists(entry.holders, query.member)) page.hashes.push_back(entry.hash);
  }
  return page;
}

Payload BlobBook::answer(const msg::SurveyBlobs& survey) {
  watched_ = true;
  absent_ = {survey.absent.begin(), survey.absent.end()};
  msg::BlobPage page;
  for (auto place = after(survey.after); place != entries_.end(); ++place) {
    page.more = page.blobs.size() == settings_.page_blobs;
    if (page.more) break;
    page.blobs.push_back(summary(place->second));
  }
  return page;
}

}  // namespace mesh
