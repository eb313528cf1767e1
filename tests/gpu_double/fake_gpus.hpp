// A test's hold on the double of NVIDIA's libraries: settings.hpp lists what it can pretend.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace mesh::test {

class FakeGpus {
 public:
  using Values = std::map<std::string, std::string>;

  struct Launch {
    std::uint64_t card = 0;
    std::uint64_t stream = 0;
    std::uint64_t first = 0;
    std::uint64_t count = 0;
  };

  /// Keeps its files in an existing folder.
  explicit FakeGpus(const std::string& folder, Values values = {});

  /// Processes that are running see it at their next call.
  void set(const std::string& key, const std::string& value);

  /// As NAME=value, for a process that is to find these cards.
  std::vector<std::string> environment() const;
  /// Those of mesh_gpu_run so far.
  std::vector<Launch> launches() const;
  /// The living processes that have a context on a card.
  std::vector<int> users(int card) const;

  static std::string uuid(int card);
  /// The path of PTX that the double takes for a twin's kernels, and that needs no toolkit.
  static std::string program(const std::string& twin);

 private:
  std::string path_;
  Values values_;
};

}  // namespace mesh::test
