// The pseudo-terminal of an item, and the worker's half of schema/terminal.fbs.
#pragma once

#include <poll.h>

#include <optional>

#include "base/time.hpp"
#include "batches.hpp"
#include "schema/terminal.hpp"

namespace mesh::worker {

class Terminal {
 public:
  Terminal(Assignment& job, const Batches& batches);
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  /// False with errno set.
  bool open();
  /// False if none came, or the batch was aborted first.
  bool await_client();
  /// The item's end of it.
  int device() const { return device_.get(); }

  /// When `advance` has something to do: at this, or at that time.
  pollfd awaited() const;
  Instant due() const;
  /// Does nothing with a frame that is not for it.
  void hear(const Envelope& frame);
  void advance();

  /// Empty while it has a client. Once it is not, the item's session has had SIGHUP.
  const std::string& why_hung_up() const { return why_hung_up_; }

  /// Once the item's processes have gone: stays until the client has seen all their output, or
  /// until the deadline.
  void finish(bool stopped, Instant deadline);

 private:
  struct Read {
    std::uint64_t tag = 0;
    Instant until;
  };

  void attach(const msg::TerminalRequest& request);
  void read(const msg::TerminalRequest& request, std::uint64_t tag);
  void write(const msg::TerminalRequest& request, std::uint64_t tag);
  void hang_up(std::string why);
  void pass_input();
  bool owes_end_of_file() const;
  void take_output();
  void answer_read();
  /// While no command runs.
  void wait_for_news(Instant deadline);

  Assignment& job_;
  const Batches& batches_;
  std::uint64_t start_;
  Descriptor master_;
  Descriptor device_;

  bool attached_ = false;
  Instant heard_;
  std::string why_hung_up_;
  /// A client that hangs up cancels the job next, which should not have failed by then.
  Instant cancel_due_;
  std::uint32_t signal_serial_ = 0;

  /// Taken from the client and not yet by the terminal. It ends at the offset `taken_`.
  Bytes input_;
  std::uint64_t taken_ = 0;
  bool input_ended_ = false;
  Instant next_end_of_file_;

  /// What the client has not confirmed. It begins at the offset `seen_`.
  Bytes output_;
  std::uint64_t seen_ = 0;
  std::optional<Read> read_;
  /// How the item has ended; whether the terminal is empty; whether the client knows all that.
  msg::TerminalState state_ = msg::TerminalState::open;
  bool drained_ = false;
  bool told_end_ = false;
};

}  // namespace mesh::worker
