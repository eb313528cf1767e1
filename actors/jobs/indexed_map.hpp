// An ordered map with a hash index beside it. A descent through a large tree misses the cache at
// each level, and a hash table alone has no order that a replay could rely on.
#pragma once

#include <map>
#include <unordered_map>
#include <utility>

namespace mesh {

template <class Key, class Value>
class IndexedMap {
  using Map = std::map<Key, Value>;

 public:
  using key_type = Key;
  using mapped_type = Value;
  using value_type = typename Map::value_type;
  using iterator = typename Map::iterator;
  using const_iterator = typename Map::const_iterator;

  IndexedMap() = default;
  IndexedMap(const IndexedMap&) = delete;
  IndexedMap& operator=(const IndexedMap&) = delete;
  ~IndexedMap() = default;

  iterator begin() { return map_.begin(); }
  iterator end() { return map_.end(); }
  const_iterator begin() const { return map_.begin(); }
  const_iterator end() const { return map_.end(); }
  bool empty() const { return map_.empty(); }
  std::size_t size() const { return map_.size(); }

  bool contains(Key key) const { return index_.contains(key); }
  Value& at(Key key) { return index_.at(key)->second; }
  const Value& at(Key key) const { return index_.at(key)->second; }
  iterator find(Key key) {
    const auto found = index_.find(key);
    return found == index_.end() ? map_.end() : found->second;
  }
  const_iterator find(Key key) const {
    const auto found = index_.find(key);
    return found == index_.end() ? map_.end() : const_iterator{found->second};
  }

  /// Quickest for a key above all others.
  std::pair<iterator, bool> try_emplace(Key key) {
    const auto [place, is_new] = index_.try_emplace(key);
    if (is_new) place->second = map_.try_emplace(map_.end(), key);
    return {place->second, is_new};
  }
  Value& operator[](Key key) { return try_emplace(key).first->second; }
  void insert(const_iterator /*hint*/, std::pair<Key, Value> entry) {
    (*this)[entry.first] = std::move(entry.second);
  }
  void erase(Key key) {
    if (const auto entry = index_.extract(key)) map_.erase(entry.mapped());
  }
  void clear() {
    index_.clear();
    map_.clear();
  }

 private:
  Map map_;
  std::unordered_map<Key, iterator> index_;
};

}  // namespace mesh
