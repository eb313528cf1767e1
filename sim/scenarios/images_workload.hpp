// Jobs with images, and a check that each checkpoint and each final picture has its items once.
#pragma once

#include <list>
#include <map>

#include "checkers/payloads.hpp"
#include "schema/jobs.hpp"
#include "schema/sums.hpp"
#include "world/items.hpp"

namespace mesh::sim {

class ImagesWorkload final : public Observer {
 public:
  ImagesWorkload(World& world, ItemRuns& runs, Payloads& payloads)
      : world_(world), runs_(runs), payloads_(payloads) {}

  /// Spreads its submits, changes of tone and losses of blobs over this long.
  void start(Duration span);
  /// Waits until every job is done, folded and painted.
  void conclude();

  void on_step(const Step& step) override;

 private:
  struct Rendering {
    Items items;
    msg::JobSpec spec;
    JobId id = JobId::none;

    std::uint64_t count() const { return spec.segments.front().count(); }
  };

  void submit(Rendering& job);
  void meddle();
  void check_sum(const msg::JobImage& image);
  void excuse_items_of(const std::string& sum);
  /// Empty when nothing keeps the job from being over with.
  std::string obstacle(const Rendering& job);
  std::optional<Payload> answer_to(const Payload& request);

  World& world_;
  ItemRuns& runs_;
  Payloads& payloads_;
  std::list<Rendering> jobs_;
  /// Each sum that has been offered to the book, by its hash.
  std::multimap<std::string, msg::FoldImage> sums_;
};

}  // namespace mesh::sim
