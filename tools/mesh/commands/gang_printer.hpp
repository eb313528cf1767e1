// Reads a gang's output page by page, and prints it: as it came, or in rank order.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "client/job.hpp"
#include "commands/outputs.hpp"
#include "commands/rank_spool.hpp"
#include "schema/gang_streams.hpp"

namespace mesh::cli {

class GangPrinter {
 public:
  /// With `in_rank_order`, the first of the ranks is printed at once, and the others by `conclude`.
  GangPrinter(Client& client, Console& console, JobId job, RangeSet ranks,
              const OutputChoice& choice, bool in_rank_order);

  /// Prints one page, after waiting for up to `wait` if there is none. With the job's `follower`,
  /// the gang learns how far it has been read.
  Result<> print_page(Duration wait, std::uint64_t follower = 0);
  Result<> conclude();

  /// The gang has ended, and all its output has been read.
  bool over() const { return over_; }
  /// All has been read that there was when the first page was.
  bool caught_up() const { return first_end_ && position_ >= *first_end_; }
  /// The latest that has been read of.
  std::uint32_t launch() const { return launch_; }

 private:
  Result<> take(const msg::OutputPiece& piece);
  void print(const msg::OutputPiece& piece);
  void print_tagged(const msg::OutputPiece& piece);
  void print_json(const msg::OutputPiece& piece);
  void end_line(msg::Stream stream);
  void write(msg::Stream stream, std::string_view text);
  void note(std::string_view text);

  Client& client_;
  Console& console_;
  JobId job_;
  RangeSet ranks_;
  OutputChoice choice_;
  bool in_rank_order_;
  RankSpool later_;

  std::uint64_t position_ = 0;
  std::optional<std::uint64_t> first_end_;
  std::uint32_t launch_ = 0;
  bool over_ = false;
  /// By stream: the launch and the rank whose tagged line is unfinished.
  std::array<std::optional<std::pair<std::uint32_t, std::uint32_t>>, 2> open_line_;
};

}  // namespace mesh::cli
