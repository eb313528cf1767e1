// Real assemblers and easels, between a model of the job book and a model of the blobs.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>

#include "images/assembler.hpp"
#include "images/easel.hpp"
#include "support/stage.hpp"
#include "tiles.hpp"

namespace mesh::test {

/// One job, whose items are numbered from 100. Its rows of folded items keep nothing.
struct ModelJob {
  msg::JobSpec spec{.segments = {{100, 1, 1'000'000}}, .image = "/out.png"};
  std::map<std::uint64_t, msg::Note> results;
  msg::ImageSum sum;
  std::uint64_t version = 0;
  bool over = false;
  std::uint64_t shown = 0;
  std::string trouble;
  /// What the file was last painted from.
  Bytes picture;
  Tone tone;
  int paintings = 0;

  std::uint64_t unfolded() const;
  bool due() const { return shown < version; }
};

class Studio {
 public:
  struct Member {
    std::unique_ptr<Assembler> assembler;
    std::unique_ptr<Stage> stage;
    std::unique_ptr<Easel> easel;
  };

  Studio();

  /// Gives an item its result, with the payload in the middle of a blob unless it is `in_line`.
  void finish(std::uint64_t position, const Bytes& payload, bool in_line = false, JobId id = first);
  void tell(std::size_t member, bool write = true, JobId id = first);
  /// Serves the oldest request of that member's assembler, if it has one.
  bool step(std::size_t member);
  void settle(std::size_t member = 0);
  /// The leader's reminder, and all that follows from it.
  void remind(Duration after = 1s);

  void restart_assembler(std::size_t member);
  void restart_easel(std::size_t member);

  static constexpr JobId first{1};
  std::map<JobId, ModelJob> jobs;
  ModelJob& job = jobs[first];
  std::array<Member, 2> members;
  /// By name, which is both hash and path.
  std::map<std::string, Bytes> files;
  /// Fetches of these fail.
  std::set<std::string> out_of_reach;
  std::string paint_failure;
  std::set<JobId> canvases;
  std::size_t most_canvases = 0;
  /// May replace the answer to a request, which has taken effect.
  std::function<Payload(const Payload& request, Payload answer)> meddle;

 private:
  class Files;

  Payload serve_book(const Payload& request);
  Payload serve_blobs(const Payload& request);

  std::uint64_t last_blob_ = 0;
};

}  // namespace mesh::test
