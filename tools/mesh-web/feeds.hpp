// Readings that are taken again and again while somebody watches, once for all who do.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "reader.hpp"

namespace mesh::web {

class Feeds;
struct Feed;

/// One stream's view of its feeds.
class Watcher {
 public:
  explicit Watcher(Feeds& feeds) : feeds_(feeds) {}
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  ~Watcher();

  /// Fails past the limits on feeds.
  Result<> watch(const std::shared_ptr<Reader>& reader, const Target& target, Query query);
  /// The events for whatever has changed since the last call, or nothing after `patience`. One who
  /// comes late gets only the latest of each, so nothing piles up.
  std::string events(Duration patience);

 private:
  struct Watch {
    std::shared_ptr<Feed> feed;
    std::shared_ptr<const std::string> sent;
  };

  Feeds& feeds_;
  std::vector<Watch> watches_;
  std::condition_variable changed_;
};

/// It must last as long as the process, since each feed's thread ends in its own time.
class Feeds {
 private:
  friend Watcher;
  using Key = std::pair<const Reader*, Target>;

  void run(const Key& key, Feed& feed);

  std::mutex mutex_;
  std::map<Key, std::shared_ptr<Feed>> feeds_;
};

}  // namespace mesh::web
