// Loads and decodes an item file, and splits it into lines.
#include "input/item_file.hpp"

#include <fcntl.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "base/files.hpp"
#include "base/scanning.hpp"
#include "base/units.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

using namespace std::string_view_literals;

/// The name of the wide encoding that a byte-order mark announces, or nothing.
const char* wide_encoding(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe\0\0"sv) || bytes.starts_with("\0\0\xfe\xff"sv)) return "UTF-32";
  if (!bytes.starts_with("\xff\xfe") && !bytes.starts_with("\xfe\xff")) return nullptr;
  // A line end in UTF-16 has a zero byte, so these are 8-bit lines that only begin like a mark.
  if (bytes.find('\0') == std::string_view::npos && bytes.ends_with('\n')) return nullptr;
  return "UTF-16";
}

std::size_t line_at(std::string_view text, std::size_t offset) {
  text = text.substr(0, offset);
  return 1 + static_cast<std::size_t>(std::count(text.begin(), text.end(), '\n'));
}

Result<> convert(ItemFile& file, const char* encoding) {
  iconv_t opened = ::iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(opened) == -1) {
    return bad_input("{} is {}, which this host cannot convert; save it as UTF-8", file.name,
                     encoding);
  }
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, ::iconv_close);
  std::string text(file.content.size() / 2 * 3, '\0');
  char* from = file.content.data();
  char* to = text.data();
  std::size_t unread = file.content.size();
  std::size_t room = text.size();
  ::iconv(converter.get(), &from, &unread, &to, &room);
  text.resize(text.size() - room);
  if (unread > 0) {
    return file.error_at(line_at(text, std::string_view::npos),
                         fmt::format("the {} text is broken here; save it as UTF-8", encoding));
  }
  file.content = std::move(text);
  return {};
}

Result<> add_item(const ItemFile& file, std::size_t line, std::string_view value,
                  ItemListWriter& items) {
  if (value.size() > ItemFileLimits::value_bytes) {
    return file.error_at(
        line, fmt::format("an item of {} bytes is over the limit of {}; put its data in a file and "
                          "list the name",
                          value.size(), format_size(ItemFileLimits::value_bytes)));
  }
  return value.empty() ? Result<>{} : items.add_line(value);
}

/// 0 for a pipe or a terminal, whose size shows only by reading it.
std::size_t bytes_left_in(int descriptor) {
  struct stat status {};
  if (::fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) return 0;
  const off_t offset = ::lseek(descriptor, 0, SEEK_CUR);
  return static_cast<std::size_t>(std::max<off_t>(status.st_size - offset, 0));
}

}  // namespace

Error ItemFile::error_at(std::size_t line, std::string_view message) const {
  return bad_input("{}:{}: {}", name, line, message);
}

Result<ItemFile> load_item_file(const std::string& path, const FileBound& bound) {
  const bool from_stdin = path == "-";
  ItemFile file{.name = from_stdin ? "stdin" : path};
  const auto opened = from_stdin ? Result<Descriptor>{} : open_file(path, O_RDONLY);
  if (!opened) return bad_input("{}", opened.error().message);
  const int descriptor = from_stdin ? STDIN_FILENO : opened->get();
  const std::size_t expected = bytes_left_in(descriptor);
  if (expected <= bound.bytes) file.content.reserve(expected);
  std::array<char, 65536> block{};
  while (std::max(expected, file.content.size()) <= bound.bytes) {
    const ssize_t got = ::read(descriptor, block.data(), block.size());
    if (got == 0) return file;
    if (got > 0) file.content.append(block.data(), static_cast<std::size_t>(got));
    if (got < 0 && errno != EINTR) {
      return bad_input("cannot read {}: {}", file.name, errno_text(errno));
    }
  }
  return bad_input("{} is over the limit of {}; {}", file.name, format_size(bound.bytes),
                   bound.advice);
}

Result<> convert_to_utf8(ItemFile& file) {
  if (const char* encoding = wide_encoding(file.content)) {
    if (auto converted = convert(file, encoding); !converted) return converted;
  }
  while (file.content.starts_with(utf8_mark)) file.content.erase(0, utf8_mark.size());
  return {};
}

Result<> decode_text(ItemFile& file) {
  if (file.content.starts_with("PK\x03\x04")) {
    return bad_input("{} is a workbook or a zip archive, not text; save it as CSV", file.name);
  }
  if (auto converted = convert_to_utf8(file); !converted) return converted;
  if (const std::size_t nul = file.content.find('\0'); nul != std::string_view::npos) {
    return file.error_at(line_at(file.content, nul),
                         "a NUL byte cannot be part of an argument; use --each-line with -0 if NUL "
                         "separates the items, or save the file as UTF-8");
  }
  return {};
}

Result<ItemFileFacts> read_lines(ItemFile file, ItemListWriter& items) {
  if (const auto decoded = decode_text(file); !decoded) return decoded.error();
  const std::string_view text = file.content;
  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  ItemFileFacts facts;
  std::size_t number = 1;
  for (std::size_t start = 0; start < text.size(); ++number) {
    const std::size_t end = std::min(text.find(line_end, start), text.size());
    std::string_view line = text.substr(start, end - start);
    start = end + 1;
    while (line.ends_with('\r')) line.remove_suffix(1);
    // Files that were joined end to end keep a mark each.
    if (line.starts_with(utf8_mark)) line.remove_prefix(utf8_mark.size());
    if (facts.warnings.empty() && (line.ends_with(' ') || line.ends_with('\t') ||
                                   line.find('\r') != std::string_view::npos)) {
      facts.warnings.push_back(
          fmt::format("{}:{}: the unseen white space in '{}' is part of the item", file.name,
                      number, shortened(line, 60)));
    }
    if (const auto added = add_item(file, number, line, items); !added) return added.error();
  }
  return facts;
}

Result<ItemFileFacts> read_nul_separated(const ItemFile& file, ItemListWriter& items) {
  const std::string_view text = file.content;
  std::size_t number = 1;
  for (std::size_t start = 0; start < text.size(); ++number) {
    const std::size_t end = std::min(text.find('\0', start), text.size());
    const auto added = add_item(file, number, text.substr(start, end - start), items);
    if (!added) return added.error();
    start = end + 1;
  }
  ItemFileFacts facts;
  if (text.find('\0') == std::string_view::npos && text.find('\n') != std::string_view::npos) {
    facts.warnings.push_back(file.name + " has lines but no NUL, so -0 makes it one item");
  }
  return facts;
}

}  // namespace mesh::cli
