// A parcel's size and bytes follow from its item's position, so each chunk can be checked.
#include "world/parcels.hpp"

#include "files/settings.hpp"
#include "schema/parcels.hpp"

namespace mesh::sim {
namespace {

constexpr std::uint64_t chunk_bytes = file_settings.chunk_bytes;

/// Now and then more than a window.
std::uint64_t size_of(std::uint64_t position) {
  return 1 + position % 100 + (position % 64 == 3 ? (file_settings.window + 1) * chunk_bytes : 0);
}

msg::ParcelChunk chunk_of(std::uint64_t position, std::uint64_t offset) {
  const std::uint64_t size = size_of(position);
  return {.size = size,
          .offset = offset,
          .bytes = Bytes(std::min(chunk_bytes, size - std::min(size, offset)),
                         static_cast<std::uint8_t>(position + offset / chunk_bytes))};
}

class Disk final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override {
    if (const auto read = mail.payload.as<msg::ReadParcel>()) {
      context.send_bulk(context.sender(), chunk_of(read->position, read->offset), context.tag());
    }
  }
};

}  // namespace

std::unique_ptr<Actor> make_parcel_disk() {
  return std::make_unique<Disk>();
}

bool ParcelWait::take(std::uint64_t position, Context& context) {
  if (position_ == position) {
    if (received_ < size_of(position)) return false;
    position_.reset();
    return true;
  }
  position_ = position;
  received_ = 0;
  context.send(local(Role::courier), msg::WantParcel{.position = position}, ++tag_);
  return false;
}

Result<ParcelWait::News> ParcelWait::on_mail(const Envelope& mail, Context& context) {
  if (mail.tag != tag_) return News::none;
  if (auto refusal = mail.payload.as<msg::Failure>()) return std::move(*refusal);
  const auto chunk = mail.payload.as<msg::ParcelChunk>();
  if (!position_ || !chunk || !(*chunk == chunk_of(*position_, received_)))
    return News::wrong_bytes;
  received_ += chunk->bytes.size();
  context.reply(msg::ParcelTaken{});
  return received_ == chunk->size ? News::arrived : News::none;
}

}  // namespace mesh::sim
