// The part of an open job's inputs that this process is working through.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "batches.hpp"
#include "exec/input_part.hpp"
#include "schema/feeding.hpp"

namespace mesh::worker {

class AddedInputs {
 public:
  AddedInputs(Channel& channel, Batches& batches) : channel_(channel), batches_(batches) {}
  AddedInputs(const AddedInputs&) = delete;
  AddedInputs& operator=(const AddedInputs&) = delete;
  ~AddedInputs() { unmap(); }

  /// How many items from this position on have their inputs here. If none, it has asked for them
  /// and waited for some news, and the caller asks its batch again, which may have ended.
  std::uint64_t reach(std::uint64_t position);

  /// Both are good until the next `reach`.
  std::string_view input(std::uint64_t position);
  std::string_view shared() const { return view_.shared(); }

  /// Gives up the memory that reading a large part has taken.
  void shed_pages() const;

 private:
  void adopt(const Payload& answer);
  void map(const std::string& path);
  void unmap();

  Channel& channel_;
  Batches& batches_;
  /// No item starts while an answer is due, so none is lost and no view is left dangling.
  bool asked_ = false;
  msg::PartHere part_;
  std::span<std::uint8_t> mapped_;
  PartView view_;
};

}  // namespace mesh::worker
