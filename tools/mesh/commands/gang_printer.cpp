// Chooses among a page's pieces, and gives them their tags or their JSON.
#include "commands/gang_printer.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "gangs/stream_settings.hpp"

namespace mesh::cli {

GangPrinter::GangPrinter(Client& client, Console& console, JobId job, RangeSet ranks,
                         const OutputChoice& choice, bool in_rank_order)
    : client_(client),
      console_(console),
      job_(job),
      ranks_(std::move(ranks)),
      choice_(choice),
      in_rank_order_(in_rank_order) {}

Result<> GangPrinter::print_page(Duration wait, std::uint64_t follower) {
  const Instant asked_at = now();
  wait = std::min(wait, longest_poll);
  const auto page = client_.ask<msg::GangOutput>(
      msg::GangOutputQuery{.job = job_,
                           .from = position_,
                           .wait_ms = static_cast<std::uint32_t>(to_ms(wait)),
                           .follower = follower},
      {.outwait_stale_refusal = true});
  if (!page) return page.error();
  if (!first_end_) first_end_ = page->end;
  if (!page->rows.empty() && page->rows.front().first > position_) {
    note(fmt::format("{} of job {}'s output has been dropped here, since only the last {} is kept",
                     format_size(page->rows.front().first - position_), raw(job_),
                     format_size(stream_settings.kept_bytes)));
  }
  for (const msg::OutputRow& row : page->rows) {
    launch_ = row.launch;
    for (const msg::OutputPiece& piece : row.pieces) {
      if (auto taken = take(piece); !taken) return taken;
    }
  }
  console_.flush();
  position_ = page->next;
  over_ = page->over;
  // A member with too many waiting questions answers at once, and asking at once would spin.
  if (page->rows.empty() && !over_ && now() - asked_at < wait / 2) nap(wait / 10);
  return {};
}

Result<> GangPrinter::take(const msg::OutputPiece& piece) {
  if (!piece.event.empty()) {
    note(piece.event);
    return {};
  }
  if (!ranks_.contains(piece.rank) || choice_.only.value_or(piece.stream) != piece.stream) {
    return {};
  }
  if (in_rank_order_ && piece.rank != ranks_.front().first()) return later_.add(piece);
  print(piece);
  return {};
}

Result<> GangPrinter::conclude() {
  while (console_.write_error() == 0) {
    const auto piece = later_.take();
    if (!piece) return piece.error();
    if (!*piece) break;
    print(**piece);
  }
  end_line(msg::Stream::out);
  end_line(msg::Stream::err);
  console_.flush();
  return {};
}

void GangPrinter::print(const msg::OutputPiece& piece) {
  if (choice_.json) {
    print_json(piece);
  } else if (choice_.tag) {
    print_tagged(piece);
  } else {
    write(piece.stream, as_text(piece.bytes));
  }
}

void GangPrinter::print_tagged(const msg::OutputPiece& piece) {
  auto& open = open_line_.at(raw(piece.stream));
  const std::pair writer{piece.launch, piece.rank};
  if (open != writer) end_line(piece.stream);
  const std::string tag = fmt::format("{}\t", piece.rank);
  std::string tagged;
  for (std::string_view text = as_text(piece.bytes); !text.empty();) {
    const std::size_t size = std::min(text.find('\n'), text.size() - 1) + 1;
    if (!open) tagged += tag;
    tagged += text.substr(0, size);
    text.remove_prefix(size);
    open = tagged.back() == '\n' ? std::nullopt : std::optional{writer};
  }
  write(piece.stream, tagged);
}

void GangPrinter::print_json(const msg::OutputPiece& piece) {
  console_.print(fmt::format(R"({{"rank":{},"launch":{},"offset":{})", piece.rank, piece.launch,
                             piece.offset));
  print_json_bytes(console_, fmt::format("std{}", wire::EnumNameStream(piece.stream)),
                   as_text(piece.bytes));
  console_.print("}\n");
}

void GangPrinter::end_line(msg::Stream stream) {
  if (std::exchange(open_line_.at(raw(stream)), std::nullopt)) write(stream, "\n");
}

void GangPrinter::write(msg::Stream stream, std::string_view text) {
  if (stream == msg::Stream::err && !choice_.only) {
    console_.print_error(text);
  } else {
    console_.print(text);
  }
}

void GangPrinter::note(std::string_view text) {
  end_line(msg::Stream::err);
  console_.note(text);
}

}  // namespace mesh::cli
