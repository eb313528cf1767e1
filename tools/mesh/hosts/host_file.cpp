// Splits a host file into lines and words, and checks each.
#include "hosts/host_file.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "base/node_flags.hpp"
#include "hosts/settings.hpp"
#include "show/text.hpp"

namespace mesh::cli::hosts {
namespace {

constexpr std::size_t quoted_word_bytes = 80;
constexpr std::size_t member_name_bytes = 63;

const Words bare_node_flags{"--trace", "--no-root-work", "--root-work"};
/// Each would act again at every start, or show a secret.
const Words one_time_node_flags{"--join", "--recover", "--restore"};

struct NodeOption {
  std::string flag;
  std::optional<std::string> value;
};
using NodeOptionList = std::vector<NodeOption>;

bool is_among(const std::string& word, const Words& words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

std::string cited(std::string_view word) {
  return "'" + shortened(word, quoted_word_bytes) + "'";
}

/// The size of the blank that the text begins with. Pasting and joining files bring the wide ones.
std::size_t leading_blank(std::string_view text) {
  constexpr std::array<std::string_view, 7> blanks{
      " ", "\t", "\f", "\x1a", "\xc2\xa0", "\xe2\x80\x8b", "\xef\xbb\xbf"};
  for (const std::string_view blank : blanks) {
    if (text.starts_with(blank)) return blank.size();
  }
  return 0;
}

/// Quotes keep blanks and `#` in a word. Nothing is expanded.
Result<Words> words_in_line(std::string_view line) {
  Words words;
  for (bool in_word = false; !line.empty();) {
    if (const std::size_t blank = leading_blank(line); blank > 0) {
      line.remove_prefix(blank);
      in_word = false;
      continue;
    }
    if (!in_word && line.front() == '#') break;
    if (!std::exchange(in_word, true)) words.emplace_back();
    const bool quote = line.front() == '"' || line.front() == '\'';
    const std::size_t end = quote ? line.find(line.front(), 1) : 0;
    if (end == std::string_view::npos) {
      return bad_input("the quote {} is not closed; close it on this line", line.front());
    }
    words.back() += quote ? line.substr(1, end - 1) : line.substr(0, 1);
    line.remove_prefix(end + 1);
  }
  for (const std::string& word : words) {
    if (printable(word) == word) continue;
    return bad_input("{} holds a control character or is not UTF-8; save the file as plain UTF-8",
                     cited(word));
  }
  return words;
}

bool is_ascii_alnum(char letter) {
  return (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'z') ||
         (letter >= 'A' && letter <= 'Z');
}

bool is_made_of(std::string_view word, std::string_view signs) {
  return !word.empty() && (is_ascii_alnum(word.front()) || word.front() == '_') &&
         std::all_of(word.begin(), word.end(), [&](char letter) {
           return is_ascii_alnum(letter) || signs.find(letter) != std::string_view::npos;
         });
}

bool is_ipv6_address(const std::string& word) {
  in6_addr address{};
  return ::inet_pton(AF_INET6, word.c_str(), &address) == 1;
}

bool is_port_number(std::string_view word) {
  std::uint16_t port = 0;
  return std::from_chars(word.begin(), word.end(), port).ptr == word.end() && port != 0;
}

Error no_destination(const std::string& word) {
  if (word.starts_with('-')) {
    return bad_input(
        "{} stands where a host belongs; begin the line with a host, or with * for "
        "the options of all hosts below",
        cited(word));
  }
  const std::size_t colon = word.rfind(':');
  if (colon != std::string::npos && !word.starts_with("ssh://") &&
      is_port_number(std::string_view{word}.substr(colon + 1))) {
    return bad_input("{} could mean a port or a count; write ssh://HOST:PORT, or HOST --cpus N",
                     cited(word));
  }
  if (word.find_first_of(",;[") != std::string::npos) {
    return bad_input("{} is not one host; write each host on a line of its own", cited(word));
  }
  return bad_input(
      "{} is not a host; write HOST, USER@HOST or ssh://USER@HOST:PORT, with letters, "
      "digits, '.', '_' and '-'",
      cited(word));
}

Result<ListedHost> read_destination(const std::string& word) {
  ListedHost listed{.written = word};
  const bool uri = word.starts_with("ssh://");
  std::string rest = word.substr(uri ? 6 : 0);
  if (const std::size_t at = rest.rfind('@'); at != std::string::npos) {
    listed.user = rest.substr(0, at);
    rest.erase(0, at + 1);
    if (!is_made_of(listed.user, "._-@")) return no_destination(word);
  }
  if (const std::size_t colon = rest.rfind(':');
      uri && colon != std::string::npos && !rest.ends_with(']')) {
    listed.ssh_port = rest.substr(colon + 1);
    rest.erase(colon);
    if (!is_port_number(listed.ssh_port)) return no_destination(word);
  }
  const bool bracketed = rest.starts_with('[') && rest.ends_with(']');
  listed.host = bracketed ? rest.substr(1, rest.size() - 2) : rest;
  const bool sound =
      is_ipv6_address(listed.host) ? bracketed || !uri : !bracketed && is_made_of(rest, "._-");
  return sound ? Result<ListedHost>{std::move(listed)} : no_destination(word);
}

Words valued_node_flags() {
  Words flags;
  for (const NodeFlag& known : node_flags) {
    std::string flag = std::string{"--"} + known.key;
    if (!is_among(flag, one_time_node_flags)) flags.push_back(std::move(flag));
  }
  flags.emplace_back("--config");
  return flags;
}

Error no_node_option(const std::string& word, const std::string& flag) {
  if (is_among(flag, one_time_node_flags)) {
    return bad_input("{} does not belong in a host file; leave it out", flag);
  }
  if (!word.starts_with('-')) {
    return bad_input(
        "{} is not an option; write one host on a line, and then options such as "
        "--cpus 4",
        cited(word));
  }
  const std::string meant = nearest(flag, valued_node_flags());
  return bad_input("mesh-node has no option {}; {}", shortened(flag, quoted_word_bytes),
                   meant.empty() ? "see `mesh-node --help`" : "did you mean " + meant + "?");
}

/// Adds the words after a line's first. An option replaces an earlier one of its name.
Result<NodeOptionList> with_node_options(NodeOptionList options, const Words& words) {
  for (std::size_t at = 1; at < words.size(); ++at) {
    const std::string& word = words[at];
    const std::size_t equals = word.find('=');
    NodeOption option{word.substr(0, equals)};
    if (equals != std::string::npos) option.value = word.substr(equals + 1);
    // As in the host files of MPI.
    if (option.flag == "slots" && option.value) option.flag = "--cpus";
    if (is_among(option.flag, valued_node_flags())) {
      if (!option.value && at + 1 < words.size()) option.value = words[++at];
      const bool may_be_empty = option.flag == "--label" || option.flag == "--resource";
      if (!option.value || option.value->starts_with("--") ||
          (option.value->empty() && !may_be_empty)) {
        return bad_input("{} needs a value; see `mesh-node --help`", option.flag);
      }
    } else if (!is_among(option.flag, bare_node_flags)) {
      return no_node_option(word, option.flag);
    } else if (option.value) {
      return bad_input("{} takes no value; leave out the = and what follows", option.flag);
    }
    if (option.flag != "--label" && option.flag != "--resource") {
      std::erase_if(options, [&](const NodeOption& one) { return one.flag == option.flag; });
    }
    options.push_back(std::move(option));
  }
  return options;
}

Result<ListedHost> read_listed_host(const Words& words, const NodeOptionList& common) {
  auto listed = read_destination(words.front());
  if (!listed) return listed;
  const auto options = with_node_options(common, words);
  if (!options) return options.error();
  listed->name = listed->host;
  std::replace(listed->name.begin(), listed->name.end(), ':', '-');
  bool listens = false;
  for (const auto& [flag, value] : *options) {
    listens = listens || flag == "--listen" || flag == "--config";
    if (flag == "--name" || flag == "--dir") {
      (flag == "--name" ? listed->name : listed->dir) = value.value_or("");
      continue;
    }
    listed->options.push_back(flag);
    if (value) listed->options.push_back(*value);
  }
  if (!listens) {
    listed->options.insert(listed->options.end(), {"--listen", std::string{HostSettings::listen}});
  }
  const std::string& name = listed->name;
  if (!is_made_of(name, "._-") || name.front() == '_' || name.size() > member_name_bytes) {
    return bad_input(
        "{} cannot name a member; give --name up to {} letters, digits, '.', '_' and "
        "'-', with a letter or a digit first",
        cited(name), member_name_bytes);
  }
  constexpr std::string_view placeholder = "{name}";
  for (std::size_t at = 0; (at = listed->dir.find(placeholder, at)) != std::string::npos;) {
    listed->dir.replace(at, placeholder.size(), name);
  }
  return listed;
}

class HostFileReader {
 public:
  Result<> take(std::string_view line, std::size_t number) {
    if (line.size() > HostSettings::line_bytes) {
      return bad_input("the line is over {} bytes; put a member's options in a file for --config",
                       HostSettings::line_bytes);
    }
    const auto words = words_in_line(line);
    if (!words) return words.error();
    if (words->empty()) return {};
    if (words->front() == "*") {
      auto options = with_node_options({}, *words);
      if (!options) return options.error();
      common_ = std::move(*options);
      unused_common_line_ = number;
      return {};
    }
    auto listed = read_listed_host(*words, common_);
    if (!listed) return listed.error();
    listed->line = number;
    unused_common_line_ = 0;
    return add(std::move(*listed));
  }

  Result<std::vector<ListedHost>> finish(const ItemFile& file) {
    if (hosts_.empty()) return bad_input("{} lists no host; write one on each line", file.name);
    if (unused_common_line_ != 0) {
      return file.error_at(unused_common_line_, "no host follows this * line; move it above them");
    }
    return std::move(hosts_);
  }

 private:
  Result<> add(ListedHost listed) {
    for (const ListedHost& earlier : hosts_) {
      if (earlier.name != listed.name) continue;
      return bad_input(
          "line {} already has a member named {}; remove one of the two lines, or "
          "give this one another --name",
          earlier.line, listed.name);
    }
    if (hosts_.size() == HostSettings::most_hosts) {
      return bad_input("a file lists at most {} hosts; remove the rest", HostSettings::most_hosts);
    }
    hosts_.push_back(std::move(listed));
    return {};
  }

  std::vector<ListedHost> hosts_;
  NodeOptionList common_;
  std::size_t unused_common_line_ = 0;
};

}  // namespace

Result<std::vector<ListedHost>> read_host_file(ItemFile file) {
  if (auto converted = convert_to_utf8(file); !converted) return converted.error();
  HostFileReader reader;
  std::string_view text = file.content;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    if (const auto taken = reader.take(text.substr(0, end), number); !taken) {
      return file.error_at(number, taken.error().message);
    }
    text.remove_prefix(std::min(text.size(), end + (text.substr(end, 2) == "\r\n" ? 2 : 1)));
  }
  return reader.finish(file);
}

}  // namespace mesh::cli::hosts
