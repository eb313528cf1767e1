// Turns pages of results into 'r' frames, with the bytes that are kept in blobs.
#include <algorithm>

#include "client/blobs.hpp"
#include "show/interrupt.hpp"
#include "stream/threads.hpp"

namespace mesh::cli {
namespace {

struct ResultStreamSettings {
  /// A blob is out of reach for a moment while a member's blob store restarts.
  static constexpr int reads = 3;
  static constexpr Duration read_pause = std::chrono::milliseconds{200};
  /// A frame ends with the result that takes it past this.
  static constexpr std::size_t frame_bytes = std::size_t{1} << 20U;
  /// Smaller outputs are read through a cache, since neighbours' payloads share a blob.
  static constexpr std::uint64_t small_output_bytes = std::uint64_t{64} << 10U;
  /// Each marking of payloads as fetched is a commit.
  static constexpr Duration marking_period = 5s;
  static constexpr std::size_t marked_ranges = 4096;
};

class ResultStreamer {
 public:
  ResultStreamer(StreamSession& session, Client& client, const Job& job)
      : session_(session), client_(client), job_(job) {}

  Result<> run() {
    ResultReader reader(client_, job_.id, job_.positions(), Order::arrival);
    while (!reader.finished() && !session_.stopped()) {
      const auto page = reader.next(longest_poll);
      if (!page) return page.error();
      // The client must know an item's number before its result.
      if (!page->empty()) session_.outwait_add();
      for (const Stretch& stretch : *page) {
        if (auto sent = pass_on(stretch); !sent) return sent;
      }
      flush();
      if (now() >= next_marking_ || delivered_.pieces() >= Settings::marked_ranges) mark_fetched();
    }
    mark_fetched();
    return say_end();
  }

 private:
  using Settings = ResultStreamSettings;

  Result<> pass_on(const Stretch& stretch) {
    ResultCursor cursor(stretch, msg::Keep::collect);
    for (ItemResult result; !session_.stopped() && cursor.next(result);) {
      if (auto added = add(result); !added) return added;
      if (body_.size() >= Settings::frame_bytes) flush();
    }
    return {};
  }

  Result<> add(const ItemResult& result) {
    const std::size_t start = body_.bytes().size();
    Result<> read;
    for (int tries = 1;; ++tries) {
      read = result.failed() ? append_failure(result) : append_success(result);
      if (read || !client_.connected() || session_.stopped() || tries == Settings::reads) break;
      body_.bytes().resize(start);
      nap(Settings::read_pause);
    }
    if (!read && !client_.connected()) return read;
    if (!read && !result.failed()) {
      body_.bytes().resize(start);
      body_.bytes() += "it succeeded, but its result cannot be read: " + read.error().message;
    }
    body_.add(result.position + 1, result.value.value_or(0), result.failed() || !read);
    return {};
  }

  Result<> append_success(const ItemResult& result) {
    if (auto read = append(result.output(msg::Stream::out)); !read) return read;
    const msg::Output* payload = result.output(msg::Stream::payload);
    if (auto read = append(payload); !read) return read;
    if (payload != nullptr) delivered_.insert(only(result.position));
    return {};
  }

  /// A program explains a failure in its output, since a reason is short.
  Result<> append_failure(const ItemResult& result) {
    std::string why{result.why()};
    std::replace(why.begin(), why.end(), '\n', ' ');
    body_.bytes() += why;
    const msg::Output* more = job_.is_program() ? result.output(msg::Stream::out) : nullptr;
    // What an item returned before it crashed says less than what its process last printed.
    if (const msg::Output* err = result.output(msg::Stream::err)) more = err;
    if (more == nullptr || more->size + more->bytes.size() == 0) return {};
    body_.bytes() += '\n';
    return append(more);
  }

  Result<> append(const msg::Output* output) {
    if (output == nullptr) return {};
    if (output->hash.empty()) {
      body_.bytes() += as_text(output->bytes);
      return {};
    }
    const bool is_small = output->size <= Settings::small_output_bytes;
    const ReadBlob direct = blob_reader(client_, output->hash, output->holders);
    if (is_small && std::exchange(cached_blob_, output->hash) != output->hash) {
      cached_ = with_page_cache(direct);
    }
    for (std::uint64_t done = 0; done < output->size && !session_.stopped();) {
      const auto bytes = (is_small ? cached_ : direct)(
          output->offset + done, std::min<std::uint64_t>(blob_chunk_bytes, output->size - done));
      if (!bytes) return bytes.error();
      if (bytes->empty()) return failure("its blob ends early");
      body_.bytes() += as_text(*bytes);
      done += bytes->size();
    }
    return {};
  }

  void flush() {
    if (body_.empty()) return;
    session_.send(StreamFrame::results, body_.head(), body_.bytes());
    body_ = {};
  }

  /// It only lets --forget-after act, so a failure is not worth the stream.
  void mark_fetched() {
    next_marking_ = now() + Settings::marking_period;
    if (delivered_.empty() || session_.stopped()) return;
    const msg::MarkFetched mark{.job = job_.id, .positions = delivered_.ranges()};
    if (client_.ask<msg::JobChanged>(mark)) delivered_ = {};
  }

  Result<> say_end() {
    while (!session_.stopped()) {
      const auto view = view_job(
          client_, {.job = job_.id, .wait_ms = static_cast<std::uint32_t>(to_ms(longest_poll))},
          {.outwait_stale_refusal = true});
      if (!view) return view.error();
      if (!has_ended(view->state)) continue;
      session_.outwait_add();
      session_.send(StreamFrame::ended,
                    fmt::format("{}\n{}", wire::EnumNameJobState(view->state), view->reason));
      session_.stop({});
    }
    return {};
  }

  StreamSession& session_;
  Client& client_;
  const Job& job_;
  ResultsBody body_;
  std::string cached_blob_;
  ReadBlob cached_;
  /// Items whose payloads the client has, and the fleet does not know it.
  RangeSet delivered_;
  Instant next_marking_ = now() + Settings::marking_period;
};

}  // namespace

Result<> stream_results(StreamSession& session, Client& client, const Job& job) {
  return ResultStreamer(session, client, job).run();
}

}  // namespace mesh::cli
