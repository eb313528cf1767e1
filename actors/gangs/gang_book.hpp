// The replicated records of gangs. It names their checkpoints, and ends their jobs.
#pragma once

#include <map>

#include "gangs/stream_book.hpp"
#include "jobs/job_book.hpp"
#include "schema/gang_book.hpp"

namespace mesh {

class GangBook final : public Machine, public JobFollower {
 public:
  /// The books are the same replica's.
  GangBook(JobBook& jobs, BlobBook& blobs, StreamBook& streams)
      : jobs_(jobs), blobs_(blobs), streams_(streams) {
    jobs_.add(*this);
  }

  std::vector<msg::Space> restores_from() const override { return {}; }
  std::vector<msg::Space> recalls_from() const override { return {space()}; }
  bool prepare(const Payload& message) override;
  void clear() override { records_.clear(); }
  bool restore(const msg::Row& row) override;
  void restored(Context& /*context*/) override {}
  std::optional<Payload> apply(const Payload& command, Applying& applying) override;
  bool handle(const Payload& message, const Asker& asker, bool leading, Context& context) override;

  msg::Space space() const override { return msg::Space::gangs; }
  void on_unload(JobId job) override { records_.erase(job); }
  void on_end(const Job& job, Applying& applying) override;
  void on_forget(JobId job, Applying& applying) override;

  /// Null for a gang that has never had all its slots.
  const msg::GangRecord* find(JobId job) const;

  bool show_state(Archive& archive) override;
  MESH_STATE(records_)

 private:
  bool follows(const msg::GangRecord& next) const;
  void put(msg::GangRecord record, Applying& applying);
  Payload state_of(JobId id) const;

  JobBook& jobs_;
  BlobBook& blobs_;
  StreamBook& streams_;
  std::map<JobId, msg::GangRecord> records_;
};

}  // namespace mesh
