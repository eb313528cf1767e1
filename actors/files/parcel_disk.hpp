// The courier's way to the disk: it reads items' inputs, and removes what workers leave.
#pragma once

#include <string>
#include <vector>

#include "base/actor.hpp"
#include "exec/parcel_reader.hpp"
#include "files/parcel_deputies.hpp"

namespace mesh {

class ParcelDisk final : public Actor {
 public:
  explicit ParcelDisk(const WorkerSettings& settings);

  void receive(const Envelope& mail, Context& context) override;
  bool blocks() const override { return true; }

 private:
  void on(const msg::Start& start, Context& context);
  void on(const msg::ReadParcel& read, Context& context);
  void on(const msg::RemoveFiles& remove, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void remove(const std::string& path) const;

  std::string spool_;
  MemberUsers users_;
  /// Listed before any new worker can exist, and removed on this actor's own thread.
  std::vector<std::string> leftovers_;
  /// For the member's own user, and for all others.
  ParcelReader reader_;
  ParcelDeputies deputies_;
  bool timer_set_ = false;
  bool look_set_ = false;
};

}  // namespace mesh
