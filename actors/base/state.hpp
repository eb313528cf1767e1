// How a class lists its fields once, so that its state can be saved, loaded and printed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/payload.hpp"

/// Goes in the public part of a class, and names every field that its behaviour depends on. The
/// simulator shows up one that is left out. The code is made only where base/state_walk.hpp is
/// used.
#define MESH_STATE(...)                       \
  template <class Walker>                     \
  void walk_fields(Walker& walker) {          \
    walker.fields(#__VA_ARGS__, __VA_ARGS__); \
  }

namespace mesh {

/// Is shown a state, value by value and depth first. One that loads overwrites each value. A name
/// is empty for the elements of a list.
class Archive {
 public:
  Archive() = default;
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  virtual ~Archive() = default;

  enum class Number : std::uint8_t { natural, integer, real, flag, duration, instant };

  virtual bool loads() const = 0;
  /// `bits` is the value, widened or reinterpreted to 64 bits.
  virtual void number(std::string_view name, Number sort, std::uint64_t& bits) = 0;
  virtual void text(std::string_view name, std::string& text) = 0;
  virtual void bytes(std::string_view name, Bytes& bytes) = 0;
  virtual void message(std::string_view name, Payload& message) = 0;
  /// Each is matched by `end`.
  virtual void begin_record(std::string_view name) = 0;
  virtual void begin_list(std::string_view name, std::size_t& count) = 0;
  virtual void end() = 0;
};

}  // namespace mesh
