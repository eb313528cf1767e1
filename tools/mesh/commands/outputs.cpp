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

Result<> OutputPrinter::print(const ItemResult& result) {
  if (result.note != nullptr && !result.note->outputs.empty()) {
    if (auto turned = turn_to({result.position, result.run->member, result.run->attempt});
        !turned) {
      return turned;
    }
    for (const msg::Stream stream : streams) {
      const msg::Output* output = result.output(stream);
      if (output == nullptr || !wants(stream)) continue;
      if (auto printed = print_output(*output); !printed) return printed;
    }
  }
  end_lines();
  return {};
}

Result<> OutputPrinter::turn_to(const msg::RunningItem& item) {
  if (item_ == item) return {};
  end_lines();
  if (item_ && item_->position() == item.position() && printed_[0] + printed_[1] > 0) {
    console_.note(fmt::format("item {} ran again, so its output starts over",
                              job_.numbering.number_at(item.position())));
  }
  item_.reset();
  printed_ = {};
  if (choice_.tag) {
    const auto own = job_.item_at(item.position());
    if (!own) return own.error();
    const bool on_terminal = console_.out_is_terminal() || console_.err_is_terminal();
    tag_ = (on_terminal ? printable(own->value()) : own->value()) + "\t";
  }
  item_ = item;
  return {};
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
  console_.flush();
  return running;
}

bool OutputPrinter::peek_stream(msg::RunningItem item, msg::Stream stream) {
  while (console_.write_error() == 0) {
    // The holder knows the attempt better than the leader's view does.
    const bool known =
        item_ && item_->position() == item.position() && item_->member() == item.member();
    const std::uint64_t offset = known ? printed_.at(raw(stream)) : 0;
    const auto peeked = client_.ask<msg::Peeked>(
        msg::Peek{.job = job_.id, .position = item.position(), .stream = stream, .offset = offset},
        {.member = item.member(), .patience = peek_patience});
    if (!peeked || !peeked->running) return false;
    item = {item.position(), item.member(), peeked->attempt};
    if (!turn_to(item)) return false;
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
    console_.warn(fmt::format("cannot read {}: {}", name_of(output.stream), bytes.error().message));
    break;
  }
  return {};
}

void OutputPrinter::emit(msg::Stream stream, ByteView bytes) {
  printed_.at(raw(stream)) += bytes.size();
  std::string_view text = as_text(bytes);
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
                     item_ ? job_.numbering.number_at(item_->position()) : 0);
}

}  // namespace mesh::cli
