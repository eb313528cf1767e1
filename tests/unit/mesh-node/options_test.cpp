// mesh-node's flags, its config file, its port and its state folder.
#include "options.hpp"

#include <doctest/doctest.h>

#include "base/files.hpp"
#include "port.hpp"
#include "support/scratch.hpp"
#include "tenancy.hpp"

namespace mesh::test {
namespace {

using Words = std::vector<std::string>;

Result<NodeOptions> parse(const Words& words) {
  std::vector<const char*> pointers{"mesh-node"};
  for (const std::string& word : words) pointers.push_back(word.c_str());
  return parse_node_options(static_cast<int>(pointers.size()), pointers.data());
}

template <class T>
bool is_bad_input(const Result<T>& result, std::string_view words) {
  return !result && result.error().fault == Fault::bad_input &&
         result.error().message.find(words) != std::string::npos;
}

std::uint16_t port_of(const Result<MemberPort>& port) {
  REQUIRE(port);
  return local_endpoint(port->listener.get()).port;
}

TEST_CASE("a bad value is refused under its flag's name") {
  for (const Words& words :
       {Words{"--mem", "4"}, Words{"--cpus", "-1"}, Words{"--cpus", "1.5"}, Words{"--cpus", ""},
        Words{"--cpus", "99999999999999999999"}, Words{"--listen", "7421"}, Words{"--name", "a b"},
        Words{"--advertise", "0.0.0.0:1"}, Words{"--label", "rack"}, Words{"--join", "mesh1_x"},
        Words{"--log-level", "loud"}, Words{"--when-busy", "kill"}, Words{"--dir", ""},
        Words{"--nonsense"}, Words{"--cpus"}}) {
    CHECK_MESSAGE(is_bad_input(parse(words), words[0]), words.back());
  }
}

TEST_CASE("--no-root-work is remembered, and a flag overrides the config file") {
  const Scratch scratch;
  const std::string config = scratch.write("node.toml", "no-root-work = true");
  const msg::MemberFlags flags = override_flags({}, *parse({"--config", config}));
  CHECK(override_flags(flags, *parse({})).no_root_work);
  CHECK(override_flags({}, *parse({"--no-root-work"})).no_root_work);
  CHECK(!override_flags(flags, *parse({"--config", config, "--root-work"})).no_root_work);
  CHECK(!override_flags(flags, *parse({"--no-root-work=false"})).no_root_work);
  CHECK(is_bad_input(parse({"--config", scratch.write("bad.toml", "no_root_work = 'yes'")}),
                     "true or false"));
}

TEST_CASE("--when-busy is remembered, and an automatic member's ignore is not") {
  const Scratch scratch;
  const NodeOptions plain = *parse({});
  CHECK(when_busy_of({}, plain) == msg::WhenBusy::finish);
  const auto configured = parse({"--config", scratch.write("node.toml", "when_busy = 'evict'")});
  const msg::MemberFlags flags = override_flags({}, *configured);
  CHECK(when_busy_of(override_flags(flags, plain), plain) == msg::WhenBusy::evict);
  const NodeOptions automatic = *parse({"--automatic"});
  CHECK(when_busy_of(flags, automatic) == msg::WhenBusy::ignore);
  CHECK(when_busy_of(override_flags({}, automatic), plain) == msg::WhenBusy::finish);
}

TEST_CASE("--gpus is remembered, and is a text or a list in a config file") {
  const Scratch scratch;
  const auto listed = parse({"--config", scratch.write("node.toml", "gpus = [0, 'GPU-8f6e']")});
  const msg::MemberFlags flags = override_flags({}, *listed);
  CHECK(override_flags(flags, *parse({})).gpus == "0,GPU-8f6e");
  CHECK(override_flags(flags, *parse({"--gpus", "auto"})).gpus.empty());
  CHECK(parse({"--config", scratch.write("none.toml", "gpus = []")})->gpus == "none");
  CHECK(is_bad_input(parse({"--gpus", ""}), "--gpus"));
}

TEST_CASE("the help has an example and leaves out the command line's own flags") {
  const std::string help = parse({"--help"})->text_to_show;
  CHECK(help.find("Example") != std::string::npos);
  CHECK(help.find("--automatic") == std::string::npos);
  CHECK(parse({"--version"})->text_to_show.starts_with("mesh-node "));
}

TEST_CASE("flags override a config file, which may have a byte-order mark and CRLF") {
  const Scratch scratch;
  const std::string file = scratch.write(
      "node.toml",
      "\xef\xbb\xbf"
      "name = \"ann\"\r\ndir = 'state'\r\ncpus = 4\r\nmem = '2G'\r\n[label]\r\nrack = 3\r\n");
  const auto options = parse({"--config", file, "--cpus", "0"});
  REQUIRE(options);
  CHECK(options->name == "ann");
  CHECK(options->dir == scratch / "state");
  CHECK(options->cpus == 0);
  CHECK(options->mem_bytes == std::int64_t{2} << 30U);
  CHECK(options->labels == Words{"rack=3"});
  CHECK(parse({"--config", file, "--label", "a=1", "--label=b=2", "--label", "a=3"})->labels ==
        Words{"b=2", "a=3"});
}

TEST_CASE("resources come from flags or a config file, and are remembered") {
  const Scratch scratch;
  const std::string file = scratch.write("node.toml", "[resource]\na = 4\nb = 0.5\n");
  CHECK(parse({"--config", file})->resources == Words{"a=4", "b=0.5"});
  const auto options = parse({"--config", file, "--resource", "c=1", "--resource", "c=2"});
  const msg::MemberFlags flags = override_flags({}, *options);
  CHECK(override_flags(flags, {}).resources == Words{"c=2"});
  CHECK(override_flags(flags, *parse({"--resource", ""})).resources.empty());
  CHECK(is_bad_input(parse({"--resource", "gpus=1"}), "reserved"));
  CHECK(is_bad_input(parse({"--resource", "scratch"}), "NAME=N"));
}

TEST_CASE("a fault in a config file is reported with the file and the line") {
  const Scratch scratch;
  for (const char* line : {"cpu = 2", "mem = 4", "cpus = true", "name = ann", "label = [1.5]"}) {
    const std::string file = scratch.write("node.toml", std::string{"# mesh\n"} + line + "\n");
    CHECK_MESSAGE(is_bad_input(read_config_file(file), file + ":2:"), line);
  }
  CHECK(is_bad_input(read_config_file(scratch / "missing.toml"), "missing.toml"));
}

TEST_CASE("given flags override remembered ones, and 'auto' forgets one") {
  const msg::MemberFlags before{.advertise = "a:1", .cpus = 2, .mem_bytes = 5, .labels = {"a=1"}};
  CHECK(override_flags(before, {}) == before);
  const auto options = parse({"--cpus", "auto", "--advertise", "auto", "--label", ""});
  CHECK(override_flags(before, *options) == msg::MemberFlags{.mem_bytes = 5});
}

TEST_CASE("a member that others can reach never advertises loopback") {
  const Endpoint everywhere{"0.0.0.0", 7421};
  CHECK(*choose_advertised(everywhere, "", "10.0.0.5") == "10.0.0.5:7421");
  CHECK(*choose_advertised(everywhere, "ann.lab:0", "10.0.0.5") == "ann.lab:7421");
  CHECK(*choose_advertised({"127.0.0.1", 9}, "", "10.0.0.5") == "127.0.0.1:9");
  CHECK(is_bad_input(choose_advertised(everywhere, "127.0.1.1:7421", "10.0.0.5"), "cannot reach"));
  CHECK(!choose_advertised(everywhere, "", std::nullopt));
}

TEST_CASE("a picked port is remembered, and only an automatic member leaves it when it is taken") {
  for (const bool automatic : {false, true}) {
    msg::MemberFlags flags;
    const std::uint16_t picked =
        port_of(take_port({.listen = "127.0.0.1:0", .automatic = automatic}, flags));
    CHECK(flags.listen.empty() == automatic);
    const auto holder = take_port({.automatic = automatic}, flags);
    CHECK(port_of(holder) == picked);
    CHECK(static_cast<bool>(take_port({.automatic = automatic}, flags)) == automatic);
  }
}

TEST_CASE("a former fleet's state is set aside and never overwritten") {
  const Scratch scratch;
  const StateFolder folder{scratch.path()};
  for (const char* content : {"first", "second"}) {
    scratch.write("identity", content);
    scratch.write("state.db-wal", content);
    REQUIRE(set_state_aside(folder));
  }
  CHECK(!file_exists(folder.identity()));
  CHECK(*read_file(scratch / "replaced-1/state.db-wal", 100) == "first");
  CHECK(*read_file(scratch / "replaced-2/identity", 100) == "second");
}

TEST_CASE("a join that is tried again uses the same key") {
  const Scratch scratch;
  const StateFolder folder{scratch.path()};
  const std::string first = joining_key(folder)->fingerprint();
  CHECK(joining_key(folder)->fingerprint() == first);
  forget_joining_key(folder);
  CHECK(joining_key(folder)->fingerprint() != first);
}

TEST_CASE("the blobs' quota and grace are remembered, until auto returns them to their defaults") {
  const auto given = override_flags({}, *parse({"--blob-quota", "2G", "--blob-grace", "1m"}));
  const BlobLimits remembered = blob_limits_of(override_flags(given, *parse({})));
  CHECK(remembered.quota_bytes == std::uint64_t{2} << 30U);
  CHECK(remembered.grace == 1min);
  const BlobLimits reset = blob_limits_of(
      override_flags(given, *parse({"--blob-quota", "auto", "--blob-grace", "auto"})));
  CHECK_FALSE(reset.quota_bytes.has_value());
  CHECK(reset.grace == BlobLimits{}.grace);
  CHECK_FALSE(parse({"--blob-quota", "200"}));
  CHECK_FALSE(parse({"--blob-grace", "0s"}));
}

}  // namespace
}  // namespace mesh::test
