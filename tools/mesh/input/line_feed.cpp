// Splits what has been read into values, and names the line of a bad one.
#include "input/line_feed.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "base/files.hpp"
#include "base/scanning.hpp"
#include "base/units.hpp"

namespace mesh::cli {
namespace {

constexpr std::size_t feed_block_bytes = std::size_t{1} << 20U;

}  // namespace

Result<> check_added_value(std::string_view value) {
  if (value.size() > ItemFileLimits::value_bytes) {
    return bad_input("an item is over the limit of {}; put its data in a file and add the name",
                     format_size(ItemFileLimits::value_bytes));
  }
  if (value.find('\0') == std::string_view::npos) return {};
  return bad_input("a NUL byte cannot be part of an argument; add -0 if NUL separates the items");
}

Result<LineFeed> LineFeed::open(const std::string& path, bool nul_separated) {
  LineFeed feed;
  feed.separator_ = nul_separated ? '\0' : '\n';
  feed.file_.name = path == "-" ? "stdin" : path;
  struct stat status {};
  const int found = path == "-" ? ::fstat(STDIN_FILENO, &status) : ::stat(path.c_str(), &status);
  if (found != 0 || S_ISREG(status.st_mode)) {
    if (const auto loaded = feed.load(path); !loaded) return loaded.error();
  } else if (path != "-") {
    auto opened = open_file(path, O_RDONLY);
    if (!opened) return bad_input("{}", opened.error().message);
    feed.opened_ = std::move(*opened);
  }
  return feed;
}

Result<> LineFeed::load(const std::string& path) {
  auto file = load_item_file(path);
  if (!file) return file.error();
  file_ = std::move(*file);
  ended_ = true;
  if (separator_ == '\n') {
    if (auto decoded = decode_text(file_); !decoded) return decoded;
    if (file_.content.find('\n') == std::string::npos) separator_ = '\r';
  }
  while (offset_ < file_.content.size()) {
    if (const auto values = split(); !values) return values.error();
  }
  offset_ = 0;
  line_ = 1;
  return {};
}

Result<std::vector<std::string_view>> LineFeed::next() {
  while (true) {
    auto values = split();
    if (!values || !values->empty() || ended_) return values;
    if (const auto read = read_more(); !read) return read.error();
  }
}

Result<> LineFeed::read_more() {
  std::string& content = file_.content;
  content.erase(0, std::exchange(offset_, 0));
  const std::size_t kept = content.size();
  content.resize(kept + feed_block_bytes);
  const ssize_t got =
      ::read(opened_ ? opened_.get() : STDIN_FILENO, &content[kept], feed_block_bytes);
  const int error = errno;
  content.resize(kept + static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
  ended_ = got == 0;
  if (got >= 0 || error == EINTR) return {};
  return bad_input("cannot read {}: {}", file_.name, errno_text(error));
}

Result<std::vector<std::string_view>> LineFeed::split() {
  const std::string_view text = file_.content;
  std::vector<std::string_view> values;
  for (std::size_t bytes = 0; offset_ < text.size() && bytes < feed_block_bytes; ++line_) {
    const std::size_t end = std::min(text.find(separator_, offset_), text.size());
    std::string_view value = text.substr(offset_, end - offset_);
    if (separator_ != '\0') {
      if (value.ends_with('\r')) value.remove_suffix(1);
      if (value.starts_with(utf8_mark)) value.remove_prefix(utf8_mark.size());
    }
    const auto sound = check_added_value(value);
    if (!sound && values.empty()) return file_.error_at(line_, sound.error().message);
    if (!sound || (end == text.size() && !ended_)) break;
    if (!value.empty()) values.push_back(value);
    bytes += value.size();
    offset_ = std::min(end + 1, text.size());
  }
  return values;
}

}  // namespace mesh::cli
