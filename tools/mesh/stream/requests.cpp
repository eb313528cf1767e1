// Reads the client's frames, and commits what they ask for in their order.
#include <poll.h>

#include <algorithm>
#include <cerrno>

#include "base/units.hpp"
#include "client/open_inputs.hpp"
#include "exec/input_part.hpp"
#include "show/text.hpp"
#include "stream/threads.hpp"

namespace mesh::cli {
namespace {

struct RequestFrame {
  StreamFrame type = StreamFrame::close;
  /// Nothing when it was over the limit, and has been skipped.
  std::optional<std::string> body;
  std::uint64_t size = 0;
};

class RequestFrames {
 public:
  RequestFrames(StreamSession& session, int in) : session_(session), in_(in) {}

  /// Nothing at the end of the input, also in the middle of a frame.
  Result<std::optional<RequestFrame>> next() {
    std::string header;
    if (!take(stream_header_bytes, &header)) return std::optional<RequestFrame>{};
    RequestFrame frame{static_cast<StreamFrame>(header[0]), {}, size_in(header)};
    const bool sound = frame.type == StreamFrame::add ||
                       (frame.type == StreamFrame::cancel && frame.size == 2 * stream_word) ||
                       (frame.type == StreamFrame::close && frame.size == 0);
    if (!sound) {
      return bad_input(
          "stdin has a frame of type '{}' and {} bytes, which this mesh does not know; to add "
          "lines of text, use `mesh add`",
          printable(header.substr(0, 1)), frame.size);
    }
    if (frame.size <= max_part_bytes) frame.body.emplace().reserve(frame.size);
    if (!take(frame.size, frame.body ? &*frame.body : nullptr))
      return std::optional<RequestFrame>{};
    return std::optional{std::move(frame)};
  }

  /// The body of the next frame, if all of it has come and it is of that type.
  std::optional<std::string_view> peek(StreamFrame type) const {
    if (unread_.size() < stream_header_bytes || unread_[0] != static_cast<char>(type) ||
        size_in(unread_) > unread_.size() - stream_header_bytes) {
      return std::nullopt;
    }
    return unread_.substr(stream_header_bytes, size_in(unread_));
  }

  /// Passes what `peek` gave, which stays good until `next` is called.
  void skip(std::string_view body) { unread_.remove_prefix(stream_header_bytes + body.size()); }

 private:
  static std::uint64_t size_in(std::string_view header) {
    return stream_word_at(header.substr(1), 0);
  }

  bool take(std::uint64_t size, std::string* into) {
    while (size > 0) {
      if (unread_.empty() && !fill()) return false;
      const std::string_view piece = unread_.substr(0, size);
      if (into != nullptr) into->append(piece);
      unread_.remove_prefix(piece.size());
      size -= piece.size();
    }
    return true;
  }

  bool fill() {
    while (session_.await(in_, POLLIN)) {
      const ssize_t got = ::read(in_, block_.data(), block_.size());
      if (got < 0 && (errno == EINTR || errno == EAGAIN)) continue;
      if (got > 0) unread_ = {block_.data(), static_cast<std::size_t>(got)};
      return got > 0;
    }
    return false;
  }

  StreamSession& session_;
  int in_;
  std::string block_ = std::string(max_inline_part_bytes, '\0');
  std::string_view unread_;
};

class RequestServer {
 public:
  RequestServer(StreamSession& session, Client& client, JobId job, int in)
      : session_(session), client_(client), job_(job), frames_(session, in) {}

  Result<> serve() {
    while (!session_.stopped()) {
      const auto frame = frames_.next();
      if (!frame) return frame.error();
      if (!*frame) break;
      if (auto served = serve(**frame); !served) return served;
    }
    if (!closed_) session_.stop({.abandoned = "its client has gone"});
    return {};
  }

 private:
  Result<> serve(const RequestFrame& frame) {
    if (!frame.body) {
      session_.send(StreamFrame::refused,
                    fmt::format("these inputs take {}, over the limit of {} for one add",
                                format_size(frame.size), format_size(max_part_bytes)));
      return {};
    }
    if (frame.type == StreamFrame::cancel) return cancel(*frame.body);
    if (frame.type == StreamFrame::add) return add(*frame.body);
    closed_ = true;
    const auto closed = add_part(client_, job_, {}, {}, true);
    return closed ? Result<>{} : closed.error();
  }

  /// Frames that came during the last commit share the next, if they share their `shared`.
  Result<> add(std::string_view body) {
    auto part = parse_streamed_part(body);
    if (!part) return part.error();
    std::vector<std::uint64_t> counts{part->items.size()};
    for (std::size_t bytes = body.size(); const auto more = frames_.peek(StreamFrame::add);) {
      const auto next = parse_streamed_part(*more);
      if (!next || next->shared != part->shared) break;
      bytes += more->size() - next->shared.size();
      if (part_bytes_for(0, bytes) > max_inline_part_bytes) break;
      part->items.insert(part->items.end(), next->items.begin(), next->items.end());
      counts.push_back(next->items.size());
      frames_.skip(*more);
    }
    session_.begin_add();
    Result<> answered = answer(add_part(client_, job_, part->shared, part->items), counts);
    session_.end_add();
    return answered;
  }

  Result<> answer(const Result<std::uint64_t>& first, const std::vector<std::uint64_t>& counts) {
    // It may have been committed all the same, so it is no refusal, and nothing may follow it.
    if (!first && first.error().fault == Fault::unavailable) {
      session_.stop({.error = first.error()});
      return first.error();
    }
    std::uint64_t number = first ? *first + 1 : 0;
    for (const std::uint64_t count : counts) {
      std::string body;
      append_stream_word(body, std::exchange(number, number + count));
      append_stream_word(body, count);
      session_.send(first ? StreamFrame::added : StreamFrame::refused,
                    first ? body : first.error().message);
    }
    return {};
  }

  Result<> cancel(std::string_view body) {
    RangeSet positions;
    for (std::optional<std::string_view> one = body; one && one->size() == 2 * stream_word;) {
      const std::uint64_t first = stream_word_at(*one, 0);
      const std::uint64_t last = stream_word_at(*one, 1);
      if (first == 0 || last < first) {
        return bad_input("an 'X' frame names items {} to {}; they count up from 1", first, last);
      }
      positions.insert(Range{first - 1, last});
      if (one->data() != body.data()) frames_.skip(*one);
      one = frames_.peek(StreamFrame::cancel);
    }
    const auto changed = client_.ask<msg::JobChanged>(
        msg::CancelJob{.job = job_, .positions = positions.ranges(), .reason = "by its client"});
    // An item that has ended, or was never added, needs no cancelling.
    return changed || changed.error().fault != Fault::unavailable ? Result<>{} : changed.error();
  }

  StreamSession& session_;
  Client& client_;
  JobId job_;
  RequestFrames frames_;
  bool closed_ = false;
};

}  // namespace

Result<> stream_requests(StreamSession& session, Client& client, JobId job, int in) {
  return RequestServer(session, client, job, in).serve();
}

}  // namespace mesh::cli
