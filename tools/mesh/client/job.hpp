// A job as a client reads it: its description, its items, and its results page by page.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "client/client.hpp"
#include "client/open_inputs.hpp"
#include "exec/numbering.hpp"
#include "exec/placeholders.hpp"
#include "schema/jobs.hpp"

namespace mesh::cli {

/// The longest that a member holds a question about a job before it answers.
constexpr Duration longest_poll = 1s;

bool has_ended(msg::JobState state);

Result<JobId> parse_job_id(std::string_view text);

/// A poll that a member answers early and in vain is slowed down here.
Result<msg::JobView> view_job(Client& client, const msg::JobsQuery& query,
                              const Asking& asking = {});

struct Job {
  /// `list` reads the item list, if there is one.
  Job(JobId job, msg::JobSpec description, ReadBlob list);
  Job(JobId job, const msg::JobSpec& description, Client& client);

  Result<Item> item_at(std::uint64_t position) const;
  RangeSet positions() const { return {Range{0, numbering.count()}}; }
  bool has_values() const { return item_list || added_values; }
  bool is_program() const { return !spec.programs.empty(); }

  JobId id;
  msg::JobSpec spec;
  Numbering numbering;
  ReadBlob item_list;
  /// Of a job that was submitted with --open.
  ReadValue added_values;
  /// With detail, as it was when the job was opened.
  msg::JobView view;
};

Result<msg::JobSpec> spec_of(JobId id, ByteView encoded);

Result<Job> open_job(Client& client, JobId id, const Asking& asking = {});
/// Also counts its blobs, which may have to wait for a leader that has just started.
Result<Job> open_counted_job(Client& client, JobId id);

/// The part of a run that a page accounts for.
struct Stretch {
  Range range;
  std::shared_ptr<const msg::Run> run;
};

/// Good while its stretch lives.
struct ItemResult {
  std::uint64_t position = 0;
  const msg::Run* run = nullptr;
  std::optional<std::int64_t> value;
  const msg::Note* note = nullptr;

  bool failed() const { return note != nullptr && note->failed; }
  std::string_view why() const { return note != nullptr ? note->why : std::string_view{}; }
  const msg::Output* output(msg::Stream stream) const;
};

/// Yields the results in a stretch that the job's mode keeps, in order.
class ResultCursor {
 public:
  ResultCursor(const Stretch& stretch, msg::Keep keep);

  /// False at the end.
  bool next(ItemResult& result);

 private:
  bool step(ItemResult& result);

  const msg::Run& run_;
  msg::Keep keep_;
  std::uint64_t position_;
  std::uint64_t end_;
  std::size_t listed_;
  std::size_t noted_;
};

enum class Order {
  /// The results that stand now, in item order.
  standing,
  /// All results, each as it comes.
  arrival,
  /// All results, in item order.
  item
};

struct ResultSettings {
  /// Results that wait for an earlier item. Past this, later ones stay on the member until needed.
  std::size_t held_bytes = std::size_t{32} << 20U;
  /// Keeps a query small when many items are outstanding.
  std::size_t asked_ranges = 16'384;
};

class ResultReader {
 public:
  ResultReader(Client& client, JobId job, RangeSet wanted, Order order, bool only_failed = false,
               const ResultSettings& settings = {});

  bool finished() const { return wanted_.empty(); }
  /// The lowest position with no result yet, unless finished.
  std::uint64_t head() const { return wanted_.front().first(); }
  /// As of the last page.
  msg::JobState state() const { return state_; }
  bool stale() const { return stale_; }

  /// Asks for one page, waiting at most `wait` for news, and returns what is due.
  Result<std::vector<Stretch>> next(Duration wait = {});

 private:
  RangeSet choose_asked() const;
  void hold(std::vector<msg::Run> runs, const RangeSet& taken);
  std::vector<Stretch> release();

  Client& client_;
  JobId job_;
  RangeSet wanted_;
  Order order_;
  bool only_failed_;
  ResultSettings settings_;
  msg::JobState state_ = msg::JobState::pending;
  bool stale_ = false;
  std::map<std::uint64_t, Stretch> held_;
  std::size_t held_bytes_ = 0;
  /// How many pages in a row brought nothing that could be taken.
  std::uint64_t idle_pages_ = 0;
};

}  // namespace mesh::cli
