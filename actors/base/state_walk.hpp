// Shows any field to an archive: numbers, text, messages, containers, and classes with MESH_STATE.
#pragma once

#include <bit>
#include <chrono>
#include <cstring>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include "base/state.hpp"
#include "base/time.hpp"

namespace mesh {

class StateWalker {
 public:
  explicit StateWalker(Archive& archive) : archive_(archive) {}

  bool loads() const { return archive_.loads(); }
  Archive& archive() { return archive_; }

  /// `names` has commas between them.
  template <class... Fields>
  void fields(std::string_view names, Fields&... values) {
    (field(take_name(names), values), ...);
  }

  template <class T>
  void field(std::string_view name, T& value) {
    if constexpr (requires { value.walk_fields(*this); }) {
      archive_.begin_record(name);
      value.walk_fields(*this);
      archive_.end();
    } else if constexpr (Message<T>) {
      Payload packed = loads() ? Payload{} : encode(value);
      archive_.message(name, packed);
      if (loads()) value = packed.as<T>().value();
    } else if constexpr (requires {
                           value.clear();
                           value.begin();
                         }) {
      list(name, value);
    } else {
      scalar(name, value);
    }
  }

  void field(std::string_view name, std::string& value) { archive_.text(name, value); }
  void field(std::string_view name, Bytes& value) { archive_.bytes(name, value); }
  void field(std::string_view name, Payload& value) { archive_.message(name, value); }
  void field(std::string_view name, Duration& value) {
    auto count = value.count();
    number(name, Archive::Number::duration, count);
    value = Duration{count};
  }
  void field(std::string_view name, Instant& value) {
    auto count = value.time_since_epoch().count();
    number(name, Archive::Number::instant, count);
    value = Instant{Duration{count}};
  }

  template <class First, class Second>
  void field(std::string_view name, std::pair<First, Second>& value) {
    archive_.begin_record(name);
    // Only a copy of a key is ever loaded into; a key in its container is just read.
    field("key", const_cast<std::remove_const_t<First>&>(value.first));
    field("value", value.second);
    archive_.end();
  }

  template <class T>
  void field(std::string_view name, std::optional<T>& value) {
    maybe(name, value, [&] { value = T{}; });
  }

  template <class... Sorts>
  void field(std::string_view name, std::variant<std::monostate, Sorts...>& value) {
    std::size_t index = value.index();
    archive_.begin_record(name);
    field("index", index);
    std::size_t sort = 0;
    const auto visit = [&]<class Sort>() {
      if (++sort != index) return;
      if (loads()) value = Sort{};
      field("value", std::get<Sort>(value));
    };
    (visit.template operator()<Sorts>(), ...);
    archive_.end();
  }

  /// For an optional or a pointer. `make` gives it a value to load into.
  template <class Holder, class Make>
  void maybe(std::string_view name, Holder& holder, Make make) {
    std::size_t count = holder ? 1 : 0;
    archive_.begin_list(name, count);
    if (loads()) holder.reset();
    if (loads() && count > 0) make();
    if (count > 0) field({}, *holder);
    archive_.end();
  }

  /// For a map whose values have no default. `make` adds one for a key, and returns it.
  template <class Map, class Make>
  void entries(std::string_view name, Map& map, Make make) {
    std::size_t count = map.size();
    archive_.begin_list(name, count);
    if (loads()) map.clear();
    auto place = map.begin();
    for (std::size_t i = 0; i < count; ++i) {
      auto key = loads() ? typename Map::key_type{} : place->first;
      archive_.begin_record({});
      field("key", key);
      field("value", loads() ? make(key) : (place++)->second);
      archive_.end();
    }
    archive_.end();
  }

 private:
  [[gnu::noinline]] static std::string_view take_name(std::string_view& names) {
    const std::size_t comma = names.find(',');
    std::string_view name = names.substr(0, comma);
    names.remove_prefix(comma == std::string_view::npos ? names.size() : comma + 2);
    if (name.ends_with('_')) name.remove_suffix(1);
    return name;
  }

  template <class T>
  void number(std::string_view name, Archive::Number sort, T& value) {
    auto bits = static_cast<std::uint64_t>(value);
    archive_.number(name, sort, bits);
    if (loads()) value = static_cast<T>(bits);
  }

  template <class T>
  void scalar(std::string_view name, T& value) {
    if constexpr (std::is_same_v<T, double>) {
      auto bits = std::bit_cast<std::uint64_t>(value);
      archive_.number(name, Archive::Number::real, bits);
      value = std::bit_cast<double>(bits);
    } else if constexpr (std::is_same_v<T, bool>) {
      number(name, Archive::Number::flag, value);
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      number(name, std::is_signed_v<T> ? Archive::Number::integer : Archive::Number::natural,
             value);
    } else if constexpr (requires {
                           value.first();
                           value.end();
                         }) {
      std::uint64_t first = value.first();
      std::uint64_t end = value.end();
      archive_.begin_record(name);
      fields("first, end", first, end);
      archive_.end();
      value = {first, end};
    } else {
      // A FlatBuffers struct, whose padding is always zero.
      static_assert(
          requires { T::GetFullyQualifiedName(); }, "this type needs MESH_STATE");
      Bytes raw_bytes(sizeof value);
      std::memcpy(raw_bytes.data(), &value, sizeof value);
      archive_.bytes(name, raw_bytes);
      raw_bytes.resize(sizeof value);
      std::memcpy(&value, raw_bytes.data(), sizeof value);
    }
  }

  template <class Container>
  void list(std::string_view name, Container& container) {
    std::size_t count = container.size();
    archive_.begin_list(name, count);
    if (loads()) {
      container.clear();
      for (; count > 0; --count) load_element(container);
    } else {
      using Element = typename Container::value_type;
      for (auto& element : container) field({}, const_cast<Element&>(element));
    }
    archive_.end();
  }

  template <class Container>
  void load_element(Container& container) {
    if constexpr (requires { typename Container::mapped_type; }) {
      std::pair<typename Container::key_type, typename Container::mapped_type> entry{};
      field({}, entry);
      container.insert(container.end(), std::move(entry));
    } else {
      typename Container::value_type element{};
      field({}, element);
      if constexpr (requires { container.push_back(std::move(element)); }) {
        container.push_back(std::move(element));
      } else {
        container.insert(container.end(), std::move(element));
      }
    }
  }

  Archive& archive_;
};

/// The body of `Actor::show_state` for a class with MESH_STATE.
template <class T>
bool walk_state(T& owner, Archive& archive) {
  StateWalker(archive).field({}, owner);
  return true;
}

}  // namespace mesh
