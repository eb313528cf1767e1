// The replicated output and signals of gangs. It holds only counts; the output is in rows alone.
#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "base/state.hpp"
#include "consensus/machine.hpp"
#include "fleet/serials.hpp"
#include "jobs/job_book.hpp"
#include "schema/gang_book.hpp"
#include "schema/gang_streams.hpp"

namespace mesh {

class StreamBook final : public Machine, public JobFollower {
 public:
  /// The job book is the same replica's.
  explicit StreamBook(JobBook& jobs) : jobs_(jobs) { jobs.add(*this); }

  std::vector<msg::Space> restores_from() const override { return {}; }
  std::vector<msg::Space> recalls_from() const override { return {space()}; }
  bool prepare(const Payload& message) override;
  void clear() override;
  bool restore(const msg::Row& row) override;
  void restored(Context& context) override;
  std::optional<Payload> apply(const Payload& command, Applying& applying) override;
  bool handle(const Payload& message, const Asker& asker, bool leading, Context& context) override;

  /// Puts a new launch, and the record's new events, in their place in the output.
  void on_change(const msg::ChangeGang& change, Applying& applying);
  msg::Space space() const override { return msg::Space::counters; }
  void on_unload(JobId job) override { records_.erase(job); }
  void on_end(const Job& job, Applying& applying) override;
  void on_forget(JobId job, Applying& applying) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(records_, waiting_, readings_, serials_)

 private:
  struct Waiting {
    Asker asker;
    std::uint64_t from = 0;

    MESH_STATE(asker, from)
  };

  /// A page that the store is reading, and all of it but its rows.
  struct Reading {
    Asker asker;
    msg::GangOutput page;

    MESH_STATE(asker, page)
  };

  Payload on(msg::AppendOutput command, Applying& applying);
  Payload on(const msg::SignalGang& command, Applying& applying);
  void append(msg::StreamsRecord& record, std::vector<msg::OutputPiece> pieces, Applying& applying);

  // In stream_questions.cpp.
  void on(const msg::GangOutputQuery& query, const Asker& asker, Context& context);
  void on(const msg::FollowGang& follow, const Asker& asker, Context& context);
  void on(const msg::FeedGang& feed, const Asker& asker, Context& context);
  void on(const msg::StreamsQuery& query, const Asker& asker, Context& context);
  void on(const msg::OutputWaitOver& over, const Asker& asker, Context& context);
  void on(const msg::Exited& exited, const Asker& asker, Context& context);
  bool on_read(const Payload& answer, const Asker& store, Context& context);

  enum class Wait : std::uint8_t { allowed, over, gang_gone };
  /// Returns false, having answered nothing, if the answer is still worth waiting for.
  bool answer(JobId job, const Waiting& question, Wait wait, Context& context);
  void read(JobId job, const Waiting& question, msg::GangOutput page, Context& context);
  void wake(JobId job, Wait wait, Context& context);
  msg::StreamsState state_of(JobId job) const;

  JobBook& jobs_;
  std::map<JobId, msg::StreamsRecord> records_;

  // Not replicated.
  std::map<std::pair<JobId, std::uint64_t>, Waiting> waiting_;
  std::map<std::uint64_t, Reading> readings_;
  Serials serials_;
};

/// The row of a gang's output that ends at this position.
inline msg::Key output_key(JobId job, std::uint64_t end) {
  return {msg::Space::gang_output, raw(job), 0, end};
}

}  // namespace mesh
