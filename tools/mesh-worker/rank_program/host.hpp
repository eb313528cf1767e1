// Runs one life of a rank's program, in the process that has just been forked for it.
#pragma once

#include <string>

#include "assignment.hpp"
#include "rank_program/page.hpp"
#include "schema/rank_process.hpp"

namespace mesh::worker {

struct RankBirth {
  const Assignment& job;
  const msg::RankBegin& begin;
  /// The program's path, in a form that holds in any folder.
  const std::string& program;
  std::vector<std::string> environment;
  /// Of the batch.
  std::uint64_t serial = 0;
  RankPage& page;
};

/// `socket` leads to the worker's process.
[[noreturn]] void host_rank(RankBirth birth, Descriptor socket);

/// Users know a program by its own name, and not by its place among the blobs.
std::string with_program_named(std::string text, const std::string& path, const Assignment& job);

}  // namespace mesh::worker
