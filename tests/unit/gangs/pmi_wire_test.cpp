// The text of PMI-1: requests, and the value that says which ranks share a member.
#include "gangs/pmi_wire.hpp"

#include <doctest/doctest.h>

namespace mesh {
namespace {

doctest::String refusal(const std::string& line) {
  const auto request = parse_pmi_request(line);
  REQUIRE_FALSE(request);
  return request.error().message.c_str();
}

std::string mapping(const std::vector<std::uint32_t>& numbers) {
  std::vector<MemberId> members;
  members.reserve(numbers.size());
  for (const std::uint32_t number : numbers) members.push_back(MemberId{number});
  return pmi_process_mapping(members).value_or("none");
}

TEST_CASE("a PMI request may have its fields in any order, and a value may hold blanks") {
  const auto put = parse_pmi_request(" key=k  extra=1\tcmd=put kvsname=x value=a b=c ");
  REQUIRE(put);
  CHECK(put->verb == PmiRequest::Verb::put);
  CHECK(put->key == "k");
  CHECK(put->value == "a b=c ");
}

TEST_CASE("PMI requests that mesh does not serve are refused by name") {
  using doctest::Contains;
  CHECK(refusal("mcmd=spawn") == Contains("MPI_Comm_spawn"));
  CHECK(refusal("cmd=lookup_name service=a") == Contains("name service"));
  CHECK(refusal("cmd=init pmi_version=2 pmi_subversion=0") == Contains("version '2'"));
  CHECK(refusal("hello\x1b") == Contains("'hello?'"));
  CHECK(refusal("cmd=get") == Contains("no key"));
  CHECK(refusal("cmd=put key=k") == Contains("no value"));
}

TEST_CASE("PMI's keys and values may be as long as get_maxes says") {
  const std::string key(63, 'k');
  const std::string value(1023, 'v');
  CHECK(parse_pmi_request("cmd=put key=" + key + " value=" + value));
  CHECK(refusal("cmd=put key=k" + key + " value=v") == doctest::Contains("63 bytes"));
  CHECK(refusal("cmd=put key=k value=v" + value) == doctest::Contains("1023 bytes"));
}

TEST_CASE("the process mapping numbers members as they first appear") {
  CHECK(mapping({9}) == "(vector,(0,1,1))");
  CHECK(mapping({9, 9, 4, 4}) == "(vector,(0,2,2))");
  CHECK(mapping({1, 2, 1, 2}) == "(vector,(0,2,1),(0,2,1))");
  CHECK(mapping({5, 5, 5, 3, 7, 5}) == "(vector,(0,1,3),(1,2,1),(0,1,1))");
}

TEST_CASE("a long process mapping gives one turn of a layout that repeats, or nothing") {
  std::vector<std::uint32_t> members(1024);
  for (std::uint32_t rank = 0; rank < members.size(); ++rank) members[rank] = 1 + rank % 3;
  CHECK(mapping(members) == "(vector,(0,3,1))");
  members.back() = 9;
  CHECK(mapping(members) == "none");
}

}  // namespace
}  // namespace mesh
