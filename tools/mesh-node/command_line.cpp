// Reads options from the flags and the environment.
#include <fcntl.h>

#include <CLI/CLI.hpp>
#include <cstdlib>

#include "base/node_flags.hpp"
#include "base/units.hpp"
#include "options.hpp"

namespace mesh {
namespace {

constexpr const char* description =
    "Runs one member of a fleet, in the foreground. With a new folder it founds a fleet, or joins\n"
    "one; with a used folder it resumes, with the flags that it was given before.\n";

constexpr const char* example = R"(Example:
  first$   mesh-node --listen 0.0.0.0:7421
  first$   mesh invite
  second$  mesh-node --listen 0.0.0.0:7421 --join TOKEN)";

Result<> set_from_environment(NodeOptions& options, std::string_view key, const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr || *value == '\0') return {};
  const auto set = set_option(options, key, value);
  if (!set) return bad_input("{}: {}", variable, set.error().message);
  return {};
}

Result<> add_environment(NodeOptions& options) {
  if (!options.dir) {
    if (auto set = set_from_environment(options, "dir", "MESH_DIR"); !set) return set;
  }
  if (options.restore) {
    if (!options.join && !options.recover) return {};
    return bad_input("--restore makes a new fleet, so it does not go with --join or --recover");
  }
  if (options.recover) {
    if (options.join)
      return bad_input("--recover makes a new fleet, so it does not go with --join");
    return {};
  }
  if (!options.automatic) {
    return options.join ? Result<>{} : set_from_environment(options, "join", "MESH_JOIN");
  }
  const char* idle = std::getenv("MESH_IDLE_EXIT");
  if (idle == nullptr || *idle == '\0') return {};
  const auto duration = parse_duration(idle);
  if (!duration) return bad_input("MESH_IDLE_EXIT: {}", duration.error().message);
  options.idle_exit = *duration;
  return {};
}

Result<> add_flags(NodeOptions& options, const CLI::App& app) {
  if (app.count("--label") > 0) options.labels.reset();
  if (app.count("--resource") > 0) options.resources.reset();
  for (const NodeFlag& flag : node_flags) {
    for (const std::string& value : app.get_option(std::string{"--"} + flag.key)->results()) {
      const auto set = set_option(options, flag.key, value);
      if (!set) return bad_input("--{}: {}", flag.key, set.error().message);
    }
  }
  return {};
}

}  // namespace

Result<NodeOptions> parse_node_options(int count, const char* const* words) {
  CLI::App app(description, "mesh-node");
  app.footer(example);
  app.set_version_flag("--version", "mesh-node " MESH_VERSION);
  for (const NodeFlag& flag : node_flags) {
    app.add_option(std::string{"--"} + flag.key)
        ->description(flag.help)
        ->type_name(flag.value)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }
  std::string config;
  bool recover = false;
  bool automatic = false;
  bool of_local_fleet = false;
  int ready = -1;
  bool trace = false;
  app.add_flag("--trace", trace,
               "Record every step into DIR/trace, for `mesh trace`; not remembered");
  bool no_root_work = false;
  app.add_flag("--no-root-work,!--root-work", no_root_work,
               "Refuse the jobs and services of root; --root-work takes them again");
  app.add_option("--config", config, "Take these options from a file, under the same names")
      ->type_name("FILE.toml");
  app.add_flag("--recover", recover,
               "When the quorum is lost for good: make a new fleet of one from this replica");
  std::string backup;
  app.add_option("--restore", backup,
                 "In a new folder: found a fleet from what `mesh backup` wrote")
      ->type_name("FILE");
  // These three are for the `mesh` command line.
  app.add_flag("--automatic", automatic)->group("");
  app.add_flag("--local", of_local_fleet)->group("");
  app.add_option("--ready-fd", ready)->group("");
  try {
    app.parse(count, words);
  } catch (const CLI::CallForHelp&) {
    return NodeOptions{.text_to_show = app.help()};
  } catch (const CLI::CallForVersion& version) {
    return NodeOptions{.text_to_show = std::string{version.what()} + "\n"};
  } catch (const CLI::ParseError& error) {
    return bad_input("{}; see mesh-node --help", error.what());
  }
  if (ready >= 0 && ::fcntl(ready, F_SETFD, FD_CLOEXEC) != 0) {
    return bad_input("--ready-fd: descriptor {} is not open", ready);
  }

  auto options = app.count("--config") > 0 ? read_config_file(config) : NodeOptions{};
  if (!options) return options;
  if (app.count("--trace") > 0) options->trace = trace;
  if (app.count("--no-root-work") > 0) options->no_root_work = no_root_work;
  options->recover = recover;
  if (app.count("--restore") > 0) options->restore = backup;
  options->automatic = automatic;
  options->local = of_local_fleet;
  options->ready_descriptor = ready;
  if (const auto added = add_flags(*options, app); !added) return added.error();
  if (const auto added = add_environment(*options); !added) return added.error();
  return options;
}

}  // namespace mesh
