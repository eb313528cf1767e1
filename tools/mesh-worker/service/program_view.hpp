// A program's view, wherever it is kept. A move takes it out of the view's file, and brings it in
// there.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "base/ranges.hpp"
#include "schema/runner_process.hpp"

struct mesh_device;

namespace mesh::worker {

class ProgramView {
 public:
  ProgramView() = default;
  ProgramView(const ProgramView&) = delete;
  ProgramView& operator=(const ProgramView&) = delete;
  virtual ~ProgramView() = default;

  /// Once, in the service's environment. Fault::bad_input says that this member never can.
  virtual Result<> open(ByteView kernels) = 0;

  // For the program.
  virtual void* data() const = 0;
  virtual const mesh_device* device() const { return nullptr; }
  virtual std::uint64_t size() const = 0;
  /// False if it is over the limit.
  virtual bool resize(std::uint64_t size) = 0;
  /// Returns once all that the program has begun to do to it is done.
  virtual void settle() {}

  // For checkpoints, and a move's target.
  virtual Result<> read(std::uint64_t offset, std::span<std::uint8_t> into) = 0;
  virtual Result<> write(std::uint64_t offset, ByteView bytes) = 0;
  /// The runner has written these bytes of the file.
  virtual void arrived(const std::vector<Range>& /*ranges*/) {}
  /// Takes the start of what has been written or has arrived as the view, and drops the rest.
  virtual bool take_up(std::uint64_t size) = 0;

  // For a move's source.
  virtual void begin_round(bool first) = 0;
  /// Gives the round's bytes once they are all in the file. The program may run between two calls.
  virtual std::optional<msg::ViewChanges> continue_round() = 0;
  virtual void end_rounds() = 0;

  /// Gives back a little of the memory that a move has left in use.
  virtual void tidy() {}
  virtual bool is_untidy() const { return false; }
};

/// Sorts the ranges, cuts them off at the view's end, and joins them until they are few enough.
msg::ViewChanges changes_of(std::vector<Range> ranges, std::uint64_t view_bytes);

}  // namespace mesh::worker
