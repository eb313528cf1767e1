// Copies outputs to the console, each byte once.
#include "commands/outputs.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "client/blobs.hpp"
#include "show/interrupt.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

constexpr std::array streams{msg::Stream::out, msg::Stream::err};

/// A holder that has gone silent must not hold up the results.
constexpr Duration peek_patience = 2s;
/// An answer this full may have more behind it.
constexpr std::size_t full_peek_bytes = std::size_t{256} << 10U;

}  // namespace

OutputPrinter::OutputPrinter(Client& client, Console& console, const Job& job,
                             const OutputChoice& choice)
    : client_(client), console_(console), job_(job), choice_(choice) {}

Result<> OutputPrinter::print(const ItemResult& result, std::optional<msg::Stream> left_out) {
  if (choice_.json) lines_.set_stale(client_.stale());
  // A start that wrote nothing still voids what was printed of an earlier one.
  if (const msg::Note* note = result.note;
      note != nullptr && (!note->outputs.empty() || (note->start != 0 && is_at(result.position)))) {
    auto turned =
        turn_to({{result.position, result.run->member, result.run->attempt}, note->start});
    if (!turned) return turned;
    for (const msg::Stream stream : streams) {
      const msg::Output* output = result.output(stream);
      if (output == nullptr || !wants(stream) || stream == left_out) continue;
      if (auto printed = print_output(*output); !printed) return printed;
    }
  }
  end_lines();
  if (!choice_.json) return {};
  learn_name(result.run->member);
  return lines_.print(result, [this] { print_gathered(); });
}

Result<> OutputPrinter::turn_to(const Start& start) {
  if (start_ == start) return {};
  end_lines();
  const std::uint64_t position = start.item.position();
  if (is_at(position) && printed_[0] + printed_[1] > 0 && !choice_.json) {
    console_.note(fmt::format("item {} ran again, so its output starts over",
                              job_.numbering.number_at(position)));
  }
  start_.reset();
  printed_ = {};
  gathered_ = {};
  if (choice_.tag && !choice_.json) {
    const auto own = job_.item_at(position);
    if (!own) return own.error();
    const bool on_terminal = console_.out_is_terminal() || console_.err_is_terminal();
    tag_ = (on_terminal ? printable(own->value()) : own->value()) + "\t";
  }
  start_ = start;
  return {};
}

void OutputPrinter::learn_name(MemberId member) {
  if (member == MemberId::none || fleet_.find(member) != nullptr) return;
  if (!sought_.insert(member).second) return;
  if (auto fleet = read_fleet(client_)) fleet_ = std::move(*fleet);
}

void OutputPrinter::print_gathered() {
  for (const msg::Stream stream : streams) {
    const Gathered gathered = std::exchange(gathered_.at(raw(stream)), {});
    // A program's bytes are in its result.
    if (!wants(stream) || job_.is_program()) continue;
    const std::string name = fmt::format("std{}", wire::EnumNameStream(stream));
    print_json_bytes(console_, name, gathered.bytes);
    if (gathered.cut) console_.print(fmt::format(R"(,"{}_cut":true)", name));
    if (gathered.unread) console_.print(fmt::format(R"(,"{}_incomplete":true)", name));
  }
}

void OutputPrinter::end_lines() {
  for (const msg::Stream stream : streams) {
    if (std::exchange(mid_line_.at(raw(stream)), false)) write(stream, "\n");
  }
}

bool OutputPrinter::peek(const msg::RunningItem& item) {
  bool running = true;
  for (const msg::Stream stream : streams) {
    if (running && wants(stream)) running = peek_stream(item, stream);
  }
  if (choice_.json && running && start_) {
    learn_name(start_->item.member());
    if (!lines_.print(start_->item, [this] { print_gathered(); })) incomplete_ = true;
  } else if (choice_.json) {
    // Its result brings the whole of it.
    start_.reset();
    gathered_ = {};
  }
  console_.flush();
  return running;
}

bool OutputPrinter::peek_stream(msg::RunningItem item, msg::Stream stream) {
  while (console_.write_error() == 0) {
    // The holder knows the attempt better than the leader's view does.
    const bool known = is_at(item.position()) && start_->item.member() == item.member();
    const std::uint64_t offset = known ? printed_.at(raw(stream)) : 0;
    const auto peeked = client_.ask<msg::Peeked>(
        msg::Peek{.job = job_.id, .position = item.position(), .stream = stream, .offset = offset},
        {.member = item.member(), .patience = peek_patience});
    if (!peeked || !peeked->running) return false;
    item = {item.position(), item.member(), peeked->attempt};
    if (!turn_to({item, peeked->start})) return false;
    if (offset != printed_.at(raw(stream))) continue;
    emit(stream, peeked->bytes);
    if (peeked->bytes.size() < full_peek_bytes) break;
  }
  return true;
}

Result<> OutputPrinter::print_output(const msg::Output& output) {
  if (output.hash.empty()) {
    const std::size_t skipped = std::min(printed_.at(raw(output.stream)), output.bytes.size());
    emit(output.stream, ByteView{output.bytes}.subspan(skipped));
  } else if (auto printed = print_blob(output); !printed) {
    return printed;
  }
  gathered_.at(raw(output.stream)).cut = output.cut;
  if (output.cut && console_.write_error() == 0) {
    end_lines();
    console_.warn(fmt::format("{} was cut at the limit of {}; write large data to a file",
                              name_of(output.stream), format_size(output.size)));
  }
  return {};
}

Result<> OutputPrinter::print_blob(const msg::Output& output) {
  const ReadBlob read = blob_reader(client_, output.hash, output.holders);
  const std::uint64_t& printed = printed_.at(raw(output.stream));
  while (printed < output.size && console_.write_error() == 0) {
    auto bytes = read(printed, std::min(blob_chunk_bytes, output.size - printed));
    if (bytes && bytes->empty()) bytes = failure("it ends early");
    if (bytes) {
      emit(output.stream, *bytes);
      continue;
    }
    if (!client_.connected() || interrupted()) return bytes.error();
    incomplete_ = true;
    gathered_.at(raw(output.stream)).unread = true;
    console_.warn(fmt::format("cannot read {}: {}", name_of(output.stream), bytes.error().message));
    break;
  }
  return {};
}

void OutputPrinter::emit(msg::Stream stream, ByteView bytes) {
  printed_.at(raw(stream)) += bytes.size();
  std::string_view text = as_text(bytes);
  if (choice_.json) {
    gathered_.at(raw(stream)).bytes += text;
    return;
  }
  if (!choice_.tag) {
    write(stream, text);
    return;
  }
  bool& mid_line = mid_line_.at(raw(stream));
  std::string tagged;
  while (!text.empty()) {
    const std::size_t size = std::min(text.find('\n'), text.size() - 1) + 1;
    if (!mid_line) tagged += tag_;
    tagged += text.substr(0, size);
    text.remove_prefix(size);
    mid_line = tagged.back() != '\n';
    if (text.empty() || tagged.size() >= blob_chunk_bytes) write(stream, std::exchange(tagged, {}));
  }
}

void OutputPrinter::write(msg::Stream stream, std::string_view text) {
  if (stream == msg::Stream::err && !choice_.only) {
    console_.print_error(text);
  } else {
    console_.print(text);
  }
}

std::string OutputPrinter::name_of(msg::Stream stream) const {
  return fmt::format("the std{} of item {}", wire::EnumNameStream(stream),
                     start_ ? job_.numbering.number_at(start_->item.position()) : 0);
}

}  // namespace mesh::cli
