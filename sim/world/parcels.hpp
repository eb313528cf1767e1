// Simulated inputs of single items: the disk that has them, and a worker's wait for one.
#pragma once

#include <memory>
#include <optional>

#include "base/actor.hpp"
#include "base/error.hpp"

namespace mesh::sim {

std::unique_ptr<Actor> make_parcel_disk();

class ParcelWait {
 public:
  /// Whether that item's parcel has come. If not, it is asked for, unless it is on its way.
  bool take(std::uint64_t position, Context& context);

  enum class News : std::uint8_t { none, arrived, wrong_bytes };
  /// A chunk from the courier, or its refusal.
  Result<News> on_mail(const Envelope& mail, Context& context);

 private:
  std::optional<std::uint64_t> position_;
  std::uint64_t tag_ = 0;
  std::uint64_t received_ = 0;
};

}  // namespace mesh::sim
