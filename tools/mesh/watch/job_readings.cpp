// One job, and its first failures with the end of what they wrote.
#include <algorithm>

#include "client/blobs.hpp"
#include "commands/job_views.hpp"
#include "show/interrupt.hpp"
#include "show/text.hpp"
#include "watch/readings.hpp"

namespace mesh::cli {
namespace {

struct FailureSettings {
  static constexpr std::uint64_t failures = 100;
  /// Of each output and of the item's value.
  static constexpr std::uint64_t text_bytes = 4096;
  /// The member goes on fetching a blob that took longer, so a later reading finds it there.
  static constexpr Duration blob_patience = 500ms;
  /// After this, a reading begins no more reads of blobs.
  static constexpr Duration blob_time = 1s;
  /// Each stretch of items that is searched is this many times the last. A job whose items all
  /// fail thus sends few more than are shown, and one with a late failure is asked a few times.
  static constexpr std::uint64_t growth = 16;
};

/// Without the rest of a character that the cut went through.
std::string_view from_whole_character(std::string_view text) {
  for (int dropped = 0; dropped < 3 && !text.empty(); ++dropped) {
    if ((static_cast<std::uint8_t>(text.front()) & 0xc0U) != 0x80) break;
    text.remove_prefix(1);
  }
  return text;
}

class FailureList {
 public:
  FailureList(const Reading& from, Job job, std::uint64_t limit)
      : from_(from), job_(std::move(job)), limit_(std::min(limit, FailureSettings::failures)) {
    if (job_.item_list) job_.item_list = with_page_cache(hasty_reader(job_.spec.item_list, {}));
  }

  Result<Record> read() {
    const std::uint64_t count = job_.numbering.count();
    // The first stretch is always asked for, since that is what refuses another user.
    std::uint64_t first = 0;
    std::uint64_t size = std::min(limit_ + 1, count);
    do {
      if (const auto read = search({first, first + size}); !read) return read.error();
      first += size;
      size = size > (count - first) / FailureSettings::growth ? count - first
                                                              : size * FailureSettings::growth;
    } while (size > 0 && records_.size() < std::min(limit_, job_.view.failed));
    const bool more = job_.view.failed > records_.size();
    return Record{{"failures", std::move(records_)}, {"more", more}};
  }

 private:
  struct Tail {
    std::string text;
    bool cut = false;
    bool unread = false;
  };

  ReadBlob hasty_reader(const std::string& hash, const std::vector<MemberId>& holders) const {
    return [read = blob_reader(from_.client, hash, holders, FailureSettings::blob_patience),
            deadline = deadline_](std::uint64_t offset, std::size_t length) -> Result<Bytes> {
      if (now() >= deadline) return unavailable("there is no time left to read it");
      return read(offset, length);
    };
  }

  Result<> search(Range range) {
    ResultReader reader(from_.client, job_.id, RangeSet{range}, Order::standing, true);
    while (!reader.finished()) {
      const auto page = reader.next();
      if (!page) return page.error();
      for (const Stretch& stretch : *page) {
        ResultCursor cursor(stretch, msg::Keep::count);
        for (ItemResult result; cursor.next(result);) {
          if (records_.size() == limit_) return {};
          records_.push_back(record_of(result));
        }
      }
    }
    return {};
  }

  Tail tail_of(const msg::Output* output) const {
    if (output == nullptr) return {};
    const std::uint64_t size = output->hash.empty() ? output->bytes.size() : output->size;
    const std::uint64_t skipped = size - std::min(size, FailureSettings::text_bytes);
    const auto tail = [&](ByteView bytes) {
      const std::string_view text = as_text(bytes);
      return Tail{.text = std::string{skipped > 0 ? from_whole_character(text) : text},
                  .cut = skipped > 0 || output->cut};
    };
    if (output->hash.empty()) return tail(ByteView{output->bytes}.subspan(skipped));
    const auto bytes = hasty_reader(output->hash, output->holders)(skipped, size - skipped);
    return bytes ? tail(*bytes) : Tail{.unread = true};
  }

  Record record_of(const ItemResult& result) const {
    const auto item = job_.item_at(result.position);
    const bool has_value = item && !item->cells.empty();
    Tail out = tail_of(result.output(msg::Stream::out));
    Tail err = tail_of(result.output(msg::Stream::err));
    const MemberId member = result.run->member;
    return {{"item", job_.numbering.number_at(result.position)},
            {"value",
             has_value ? Value{shortened(item->value(), FailureSettings::text_bytes)} : Value{}},
            {"result", result.value ? Value{*result.value} : Value{}},
            {"member", member == MemberId::none ? Value{} : Value{from_.fleet.name_of(member)}},
            {"attempts", std::uint64_t{result.run->attempt}},
            {"why", std::string{result.why()}},
            {"stdout", std::move(out.text)},
            {"stderr", std::move(err.text)},
            {"cut", out.cut || err.cut},
            {"unread", !item || out.unread || err.unread}};
  }

  const Reading& from_;
  Job job_;
  std::uint64_t limit_;
  Instant deadline_ = now() + FailureSettings::blob_time;
  Records records_;
};

}  // namespace

Result<Record> read_job(const Reading& from, JobId job) {
  const auto opened = open_counted_job(from.client, job);
  if (!opened) return opened.error();
  auto record = job_in_detail(from.client, *opened, from.fleet);
  if (record) record->push_back({"has_image", !opened->spec.image.empty()});
  return record;
}

Result<Record> read_failures(const Reading& from, JobId job, std::uint64_t limit) {
  auto opened = open_job(from.client, job);
  if (!opened) return opened.error();
  return FailureList(from, std::move(*opened), limit).read();
}

}  // namespace mesh::cli
