// Writes and reads item lists.
#include "exec/item_list.hpp"

#include <flatbuffers/base.h>

#include <cstring>
#include <optional>

#include "base/files.hpp"
#include "base/formats.hpp"

namespace mesh {
namespace {

constexpr std::string_view magic = "MESHLIST";
constexpr std::uint64_t version = 1;
constexpr std::size_t word_bytes = sizeof(std::uint64_t);
constexpr std::size_t header_bytes = 4 * word_bytes;
constexpr std::size_t block_items = 4096;
constexpr std::size_t buffer_bytes = std::size_t{256} << 10U;

template <class Number>
void put(Bytes& bytes, Number number) {
  number = flatbuffers::EndianScalar(number);
  bytes.resize(bytes.size() + sizeof number);
  std::memcpy(&bytes[bytes.size() - sizeof number], &number, sizeof number);
}

template <class Number = std::uint64_t>
Number get(ByteView bytes, std::size_t offset = 0) {
  Number number = 0;
  std::memcpy(&number, &bytes[offset], sizeof number);
  return flatbuffers::EndianScalar(number);
}

struct Header {
  std::uint64_t count = 0;
  std::uint64_t directory = 0;
};

Result<Header> parse_header(ByteView bytes) {
  if (bytes.size() < header_bytes || !as_text(bytes).starts_with(magic)) {
    return failure("the item list is damaged: it has no header");
  }
  if (get(bytes, word_bytes) != version)
    return newer_format("the item list", get(bytes, word_bytes), version);
  return Header{get(bytes, 2 * word_bytes), get(bytes, 3 * word_bytes)};
}

bool split(ByteView item, std::vector<std::string_view>& cells) {
  cells.clear();
  while (item.size() >= sizeof(std::uint32_t)) {
    const auto size = get<std::uint32_t>(item);
    item = item.subspan(sizeof size);
    if (size > item.size()) return false;
    cells.push_back(as_text(item.first(size)));
    item = item.subspan(size);
  }
  return item.empty() && !cells.empty();
}

/// `fetch` gives exactly the bytes asked for, good until its next call, or nothing.
template <class Fetch>
bool find_cells(const Header& header, std::uint64_t position, const Fetch& fetch,
                std::vector<std::string_view>& cells) {
  if (position >= header.count) return false;
  const auto table = fetch(header.directory + position / block_items * word_bytes, word_bytes);
  if (!table) return false;
  const auto bounds = fetch(get(*table) + position % block_items * word_bytes, 2 * word_bytes);
  if (!bounds) return false;
  const std::uint64_t size = get(*bounds, word_bytes) - get(*bounds);
  if (size > max_item_bytes) return false;
  const auto item = fetch(get(*bounds), size);
  return item && split(*item, cells);
}

Error no_item(std::uint64_t position, std::uint64_t count) {
  if (position >= count) return failure("a list of {} items has no item {}", count, position + 1);
  return failure("the item list is damaged at item {}", position + 1);
}

}  // namespace

std::string value_of(const Cells& cells) {
  if (cells.size() == 1) return cells.front();
  std::string line;
  for (const std::string& cell : cells) {
    if (&cell != &cells.front()) line += ',';
    if (cell.find_first_of(",\"\r\n") == std::string::npos) {
      line += cell;
      continue;
    }
    line += '"';
    for (const char letter : cell) line.append(letter == '"' ? 2 : 1, letter);
    line += '"';
  }
  return line;
}

ItemListWriter::ItemListWriter(int descriptor) : descriptor_(descriptor), buffer_(header_bytes) {}

Result<> ItemListWriter::add_line(std::string_view line) {
  return add({&line, 1});
}

Result<> ItemListWriter::add_row(const Cells& cells) {
  if (cells.empty()) return add_line({});
  return add(std::vector<std::string_view>(cells.begin(), cells.end()));
}

Result<> ItemListWriter::add(std::span<const std::string_view> cells) {
  std::size_t item_bytes = 0;
  for (const std::string_view cell : cells) item_bytes += sizeof(std::uint32_t) + cell.size();
  if (item_bytes > max_item_bytes) {
    return bad_input("an item is over the limit of 1MiB; put its data in a file and list the name");
  }
  if (count_ == max_listed_items) {
    return bad_input("the list is over the limit of {} items; split it", max_listed_items);
  }
  table_.push_back(size());
  for (const std::string_view cell : cells) {
    put(buffer_, static_cast<std::uint32_t>(cell.size()));
    buffer_.insert(buffer_.end(), cell.begin(), cell.end());
  }
  ++count_;
  if (table_.size() == block_items) close_block();
  return buffer_.size() >= buffer_bytes ? flush() : Result<>{};
}

void ItemListWriter::close_block() {
  table_.push_back(size());
  directory_.push_back(size());
  for (const std::uint64_t offset : table_) put(buffer_, offset);
  table_.clear();
}

Result<> ItemListWriter::flush() {
  if (!write_all(descriptor_, buffer_)) return system_failure("cannot write the item list");
  written_ += buffer_.size();
  buffer_.clear();
  return {};
}

Result<> ItemListWriter::finish() {
  if (!table_.empty()) close_block();
  Bytes header = to_bytes(as_bytes(magic));
  for (const std::uint64_t number : {version, count_, size()}) put(header, number);
  for (const std::uint64_t offset : directory_) put(buffer_, offset);
  if (auto flushed = flush(); !flushed) return flushed;
  if (::pwrite(descriptor_, header.data(), header.size(), 0) != std::ssize(header)) {
    return system_failure("cannot write the item list");
  }
  return {};
}

Result<ItemList> ItemList::open(ByteView bytes) {
  const auto header = parse_header(bytes);
  if (!header) return header.error();
  if (header->count > max_listed_items || header->directory > bytes.size() ||
      bytes.size() - header->directory !=
          (header->count + block_items - 1) / block_items * word_bytes) {
    return failure("the item list is damaged: its size does not match its header");
  }
  ItemList list;
  list.bytes_ = bytes;
  list.count_ = header->count;
  list.directory_ = header->directory;
  return list;
}

bool ItemList::view(std::uint64_t position, std::vector<std::string_view>& cells) const {
  const auto fetch = [this](std::uint64_t offset, std::size_t size) -> std::optional<ByteView> {
    if (offset > bytes_.size() || size > bytes_.size() - offset) return std::nullopt;
    return bytes_.subspan(offset, size);
  };
  return find_cells({count_, directory_}, position, fetch, cells);
}

Result<Cells> ItemList::at(std::uint64_t position) const {
  std::vector<std::string_view> cells;
  if (!view(position, cells)) return no_item(position, count_);
  return Cells(cells.begin(), cells.end());
}

Result<Cells> read_item(const ReadBlob& read, std::uint64_t position) {
  Result<Bytes> last = read(0, header_bytes);
  if (!last) return last.error();
  const auto header = parse_header(*last);
  if (!header) return header.error();
  const auto fetch = [&](std::uint64_t offset, std::size_t size) -> std::optional<ByteView> {
    last = read(offset, size);
    if (!last || last->size() != size) return std::nullopt;
    return *last;
  };
  std::vector<std::string_view> cells;
  if (find_cells(*header, position, fetch, cells)) return Cells(cells.begin(), cells.end());
  return last ? no_item(position, header->count) : last.error();
}

}  // namespace mesh
