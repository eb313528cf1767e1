// Prints what items wrote, from their results and while they run.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "client/job.hpp"
#include "commands/result_lines.hpp"
#include "show/console.hpp"

namespace mesh::cli {

struct OutputChoice {
  /// This stream alone, on stdout; or with none, each on the stream that the item wrote it to.
  std::optional<msg::Stream> only;
  /// Each line begins with its item's value and a tab.
  bool tag = false;
  /// A line of JSON for each item, with its result and its value, in place of the bare bytes.
  bool json = false;
};

class OutputPrinter {
 public:
  OutputPrinter(Client& client, Console& console, const Job& job, const OutputChoice& choice);

  /// Whether `peek` may be used to follow an item to its result. Only mode collect keeps the rest
  /// of every output, and a line of JSON cannot be taken up again.
  bool can_follow() const { return job_.spec.keep == msg::Keep::collect && !choice_.json; }

  /// Prints what `peek` has not printed of it already, less the stream `left_out`.
  Result<> print(const ItemResult& result, std::optional<msg::Stream> left_out = {});

  /// Prints what a running item has written since the last call, and says whether it still runs.
  /// It is no error when the holder does not answer, since the result will bring the rest.
  bool peek(const msg::RunningItem& item);

  /// Whether the bytes of some output could not be found.
  bool incomplete() const { return incomplete_; }

 private:
  /// One start of an item. A member that lost its worker starts the same attempt again.
  struct Start {
    msg::RunningItem item;
    std::uint64_t serial = 0;

    bool operator==(const Start&) const = default;
  };

  Result<> turn_to(const Start& start);
  bool is_at(std::uint64_t position) const { return start_ && start_->item.position() == position; }
  void learn_name(MemberId member);
  void print_gathered();
  void end_lines();
  bool peek_stream(msg::RunningItem item, msg::Stream stream);
  Result<> print_output(const msg::Output& output);
  Result<> print_blob(const msg::Output& output);
  void emit(msg::Stream stream, ByteView bytes);
  void write(msg::Stream stream, std::string_view text);
  bool wants(msg::Stream stream) const { return choice_.only.value_or(stream) == stream; }
  std::string name_of(msg::Stream stream) const;

  Client& client_;
  Console& console_;
  const Job& job_;
  OutputChoice choice_;
  /// What is being printed.
  std::optional<Start> start_;
  std::string tag_;
  /// Of the current item, by stream.
  std::array<std::uint64_t, 2> printed_{};
  std::array<bool, 2> mid_line_{};
  bool incomplete_ = false;

  /// What the current item's line of JSON will say of a stream.
  struct Gathered {
    std::string bytes;
    bool cut = false;
    bool unread = false;
  };
  std::array<Gathered, 2> gathered_;
  /// Read anew for each member that it does not have, once.
  Fleet fleet_;
  std::set<MemberId> sought_;
  ResultLines lines_{console_, LineFormat::json, job_, fleet_};
};

}  // namespace mesh::cli
