// The actor that reads services' output, and clears away what their copies have left on the disk.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/actor.hpp"
#include "base/user_folders.hpp"
#include "exec/service_files.hpp"
#include "exec/worker_settings.hpp"
#include "schema/runner.hpp"

namespace mesh {

struct ServiceDiskSettings {
  /// As the workers write them.
  std::uint64_t output_segment_bytes = WorkerSettings{}.output_segment_bytes;
  /// Of the copies that have ended, the output of the newest is kept, within both of these. Each
  /// user has as much.
  std::size_t kept_instances = 256;
  std::uint64_t kept_bytes = std::uint64_t{256} << 20U;
  Duration prune_period = 60s;
};

class ServiceDisk final : public Actor {
 public:
  explicit ServiceDisk(const StateFolder& folder, ServiceDiskSettings settings = {})
      : files_(folder.services()), users_(users_folder(folder)), settings_(settings) {}

  void receive(const Envelope& mail, Context& context) override;
  bool blocks() const override { return true; }

 private:
  Result<msg::ServiceOutput> read(const msg::ServiceOutputQuery& query) const;
  ServiceFiles files_of(msg::InstanceId instance) const;
  void prune_output(const ServiceFiles& files) const;
  void prune_notes(const UserFolder& user) const;

  /// Those of the member's own user, and the folder with all others'.
  ServiceFiles files_;
  std::string users_;
  ServiceDiskSettings settings_;
};

}  // namespace mesh
