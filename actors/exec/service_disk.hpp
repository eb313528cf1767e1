// The actor that reads services' output, and clears away what their copies have left on the disk.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/actor.hpp"
#include "base/state_folder.hpp"
#include "exec/service_files.hpp"
#include "exec/worker_settings.hpp"
#include "schema/runner.hpp"

namespace mesh {

struct ServiceDiskSettings {
  /// As the workers write them.
  std::uint64_t output_segment_bytes = WorkerSettings{}.output_segment_bytes;
  /// Of the copies that have ended, the output of the newest is kept, within both of these.
  std::size_t kept_instances = 256;
  std::uint64_t kept_bytes = std::uint64_t{256} << 20U;
  Duration prune_period = 60s;
};

class ServiceDisk final : public Actor {
 public:
  explicit ServiceDisk(const StateFolder& folder, ServiceDiskSettings settings = {})
      : files_(folder.services()), settings_(settings) {}

  void receive(const Envelope& mail, Context& context) override;
  bool blocks() const override { return true; }

 private:
  Result<msg::ServiceOutput> read(const msg::ServiceOutputQuery& query) const;
  void sweep(const msg::SweepFolders& sweep) const;
  void sweep_folder(msg::InstanceId id) const;
  void prune_output() const;

  ServiceFiles files_;
  ServiceDiskSettings settings_;
};

}  // namespace mesh
