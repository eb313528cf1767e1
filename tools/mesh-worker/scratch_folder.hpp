// The folder in which the items of a job with files run: filled before each, and emptied after it.
#pragma once

#include <optional>
#include <string>

#include "batches.hpp"
#include "exec/job_files.hpp"
#include "running_command.hpp"
#include "schema/parcels.hpp"
#include "sent_tree.hpp"

namespace mesh::worker {

/// Waits until the job's sent files are on this member, and the member that has its items' inputs
/// has answered. Refuses if either is out of reach.
msg::FilesPrepared prepare_files(Assignment& job);

/// What is wrong with this host, or with the member that has the inputs, ends the process with a
/// refusal. What is wrong with an item is returned.
class ScratchFolder {
 public:
  /// Makes the folder the job's `cwd`.
  ScratchFolder(Assignment& job, const msg::FilesPrepared& files);

  Item as_seen(Item item) const { return patterns_.as_seen(std::move(item)); }

  /// For a program, whose items all share the folder.
  void fill_once();
  /// False if the batch was aborted first.
  Result<bool> fill_for(std::uint64_t position, const Batches& batches);
  /// Adds what --fetch matches to the outcome of an item that has succeeded, or fails it.
  void gather(const Item& seen, const std::string& spool_file, Outcome& outcome) const;
  void empty();

 private:
  void lay_out_sent();
  Result<bool> receive(std::uint64_t position, const Batches& batches);
  /// The next frame about the parcel, or nothing once the batch is aborted.
  std::optional<Payload> await_parcel(const Batches& batches);
  Result<> pack(const FolderPacker& packer, msg::Output& output, std::string& spool_failure) const;
  [[noreturn]] void refuse_for_room(const Error& error);

  Assignment& job_;
  FilePatterns patterns_;
  std::string own_;
  std::optional<SentTree> sent_;
  Result<> emptied_;
  std::uint64_t parcels_ = 0;
};

}  // namespace mesh::worker
