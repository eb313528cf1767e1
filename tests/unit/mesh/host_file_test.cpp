// Host files as people write them.
#include "hosts/host_file.hpp"

#include <doctest/doctest.h>

#include "show/text.hpp"

namespace mesh::cli::hosts {
namespace {

/// A line for each host, or the error.
std::string hosts_read_from(std::string content) {
  const auto hosts = read_host_file({"hosts.txt", std::move(content)});
  if (!hosts) return hosts.error().message;
  std::string text;
  for (const ListedHost& one : *hosts) {
    text += fmt::format("{} {}|{}|{} as {} in '{}': {}\n", one.line, one.user, one.host,
                        one.ssh_port, one.name, one.dir, joined(one.options, "|"));
  }
  return text;
}

TEST_CASE("a host file means the same however it was saved") {
  const std::string plain = hosts_read_from("# lab\n\na\nada@b --cpus 2\n");
  CHECK(plain ==
        "3 |a| as a in '': --listen|0.0.0.0:7421\n"
        "4 ada|b| as b in '': --cpus|2|--listen|0.0.0.0:7421\n");
  CHECK(hosts_read_from("\xef\xbb\xbf# lab\r\n\r\na\r\nada@b --cpus 2") == plain);
  CHECK(hosts_read_from("# caf\xe9's\r \r\ta # first\r'ada@b'\xc2\xa0--cpus=2 \r\x1a") == plain);
  std::string wide = "\xff\xfe";
  for (const char letter : std::string{"#\n\na\nada@b slots=2\n"}) wide += {letter, '\0'};
  CHECK(hosts_read_from(wide) == plain);
}

TEST_CASE("a host's options go over those of the * line above it") {
  CHECK(hosts_read_from("* --dir /s/{name} --cpus 1 --label a=1 --listen [::]:7\n"
                        "ssh://ada@uni.example@[fd00::1]:2222 --cpus 2 --label 'b=x #y' --trace\n"
                        "* --config m.toml\n"
                        "fd00::2 --name two\n") ==
        "2 ada@uni.example|fd00::1|2222 as fd00--1 in '/s/fd00--1': "
        "--label|a=1|--listen|[::]:7|--cpus|2|--label|b=x #y|--trace\n"
        "4 |fd00::2| as two in '': --config|m.toml\n");
}

TEST_CASE("a wrong line of a host file is refused by its number") {
  const std::vector<std::pair<std::string, std::string>> wrong{
      {"-oProxyCommand=x", "where a host belongs"},
      {"ada@-b", "is not a host"},
      {"ssh://-l@b", "is not a host"},
      {"ssh://b:0", "is not a host"},
      {"$(b)", "is not a host"},
      {"'b c'", "is not a host"},
      {"b%h", "is not a host"},
      {"''", "is not a host"},
      {"b;c", "a line of its own"},
      {"node[1-4]", "a line of its own"},
      {"b:22", "ssh://HOST:PORT"},
      {"b c", "one host on a line"},
      {"b --cpu 2", "did you mean --cpus?"},
      {"b --cpus", "needs a value"},
      {"b --cpus --trace", "needs a value"},
      {"b --dir ''", "needs a value"},
      {"b --trace=1", "takes no value"},
      {"b --join=secret", "--join does not belong"},
      {"b --label 'x", "not closed"},
      {"b --name ../x", "cannot name a member"},
      {"b\x1b", "control character"},
      {"ada@a", "line 1 already has"},
      {"* --cpus 1", "no host follows"},
      {std::string(5000, 'b'), "over 4096 bytes"}};
  for (const auto& one : wrong) {
    const std::string error = hosts_read_from("a\n" + one.first + "\n");
    CAPTURE(error);
    CHECK(error.starts_with("hosts.txt:2: "));
    CHECK(error.find(one.second) != std::string::npos);
    CHECK(error.find("secret") == std::string::npos);
  }
  CHECK(hosts_read_from("# none\n").starts_with("hosts.txt lists no host"));
  std::string many;
  for (int host = 0; host <= 1024; ++host) many += fmt::format("n{}\n", host);
  CHECK(hosts_read_from(many).starts_with("hosts.txt:1025: a file lists at most 1024"));
}

}  // namespace
}  // namespace mesh::cli::hosts
