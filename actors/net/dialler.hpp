// Resolves and connects on short-lived threads, so that the I/O thread never waits for either.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "net/endpoint.hpp"

namespace mesh {

class Dialler {
 public:
  struct Finished {
    std::uint64_t ticket = 0;
    DialOutcome outcome;
  };

  /// A byte is written to the socket `bell` whenever there is something to collect. Dials that
  /// outlive the dialler end by themselves.
  Dialler(Descriptor bell, std::size_t max_dials, Duration timeout);

  void start(std::uint64_t ticket, const std::string& address);
  std::vector<Finished> collect();

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  std::size_t max_dials_;
  Duration timeout_;
  std::size_t uncollected_ = 0;
};

}  // namespace mesh
