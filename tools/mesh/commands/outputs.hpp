// Prints what items wrote, from their results and while they run.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "client/job.hpp"
#include "show/console.hpp"

namespace mesh::cli {

struct OutputChoice {
  /// This stream alone, on stdout; or with none, each on the stream that the item wrote it to.
  std::optional<msg::Stream> only;
  /// Each line begins with its item's value and a tab.
  bool tag = false;
};

class OutputPrinter {
 public:
  OutputPrinter(Client& client, Console& console, const Job& job, const OutputChoice& choice);

  /// Prints what `peek` has not printed of it already.
  Result<> print(const ItemResult& result);

  /// Prints what a running item has written since the last call, and says whether it still runs.
  /// It is no error when the holder does not answer, since the result will bring the rest.
  bool peek(const msg::RunningItem& item);

  /// Whether the bytes of some output could not be found.
  bool incomplete() const { return incomplete_; }

 private:
  Result<> turn_to(const msg::RunningItem& item);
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
  /// The attempt that is being printed.
  std::optional<msg::RunningItem> item_;
  std::string tag_;
  /// Of the current item, by stream.
  std::array<std::uint64_t, 2> printed_{};
  std::array<bool, 2> mid_line_{};
  bool incomplete_ = false;
};

}  // namespace mesh::cli
