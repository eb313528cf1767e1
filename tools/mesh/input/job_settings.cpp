// The options of a job, and those among them that set its bounds, needs and environment.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "base/units.hpp"
#include "input/gang_options.hpp"
#include "input/gpu_options.hpp"
#include "input/job_draft.hpp"
#include "input/retention.hpp"
#include "input/sharing_options.hpp"
#include "input/signals.hpp"
#include "input/tone.hpp"
#include "policy/select.hpp"

namespace mesh::cli {
namespace {

constexpr std::string_view default_path = "PATH=/usr/local/bin:/usr/bin:/bin";

/// What tells a process which item it is, and the join token, which is a secret.
constexpr std::array<std::string_view, 12> private_variables{
    "MESH_JOB",         "MESH_ITEM",        "MESH_VALUE",          "MESH_ATTEMPT",
    "MESH_MEMBER",      "MESH_RANK",        "MESH_RANKS",          "MESH_LOCAL_RANK",
    "MESH_MASTER_ADDR", "MESH_MASTER_PORT", "MESH_CHECKPOINT_DIR", "MESH_JOIN"};

/// Reads options into fields, which keep their defaults otherwise, and remembers the first error.
class FieldReader {
 public:
  explicit FieldReader(const Arguments& arguments) : arguments_(arguments) {}

  template <class Number>
  void number(std::string_view name, Number& field, std::int64_t least, std::int64_t most) {
    store(arguments_.number(name, static_cast<std::int64_t>(field), least, most), field);
  }

  void duration(std::string_view name, std::uint64_t& field) {
    store(arguments_.milliseconds(name, field), field);
  }

  void bound(std::string_view name, std::uint64_t& field) {
    duration(name, field);
    if (outcome_ && arguments_.has(name) && field == 0) {
      outcome_ = bad_input("--{} must be longer than 0; leave it out for no bound", name);
    }
  }

  template <class Field, class Parse>
  void parsed(std::string_view name, Field& field, Parse parse) {
    if (!arguments_.has(name)) return;
    auto value = parse(arguments_.text(name));
    if (!value) value = in_option(name, value.error());
    store(value, field);
  }

  const Result<>& outcome() const { return outcome_; }

 private:
  template <class Read, class Field>
  void store(const Result<Read>& read, Field& field) {
    if (read) {
      field = static_cast<Field>(*read);
    } else if (outcome_) {
      outcome_ = read.error();
    }
  }

  const Arguments& arguments_;
  Result<> outcome_;
};

Result<msg::Keep> parse_mode(const std::string& text) {
  for (const msg::Keep keep : wire::EnumValuesKeep()) {
    if (text == wire::EnumNameKeep(keep)) return keep;
  }
  return bad_input("'{}' is not a mode; choose collect, nonzero or count", text);
}

std::string_view name_of(std::string_view variable) {
  return variable.substr(0, variable.find('='));
}

Result<> read_environment(const Arguments& arguments, msg::JobSpec& spec) {
  if (arguments.has("clean-env")) {
    spec.env.emplace_back(default_path);
  } else {
    // An item's cards are its own, and a job that it submits may run anywhere.
    const bool is_item = std::getenv("MESH_JOB") != nullptr;
    for (char** entry = environ; *entry != nullptr; ++entry) {
      const std::string_view name = name_of(*entry);
      if (std::count(private_variables.begin(), private_variables.end(), name) > 0) continue;
      if (is_item && name == "CUDA_VISIBLE_DEVICES") continue;
      spec.env.push_back(name == "PWD" ? "PWD=" + spec.cwd : *entry);
    }
  }
  for (const std::string& setting : arguments.all("env")) {
    const std::string_view name = name_of(setting);
    if (name.empty() || name == setting) {
      return bad_input("--env: '{}' is not a setting; write it like NAME=VALUE", setting);
    }
    std::erase_if(spec.env, [&](const std::string& old) { return name_of(old) == name; });
    spec.env.push_back(setting);
  }
  return {};
}

Result<> check_not_empty(const Arguments& arguments) {
  for (const std::string_view name : {"key", "cwd", "on", "select", "require"}) {
    const Words values = arguments.all(name);
    if (std::count(values.begin(), values.end(), "") > 0) {
      return bad_input("--{} is empty; give it a value or leave it out", name);
    }
  }
  return {};
}

Result<> read_paths(const Arguments& arguments, msg::JobSpec& spec) {
  const auto cwd = absolute_path(arguments.text("cwd"));
  if (!cwd) return cwd.error();
  spec.cwd = *cwd;
  for (const std::string& path : arguments.all("require")) {
    spec.require.push_back(*absolute_path(path, spec.cwd));
  }
  return {};
}

}  // namespace

std::vector<Option> job_options() {
  std::vector<Option> options{
      {"array", "SPEC", "Item numbers, such as 1-100:2,200%8", 'a'},
      {"each-line", "FILE", "One item for each line that is not empty; - is stdin"},
      {"null", "", "With --each-line, split at NUL bytes", '0'},
      {"csv", "FILE", "One item for each row; {column} is that row's cell"},
      {"endless", "", "Items from 0 until cancelled"},
      {"open", "", "Start with no items, and take those of `mesh add` until `mesh close`"},
      {"jobs", "N", "Run at most N items at once", 'j'},
      {"shell", "SCRIPT", "Run this with sh; placeholders reach it as data"},
      {"program", "FILE[,FILE]",
       "Run a program: a .so for each architecture, a .fatbin, .ptx or .cu"},
      {"op", "N", "A number for the program"},
      {"setup", "TEXT", "Text for the program's setup"},
      {"mode", "MODE", "Which results to keep: collect (default), nonzero or count"},
      image_option,
      exposure_option,
      curve_option,
      {"attempts", "N", "Tries for an item that fails (default 1)"},
      {"crash-limit", "N", "Times an item may be running on a member that is lost (default 5)"},
      {"item-timeout", "D", "Stop and fail an item after this long, such as 90s"},
      {"deadline", "D", "Stop the job after this long, such as 1h30m"},
      {"max-fails", "N", "Stop the job when N items have failed"},
      {"signal", "NAME", "The signal that stops an item (default TERM)"},
      {"grace", "D", "The time from that signal to SIGKILL (default 5s)"},
      {"cpus", "N", "CPUs that one item needs (default 1)", 'c'},
      {"mem", "SIZE", "Memory that one item needs, such as 512M"},
      {"gpus", "N", "GPUs that one item needs, or a share of one such as 0.25", 'G'},
      {"gpu-mem", "SIZE", "GPU memory to book for one item, such as 8G; it is not enforced"},
      {"on", "MEMBER", "Run only on this member; may be repeated", '\0', true},
      {"select", "EXPR", "Run only on members of which this holds, such as 'mem >= 16G'"},
      {"require", "PATH", "Run only where this path exists; may be repeated", '\0', true},
      {"name", "NAME", "A name for the job"},
      {"priority", "N", "Higher goes first (default 0)"},
      {"key", "TEXT", "A second submit with the same key returns the first job"},
      {"cwd", "DIR", "The items' working folder (default: this one)"},
      {"env", "K=V", "Set a variable, or those in @FILE; may be repeated", '\0', true},
      {"clean-env", "", "Send only a default PATH, not this environment"},
      forget_after_option,
      {"dry-run", "", "Print what each item would run, and submit nothing"},
  };
  const auto insert_before = [&](std::string_view name, const std::vector<Option>& more) {
    const auto place = std::find_if(options.begin(), options.end(),
                                    [&](const Option& option) { return option.name == name; });
    options.insert(place, more.begin(), more.end());
  };
  insert_before("shell", gang_options());
  insert_before("key", sharing_options());
  return options;
}

Result<std::string> absolute_path(const std::string& path, std::string base) {
  if (path.starts_with('/')) return path;
  if (base.empty()) {
    // This keeps the links in $PWD, which other hosts are likelier to share than their targets.
    const std::unique_ptr<char, void (*)(void*)> here(::get_current_dir_name(), std::free);
    if (!here) return bad_input("the working folder is gone; change to one that exists");
    base = here.get();
  }
  if (path.empty() || path == ".") return base;
  return base + (base.ends_with('/') ? "" : "/") + path.substr(path.starts_with("./") ? 2 : 0);
}

Result<> read_changeable(const Arguments& arguments, msg::JobSpec& spec) {
  if (auto given = check_not_empty(arguments); !given) return given;
  spec.name = arguments.text("name");
  spec.on = arguments.all("on");
  spec.select = arguments.text("select");
  FieldReader read(arguments);
  read.number("jobs", spec.max_running, 1, INT64_MAX);
  read.number("attempts", spec.attempts, 1, INT32_MAX);
  read.number("crash-limit", spec.crash_limit, 1, INT32_MAX);
  read.number("max-fails", spec.max_fails, 1, INT64_MAX);
  read.number("cpus", spec.cpus, 1, INT32_MAX);
  read.number("priority", spec.priority, INT32_MIN, INT32_MAX);
  read.bound("item-timeout", spec.item_timeout_ms);
  read.bound("deadline", spec.deadline_ms);
  read.duration("grace", spec.grace_ms);
  read.parsed("mem", spec.mem_bytes, parse_size);
  read.parsed("gpus", spec.gpu_millis, parse_gpus);
  read.parsed("gpu-mem", spec.gpu_mem_bytes, parse_gpu_mem);
  read.parsed("signal", spec.signal, parse_signal);
  if (!read.outcome()) return read.outcome();
  if (auto checked = check_selection(spec.select); !checked) return checked;
  return read_sharing(arguments, spec);
}

Result<> read_job_settings(const Arguments& arguments, msg::JobSpec& spec) {
  if (auto changeable = read_changeable(arguments, spec); !changeable) return changeable;
  spec.key = arguments.text("key");
  spec.setup = arguments.text("setup");
  FieldReader read(arguments);
  read.number("op", spec.op, INT64_MIN, INT64_MAX);
  read.parsed("mode", spec.keep, parse_mode);
  if (!read.outcome()) return read.outcome();
  if (auto image = read_image(arguments, spec); !image) return image;
  if (auto paths = read_paths(arguments, spec); !paths) return paths;
  return read_environment(arguments, spec);
}

}  // namespace mesh::cli
