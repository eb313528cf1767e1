// Each feed has a thread, so that a slow reading holds up no other.
#include "feeds.hpp"

#include <algorithm>
#include <set>
#include <thread>

#include "settings.hpp"

namespace mesh::web {

struct Feed {
  std::shared_ptr<Reader> reader;
  Query query;
  /// One line of JSON. Replaced only when it differs.
  std::shared_ptr<const std::string> latest;
  std::set<std::condition_variable*> watchers;
};

Watcher::~Watcher() {
  const std::lock_guard lock(feeds_.mutex_);
  for (const Watch& one : watches_) one.feed->watchers.erase(&changed_);
}

Result<> Watcher::watch(const std::shared_ptr<Reader>& reader, const Target& target, Query query) {
  const std::lock_guard lock(feeds_.mutex_);
  auto& all = feeds_.feeds_;
  const Feeds::Key key{reader.get(), target};
  if (!all.contains(key)) {
    const auto own = std::count_if(all.begin(), all.end(),
                                   [&](const auto& one) { return one.second->reader == reader; });
    if (all.size() >= settings.max_feeds ||
        static_cast<std::size_t>(own) >= settings.max_user_feeds) {
      return unavailable("{} different routes may be watched, and {} by one user; close a page",
                         settings.max_feeds, settings.max_user_feeds);
    }
    const auto feed = std::make_shared<Feed>(Feed{.reader = reader, .query = std::move(query)});
    std::thread([&feeds = feeds_, key, feed] { feeds.run(key, *feed); }).detach();
    all[key] = feed;
  }
  watches_.push_back({.feed = all[key]});
  all[key]->watchers.insert(&changed_);
  return {};
}

std::string Watcher::events(Duration patience) {
  const auto is_behind = [](const Watch& one) { return one.sent != one.feed->latest; };
  std::vector<std::size_t> news;
  std::unique_lock lock(feeds_.mutex_);
  changed_.wait_for(lock, patience, [&] { return std::ranges::any_of(watches_, is_behind); });
  for (std::size_t at = 0; at < watches_.size(); ++at) {
    if (is_behind(watches_[at])) news.push_back(at);
    watches_[at].sent = watches_[at].feed->latest;
  }
  lock.unlock();
  std::string text;
  for (const std::size_t at : news) {
    text += fmt::format("event: {}\ndata: {}\n\n", at, *watches_[at].sent);
  }
  return text;
}

void Feeds::run(const Key& key, Feed& feed) {
  Instant due = cli::now();
  std::unique_lock lock(mutex_);
  while (!feed.watchers.empty()) {
    lock.unlock();
    std::string json = feed.reader->read(feed.query, due).body;
    if (json.ends_with('\n')) json.pop_back();
    lock.lock();
    if (!feed.latest || *feed.latest != json) {
      feed.latest = std::make_shared<const std::string>(std::move(json));
      for (std::condition_variable* watcher : feed.watchers) watcher->notify_one();
    }
    lock.unlock();
    // All feeds keep one beat, so that they share the list of members.
    due = Instant{(cli::now().time_since_epoch() / settings.refresh + 1) * settings.refresh};
    std::this_thread::sleep_until(due);
    lock.lock();
  }
  feeds_.erase(key);
}

}  // namespace mesh::web
