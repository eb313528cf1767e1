// Any file as lines, as NUL-separated names and as CSV: it is refused by name, or gives a list in
// which every item can be an argument.
#include <sys/mman.h>

#include <algorithm>
#include <optional>

#include "base/files.hpp"
#include "input/item_file.hpp"
#include "target.hpp"

namespace mesh::fuzz {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::string_view file_name = "items.txt";

struct Items {
  std::vector<std::string> columns;
  std::vector<Cells> rows;
};

/// What a worker would find in the list that `read` writes.
template <class Read>
std::optional<Items> items_of(const Read& read) {
  const Descriptor file(::memfd_create("items", MFD_CLOEXEC));
  ItemListWriter writer(file.get());
  const Result<cli::ItemFileFacts> facts = read(writer);
  if (!facts) {
    invariant(facts.error().fault == Fault::bad_input, "a refusal is bad input");
    invariant(facts.error().message.find(file_name) != npos, "a refusal names the file");
    return std::nullopt;
  }
  invariant(static_cast<bool>(writer.finish()), "the list can be finished");
  Bytes blob(static_cast<std::size_t>(::lseek(file.get(), 0, SEEK_END)));
  invariant(::pread(file.get(), blob.data(), blob.size(), 0) == std::ssize(blob),
            "the list can be read back");
  const auto list = ItemList::open(blob);
  invariant(list && list->count() == writer.count(), "the list has all that was added");

  Items items{.columns = facts->columns};
  for (std::uint64_t position = 0; position < list->count(); ++position) {
    auto cells = list->at(position);
    invariant(cells && cells->size() == std::max<std::size_t>(items.columns.size(), 1),
              "an item has one cell for each column");
    for (const std::string& cell : *cells) {
      invariant(cell.find('\0') == npos && cell.size() <= cli::ItemFileLimits::value_bytes,
                "a cell can be an argument");
    }
    items.rows.push_back(std::move(*cells));
  }
  return items;
}

void check_lines(const cli::ItemFile& file) {
  const auto items = items_of([&](ItemListWriter& list) { return cli::read_lines(file, list); });
  if (!items) return;
  cli::ItemFile decoded = file;
  invariant(static_cast<bool>(cli::decode_text(decoded)), "a file with lines is text");
  std::size_t at = 0;
  for (const Cells& row : items->rows) {
    const std::string& line = row.front();
    invariant(!line.empty() && line.find('\n') == npos && !line.ends_with('\r'),
              "a line is not empty, and has no line end");
    at = decoded.content.find(line, at);
    invariant(at != npos, "the lines are the file's own bytes, in its order");
    at += line.size();
  }
}

void check_names(const cli::ItemFile& file) {
  const auto items =
      items_of([&](ItemListWriter& list) { return cli::read_nul_separated(file, list); });
  if (!items) return;
  std::string joined;
  for (const Cells& row : items->rows) joined += row.front();
  std::string expected = file.content;
  std::erase(expected, '\0');
  invariant(joined == expected, "names keep every byte but the NULs");
}

void check_table(const cli::ItemFile& file, const std::vector<std::string>& wanted) {
  auto items = items_of([&](ItemListWriter& list) { return cli::read_csv(file, wanted, list); });
  if (!items) return;
  std::sort(items->columns.begin(), items->columns.end());
  invariant(
      std::adjacent_find(items->columns.begin(), items->columns.end()) == items->columns.end(),
      "no two columns have one name");
}

}  // namespace

std::vector<std::string> seeds() {
  using namespace std::string_literals;
  return {"a\r\nb\r\n\r\nc",
          "\xef\xbb\xbfit's\n$(echo x) \n-n\n\xff\n",
          "\xff\xfex\0\n\0y\0\n\0"s,
          "\0\0\xfe\xff\0\0\0x\0\0\0\n"s,
          "one\0two\nlines\0\0"s,
          "name,size\nann,1\n\"b,\"\"o\"\"\nb\",2\n",
          "A title\n\n Name ;SIZE;\r\nann;1,5;\r\n;;\r\n",
          "\tname\tsize\n0\tann\t007\n"};
}

}  // namespace mesh::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const mesh::cli::ItemFile file{.name = std::string{mesh::fuzz::file_name},
                                 .content = std::string{mesh::as_text({data, size})}};
  mesh::fuzz::check_lines(file);
  mesh::fuzz::check_names(file);
  mesh::fuzz::check_table(file, {});
  mesh::fuzz::check_table(file, {"name", "size"});
  return 0;
}
