// An ordered map with a hash index beside it. A descent through a large tree misses the cache at
// each level, and a hash table alone has no order that a replay could rely on.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <list>
#include <map>
#include <stdexcept>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace mesh {

/// A key is a number, an id, or a class with a `hash()`.
template <class Key, class Value, class Map = std::map<Key, Value>>
class IndexedMap {
 public:
  using key_type = Key;
  using mapped_type = Value;
  using value_type = typename Map::value_type;
  using iterator = typename Map::iterator;
  using const_iterator = typename Map::const_iterator;

  IndexedMap() = default;
  IndexedMap(const IndexedMap& other) {
    for (const auto& [key, value] : other) (*this)[key] = value;
  }
  IndexedMap(IndexedMap&&) noexcept = default;
  IndexedMap& operator=(IndexedMap other) noexcept {
    map_.swap(other.map_);
    slots_.swap(other.slots_);
    return *this;
  }
  ~IndexedMap() = default;

  const Map& ordered() const { return map_; }
  iterator begin() { return map_.begin(); }
  iterator end() { return map_.end(); }
  const_iterator begin() const { return map_.begin(); }
  const_iterator end() const { return map_.end(); }
  bool empty() const { return map_.empty(); }
  std::size_t size() const { return map_.size(); }

  bool contains(const Key& key) const { return lookup(key) != nullptr; }
  Value& at(const Key& key) { return existing(key)->second; }
  const Value& at(const Key& key) const { return existing(key)->second; }
  iterator find(const Key& key) {
    const Slot* slot = lookup(key);
    return slot == nullptr ? map_.end() : slot->entry;
  }
  const_iterator find(const Key& key) const {
    const Slot* slot = lookup(key);
    return slot == nullptr ? map_.end() : const_iterator{slot->entry};
  }

  /// Quickest for a key above all others.
  std::pair<iterator, bool> try_emplace(const Key& key) {
    if (2 * map_.size() >= slots_.size()) grow();
    const std::uint64_t hash = hash_of(key);
    Slot& slot = slots_[probe(hash, key)];
    const bool is_new = slot.is_free();
    if (is_new) slot = {hash, add_entry(key)};
    return {slot.entry, is_new};
  }
  Value& operator[](const Key& key) { return try_emplace(key).first->second; }
  void insert(const_iterator /*hint*/, std::pair<Key, Value>&& entry) {
    (*this)[entry.first] = std::move(entry.second);
  }
  void erase(const Key& key) {
    if (empty()) return;
    std::size_t hole = probe(hash_of(key), key);
    if (slots_[hole].is_free()) return;
    map_.erase(slots_[hole].entry);
    // Those that follow move back, unless that would put one before its home.
    for (std::size_t next = wrap(hole + 1); !slots_[next].is_free(); next = wrap(next + 1)) {
      if (wrap(next - home_of(slots_[next].hash)) < wrap(next - hole)) continue;
      slots_[hole] = slots_[next];
      hole = next;
    }
    slots_[hole] = {};
  }
  /// Of an ArrivalMap: as if the entry had just been added.
  void move_to_back(const_iterator entry) { map_.splice(map_.end(), map_, entry); }
  void clear() {
    slots_.clear();
    map_.clear();
  }

 private:
  struct Slot {
    std::uint64_t hash = 0;
    iterator entry{};

    bool is_free() const { return entry == iterator{}; }
  };

  iterator add_entry(const Key& key) {
    if constexpr (requires { typename Map::key_type; }) {
      return map_.try_emplace(map_.end(), key);
    } else {
      return map_.emplace(map_.end(), std::piecewise_construct, std::tie(key), std::tuple<>{});
    }
  }
  /// No two numbers have the same.
  static std::uint64_t hash_of(const Key& key) {
    constexpr std::uint64_t golden = 0x9E3779B97F4A7C15U;
    if constexpr (std::is_class_v<Key>) {
      return key.hash() * golden;
    } else {
      return static_cast<std::uint64_t>(key) * golden;
    }
  }
  std::size_t home_of(std::uint64_t hash) const {
    return hash >> static_cast<unsigned>(std::countl_zero(std::uint64_t{slots_.size() - 1}));
  }
  std::size_t wrap(std::size_t place) const { return place & (slots_.size() - 1); }

  /// The key's slot, or the free one where it belongs.
  std::size_t probe(std::uint64_t hash, const Key& key) const {
    for (std::size_t place = home_of(hash);; place = wrap(place + 1)) {
      const Slot& slot = slots_[place];
      if (slot.is_free()) return place;
      if (slot.hash == hash && (!std::is_class_v<Key> || slot.entry->first == key)) return place;
    }
  }
  const Slot* lookup(const Key& key) const {
    if (empty()) return nullptr;
    const Slot& slot = slots_[probe(hash_of(key), key)];
    return slot.is_free() ? nullptr : &slot;
  }
  iterator existing(const Key& key) const {
    const Slot* slot = lookup(key);
    if (slot == nullptr) throw std::out_of_range("a key is missing from its map");
    return slot->entry;
  }
  void grow() {
    const std::size_t wider = std::max<std::size_t>(2 * slots_.size(), 8);
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(wider))) {
      if (slot.is_free()) continue;
      std::size_t place = home_of(slot.hash);
      while (!slots_[place].is_free()) place = wrap(place + 1);
      slots_[place] = slot;
    }
  }

  Map map_;
  /// None, or a power of two of which at most half are taken.
  std::vector<Slot> slots_;
};

/// In the order in which the keys were added, which needs no tree: a replay can rely on that too.
template <class Key, class Value>
using ArrivalMap = IndexedMap<Key, Value, std::list<std::pair<const Key, Value>>>;

}  // namespace mesh
