// A client of `mesh stream`, written from docs/open-jobs.md.
#pragma once

#include <map>
#include <optional>

#include "story.hpp"

namespace mesh::test {

struct Streamed {
  std::int64_t value = 0;
  bool failed = false;
  std::string bytes;
};

class StreamClient {
 public:
  /// `launch` runs `mesh stream`, and gets a pipe of this name in the scratch folder for its stdin.
  StreamClient(Story& story, Launch launch, const std::string& pipe = "requests");

  void send(char type, const std::string& body = {});
  void add(const Words& items, const std::string& shared = {});
  void cancel(std::uint64_t first, std::uint64_t last);
  void hang_up() { requests_.reset(); }

  /// Each reads on until it holds. Reading checks that no result comes twice, or before its 'a'.
  void await_results(std::size_t count);
  /// The body of the oldest frame of that type that has not been taken.
  std::string await(char type);
  void await_running(const Numbers& items);

  Process& process() { return *process_; }

  std::map<std::uint64_t, Streamed> results;
  /// Of each 'a': its first item and its count.
  std::vector<Numbers> added;

 private:
  void read_on();
  void take_results(std::string_view body);

  Descriptor requests_;
  std::optional<Process> process_;
  std::size_t read_bytes_ = 0;
  std::multimap<char, std::string> others_;
  Numbers running_;
};

}  // namespace mesh::test
