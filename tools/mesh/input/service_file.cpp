// Reads the TOML file of `mesh apply`.
#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/files.hpp"
#include "input/item_file.hpp"
#include "input/job_draft.hpp"
#include "input/service_draft.hpp"
#include "input/toml_values.hpp"
#include "input/wiring.hpp"
#include "services/limits.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

constexpr std::size_t max_file_bytes = std::size_t{1} << 20U;

Result<Words> settings_in(const toml::node& value) {
  const toml::table* table = value.as_table();
  if (table == nullptr) return bad_input(R"(the value must be a table, like {{ MODE = "fast" }})");
  Words settings;
  for (const Entry& entry : entries_of(*table)) {
    if (entry.key.empty() || entry.key.find_first_of({"=\0", 2}) != std::string::npos) {
      return bad_input("'{}' cannot name a variable", entry.key);
    }
    const auto text = text_in(*entry.value);
    if (!text) return bad_input("{}: {}", entry.key, text.error().message);
    settings.push_back(entry.key + "=" + *text);
  }
  return settings;
}

Result<Words> amounts_in(const toml::node& value) {
  const Error wrong = bad_input("the value must be a table of numbers, like {{ scratch = 0.5 }}");
  const toml::table* table = value.as_table();
  if (table == nullptr) return wrong;
  Words amounts;
  for (const Entry& entry : entries_of(*table)) {
    if (!entry.value->is_number()) return wrong;
    amounts.push_back(fmt::format("{}={}", entry.key, entry.value->value_or(-1.0)));
  }
  return amounts;
}

/// What would follow the option on a command line, once for each time that it would be given.
Result<Words> values_for(const Option& option, const toml::node& value) {
  if (option.value.empty()) {
    if (!value.is_boolean()) return bad_input("the value must be true or false, without quotes");
    return value.value_or(false) ? Words{""} : Words{};
  }
  if (option.name == "env") return settings_in(value);
  if (option.name == "resource") return amounts_in(value);
  if (option.name == "members" && !value.is_array() && !value.is_string()) {
    return bad_input(R"(the value must be a list of names, like ["m1", "m2"])");
  }
  if (value.is_array() &&
      (option.repeats || option.name == "program" || option.name == "members")) {
    auto texts = texts_in(value);
    return texts && !option.repeats ? Words{joined(*texts, ",")} : texts;
  }
  // The option's own parser says when a number lacks its unit.
  const bool takes_number = option.value == "N" || option.value == "D" || option.value == "SIZE" ||
                            option.name == "signal";
  if (takes_number && value.is_integer()) return Words{std::to_string(value.as_integer()->get())};
  if (option.name == "gpus") {
    if (!value.is_floating_point()) return bad_input("the value must be a number, without quotes");
    return Words{fmt::format("{}", value.as_floating_point()->get())};
  }
  if (option.value == "N") return bad_input("the value must be a whole number, without quotes");
  const auto text = text_in(value);
  return text ? Result<Words>{Words{*text}} : text.error();
}

/// One service's keys, as the options that they stand for.
class ServiceKeys {
 public:
  Result<> add(const Entry& entry) {
    std::string name = entry.key;
    std::replace(name.begin(), name.end(), '_', '-');
    const auto option = std::find_if(options_.begin(), options_.end(),
                                     [&](const Option& one) { return one.name == name; });
    if (option == options_.end() && name != "command") return unknown("key", entry.key, known());
    if (!lines_.emplace(name, line_of(*entry.value)).second) {
      return bad_input("{} is given twice; keep one", name);
    }
    auto values = name == "command" ? command_in(*entry.value) : values_for(*option, *entry.value);
    if (!values) return bad_input("{}: {}", entry.key, values.error().message);
    if (name == "command") {
      arguments.operands = std::move(*values);
    } else if (!values->empty()) {
      arguments.options[name] = std::move(*values);
    }
    if (lines_.count("command") + lines_.count("shell") + lines_.count("program") <= 1) return {};
    return bad_input("a service has one of command, shell and program; keep one");
  }

  /// The line of the key that an error about an option begins with, or `otherwise`.
  std::size_t line_for(const Error& error, std::size_t otherwise) const {
    if (!error.message.starts_with("--")) return otherwise;
    const auto found = lines_.find(error.message.substr(2, error.message.find_first_of(": ") - 2));
    return found == lines_.end() ? otherwise : found->second;
  }

  /// Writes the options in an error as keys, and leaves the user's own quoted words alone.
  std::string reworded(std::string message) const {
    for (const Option& option : options_) {
      const std::string flag = fmt::format("--{}", option.name);
      std::size_t at = message.find(flag);
      // One option's name may begin another's.
      while (at != std::string::npos && message[at + flag.size()] == '-') {
        at = message.find(flag, at + 1);
      }
      if (at == 0 || (at != std::string::npos && message[at - 1] == ' ')) message.erase(at, 2);
    }
    return message;
  }

  Arguments arguments;

 private:
  static Result<Words> command_in(const toml::node& value) {
    if (!value.is_string()) return texts_in(value);
    return bad_input(R"(write it as a list of words, like ["ls", "-l"], or use the key shell)");
  }

  Words known() const {
    Words names{"command"};
    for (const Option& option : options_) names.emplace_back(option.name);
    return names;
  }

  std::vector<Option> options_ = service_options();
  std::map<std::string, std::size_t> lines_;
};

/// In one spelling however the file was named, since it becomes part of each service's description.
Result<std::string> folder_of(const std::string& path) {
  const auto whole = absolute_path(path);
  if (!whole) return whole.error();
  const std::filesystem::path folder = std::filesystem::path(*whole).parent_path();
  // Where a link is followed by "..", only the kernel knows the way.
  std::error_code error;
  const std::filesystem::path tidy = (folder / ".").lexically_normal().parent_path();
  return (std::filesystem::equivalent(folder, tidy, error) ? tidy : folder).string();
}

class FileReader {
 public:
  FileReader(const ItemFile& file, std::string folder) : file_(file), folder_(std::move(folder)) {}

  Result<Deployment> read(const toml::table& whole) {
    const Words kinds{"service", "channel", "group"};
    for (const Entry& entry : entries_of(whole)) {
      if (std::count(kinds.begin(), kinds.end(), entry.key) > 0) continue;
      return at(*entry.value, unknown("table", entry.key, kinds));
    }
    Result<> outcome = read_each(whole, "service", &FileReader::read_service);
    if (outcome) outcome = read_each(whole, "channel", &FileReader::read_channel);
    if (outcome) outcome = read_each(whole, "group", &FileReader::read_group);
    if (!outcome) return outcome.error();
    if (deployment_.services.empty()) {
      return bad_input("{} defines no service; add a table such as [service.NAME]", file_.name);
    }
    return std::move(deployment_);
  }

 private:
  using Read = Result<> (FileReader::*)(const std::string&, const toml::table&);

  Error at(const toml::node& node, const Error& error) const {
    return file_.error_at(line_of(node), error.message);
  }

  Error in_key(const Entry& entry, const Error& error) const {
    return file_.error_at(line_of(*entry.value), entry.key + ": " + error.message);
  }

  Result<> read_each(const toml::table& whole, std::string_view kind, Read read_one) {
    const toml::node* all = whole.get(kind);
    if (all == nullptr) return {};
    const Error shapeless = bad_input("each {0} is a table of its own: write [{0}.NAME]", kind);
    if (!all->is_table()) return at(*all, shapeless);
    for (const Entry& entry : entries_of(*all->as_table())) {
      if (!entry.value->is_table()) return at(*entry.value, shapeless);
      if (auto sound = check_name(kind, entry.key); !sound) return at(*entry.value, sound.error());
      if (auto one = (this->*read_one)(entry.key, *entry.value->as_table()); !one) return one;
    }
    return {};
  }

  Result<> read_service(const std::string& name, const toml::table& table) {
    ServiceKeys keys;
    for (const Entry& entry : entries_of(table)) {
      if (const auto added = keys.add(entry); !added) return at(*entry.value, added.error());
    }
    auto& options = keys.arguments.options;
    options.try_emplace("cwd", Words{"."});
    for (auto& [key, values] : options) {
      for (std::string& path : values) {
        if ((key == "cwd" || key == "require") && !path.empty())
          path = *absolute_path(path, folder_);
      }
    }
    auto draft = draft_service(name, keys.arguments, folder_);
    if (!draft) {
      return file_.error_at(keys.line_for(draft.error(), line_of(table)),
                            keys.reworded(draft.error().message));
    }
    draft->place = fmt::format("{}:{}: ", file_.name, line_of(table));
    deployment_.services.push_back(std::move(*draft));
    const auto fits = check_group_size(deployment_, deployment_.services.back().spec.group);
    return fits ? fits : at(table, fits.error());
  }

  Result<msg::ServiceSpec*> service_named(const std::string& name) {
    Words names;
    for (ServiceDraft& draft : deployment_.services) {
      if (draft.spec.name == name) return &draft.spec;
      names.push_back(draft.spec.name);
    }
    if (names.empty()) return bad_input("there is no service '{0}'; add [service.{0}]", name);
    return unknown("service", name, names);
  }

  Result<> set_channel_key(const Entry& entry, msg::ChannelSpec& channel) {
    if (entry.key == "capacity") {
      const std::int64_t capacity = entry.value->value_exact<std::int64_t>().value_or(0);
      if (capacity < 1 || capacity > service_limits::channel_capacity) {
        return bad_input("the value must be a whole number of messages from 1 to {}",
                         service_limits::channel_capacity);
      }
      channel.capacity = static_cast<std::uint32_t>(capacity);
      return {};
    }
    const auto name = text_in(*entry.value);
    if (!name) return name.error();
    const auto service = service_named(*name);
    if (!service) return service.error();
    if ((*service)->work.front().programs.empty()) {
      return bad_input("{} is a command, and channels join programs only; give it a port", *name);
    }
    (entry.key == "from" ? channel.from : channel.to) = *name;
    return {};
  }

  Result<> read_channel(const std::string& name, const toml::table& table) {
    const Words known{"from", "to", "capacity"};
    msg::ChannelSpec channel{.name = name};
    for (const Entry& entry : entries_of(table)) {
      if (std::count(known.begin(), known.end(), entry.key) == 0) {
        return at(*entry.value, unknown("key", entry.key, known));
      }
      if (const auto set = set_channel_key(entry, channel); !set) return in_key(entry, set.error());
    }
    if (channel.from.empty() || channel.to.empty()) {
      return at(table, bad_input(R"(channel {} lacks an end; add {} = "SERVICE")", name,
                                 channel.from.empty() ? "from" : "to"));
    }
    if (auto fits = check_channel(deployment_, channel); !fits) return at(table, fits.error());
    deployment_.channels.push_back(std::move(channel));
    return {};
  }

  Result<> join_group(const std::string& group, const toml::node& list) {
    const auto names = texts_in(list);
    if (!names) return names.error();
    std::set<std::string> listed;
    for (const std::string& name : *names) {
      if (!listed.insert(name).second) return bad_input("{} is listed twice; keep one", name);
      const auto service = service_named(name);
      if (!service) return service.error();
      if ((*service)->group_size > 0) {
        return bad_input("{} is a lockstep group, and cannot keep to one member; leave it out",
                         name);
      }
      std::string& own = (*service)->group;
      if (!own.empty() && own != group) {
        return bad_input("{} is in group {} already; a service has one group", name, own);
      }
      own = group;
    }
    return check_group_size(deployment_, group);
  }

  Result<> read_group(const std::string& name, const toml::table& table) {
    if (table.empty()) return at(table, bad_input("group {} is empty; add services = [...]", name));
    for (const Entry& entry : entries_of(table)) {
      if (entry.key == "members" || entry.key == "group_size" || entry.key == "group-size") {
        return in_key(entry, bad_input("a lockstep group is one service; move this key to its "
                                       "[service.NAME] table"));
      }
      if (entry.key != "services") return at(*entry.value, unknown("key", entry.key, {"services"}));
      if (auto added = join_group(name, *entry.value); !added) return in_key(entry, added.error());
    }
    return {};
  }

  const ItemFile& file_;
  std::string folder_;
  Deployment deployment_;
};

}  // namespace

Result<Deployment> read_service_file(const std::string& path) {
  auto text = read_file(path, max_file_bytes);
  if (!text) return bad_input("{}", text.error().message);
  ItemFile file{.name = path, .content = std::move(*text)};
  const auto whole = parse_toml(file);
  if (!whole) return whole.error();
  const auto folder = folder_of(path);
  if (!folder) return folder.error();
  return FileReader(file, *folder).read(*whole);
}

}  // namespace mesh::cli
