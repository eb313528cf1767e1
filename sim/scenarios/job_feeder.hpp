// The clients of one open job: they add its items, close it, and check the inputs that it keeps.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "schema/inputs.hpp"
#include "schema/jobs.hpp"
#include "world/world.hpp"

namespace mesh::sim {

class JobFeeder {
 public:
  /// What it needs of the job's owner.
  struct Owner {
    std::function<void(const Payload& request, const World::Answered& answered)> ask;
    /// Whether anything could have ended the job before it was closed.
    std::function<bool()> may_be_stopped;
  };

  /// It begins at once, and offers `most` items unless the job is closed before.
  JobFeeder(World& world, JobId job, std::uint64_t most, Owner owner);

  /// Adds no more, closes the job, and reads every input back.
  void conclude();
  bool concluded() const { return concluded_; }

  /// Once it has concluded: each item that has run did so with the input that it was given.
  void check_inputs_used();

  /// The items of the adds that were acknowledged.
  std::uint64_t added() const { return added_; }
  /// `added_before` is what `added` was when the view was asked for.
  void check(const msg::JobView& view, std::uint64_t added_before);

 private:
  void add_later();
  void add();
  void send(const msg::AddItems& add);
  void take_answer(const msg::AddItems& add, const Payload& answer);
  void close();
  void finish();
  /// With `goes_on`, all parts from there on, and then it has concluded.
  void read(std::uint64_t position, bool goes_on);
  void check_blob(const std::string& hash);
  void expect(bool holds, std::string_view what);

  World& world_;
  JobId job_;
  std::uint64_t most_;
  Owner owner_;
  /// The longest wait of a client between two adds.
  Duration pause_;
  std::uint64_t offered_ = 0;
  std::uint64_t added_ = 0;
  /// As acknowledged, by first position.
  std::map<std::uint64_t, msg::AddedPart> parts_;
  /// By hash.
  std::map<std::string, Bytes> blobs_;
  std::uint64_t outstanding_ = 0;
  bool close_sent_ = false;
  /// The job's count of items, once a close has been acknowledged.
  std::optional<std::uint64_t> closed_at_;
  bool concluding_ = false;
  bool read_back_ = false;
  bool concluded_ = false;
};

}  // namespace mesh::sim
