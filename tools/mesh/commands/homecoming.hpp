// Writes the files and payloads in a job's results to this host, and tells the fleet so.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "client/job.hpp"
#include "commands/command.hpp"
#include "exec/out_folder.hpp"
#include "input/file_options.hpp"

namespace mesh::cli {

class Homecoming {
 public:
  struct Tally {
    /// Items that have returned anything, and those among them whose bytes could not be had.
    std::uint64_t items = 0;
    std::uint64_t unread_items = 0;
    std::uint64_t written = 0;
    std::uint64_t written_bytes = 0;
    std::uint64_t present = 0;
    std::uint64_t renamed = 0;
    std::uint64_t left_out = 0;
  };

  /// Hears of each file or link, with its item's number and its folder.
  using Listener = std::function<void(std::uint64_t, const std::string&, const Arrival&)>;

  /// `out` is from anchored_out.
  Homecoming(const Invocation& call, const Job& job, const std::string& out,
             Listener listener = {});

  /// Fails if this host cannot take the files. An item whose bytes are out of reach gets a warning,
  /// and stays unfetched.
  Result<> take(const std::vector<Stretch>& page);

  /// Sums up the warnings that were too many to print.
  void conclude() const;
  /// Once it has been given all results: the same, and a warning of items that returned nothing.
  void conclude_run() const;
  const Tally& tally() const { return tally_; }

 private:
  /// False if its bytes are out of reach.
  Result<bool> bring(std::uint64_t position, const msg::Output& output);
  Result<> enter_folder_of(std::uint64_t position);
  /// Gives the output's bytes to `sink`, a chunk at a time.
  Result<> pour(const msg::Output& output, const std::function<Result<>(ByteView)>& sink);
  Result<> unpack(const msg::Output& output, Descriptor folder);
  Result<> write_payload(const msg::Output& output, const std::string& name, int folder);
  void note(std::uint64_t item, const Arrival& arrival);
  void warn(const std::string& text);

  const Invocation& call_;
  const Job& job_;
  OutPattern pattern_;
  Listener listener_;
  UnsyncedFiles unsynced_;
  std::optional<OutFolder> folder_;
  /// Whether the last failure lay with the output, and not with this host.
  bool unread_ = false;
  Tally tally_;
  std::uint64_t warnings_ = 0;
};

/// Where `run` puts a job's files, or nothing for a job that returns none to it.
Result<std::optional<std::string>> out_of_run(const Invocation& call, const Job& job);

/// Makes the folder, unless it depends on the item, so that a mistake in it costs no work.
Result<> check_out_folder(const msg::JobSpec& spec);

}  // namespace mesh::cli
