// One job's image on one member: which items its canvas holds, and what to do about it next.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/actor.hpp"
#include "fleet/serials.hpp"
#include "images/picture.hpp"
#include "images/tile_pages.hpp"
#include "schema/blobs.hpp"
#include "schema/sums.hpp"

namespace mesh {

/// What the assembler lends to an assembly for one step.
struct Turn {
  Context& context;
  Serials& tags;
  /// Another job waits for a canvas.
  bool crowded = false;
};

/// Works in passes, one for each Assemble: asks how the image stands, adds the new payloads, and
/// then paints, notes and folds, as far as each is due.
///
/// The canvas is always the book's sum numbered `serial` plus the other items of `dealt`. Whatever
/// puts that in doubt closes it, and the next pass starts from the book.
class Assembly {
 public:
  Assembly() = default;
  explicit Assembly(JobId job) : job_(job) {}

  void tell(bool write, Instant now);
  /// Starts the pass that is due, which takes the room of a canvas.
  void begin(Turn& turn);
  bool awaits(std::uint64_t tag) const { return awaited_.contains(tag); }
  void on_answer(const Payload& answer, Turn& turn);
  void close(Context& context);

  bool busy() const { return step_ != Step::idle; }
  bool has_room() const { return busy() || canvas_.has_value(); }
  /// When a pass was asked for that has not begun.
  std::optional<Instant> due_since() const { return due_since_; }
  Instant told() const { return told_; }

  MESH_STATE(job_, write_, told_, due_since_, step_, awaited_, pass_, canvas_, noted_, stuck_since_)

 private:
  enum class Step : std::uint8_t {
    idle,
    asking,
    fetching_sum,
    opening,
    paging,
    fetching,
    adding,
    confirming,
    painting,
    noting,
    saving,
    adopting,
    securing,
    folding
  };

  struct Pass {
    Instant began;
    std::vector<msg::Segment> segments;
    std::string path;
    std::string user;
    Tone tone;
    std::uint64_t version = 0;
    bool over = false;

    TileWalk walk;
    /// The payloads of the page in hand that have not been added. The first `loading` are next.
    std::deque<ItemPayload> queue;
    std::size_t loading = 0;
    /// Of their blobs, by hash.
    std::map<std::string, std::string> paths;
    bool added = false;
    /// Some items showed no payload, as they also do once another member has folded them.
    bool in_doubt = false;
    /// No result that stood when it began has been passed over.
    bool complete = true;
    /// It stopped short of the newest results, so the next begins at once.
    bool cut = false;
    std::string setback;
    /// Of the painting or the checkpoint under way.
    Instant work_began;

    MESH_STATE(began, segments, path, user, tone, version, over, walk, queue, loading, paths, added,
               in_doubt, complete, cut, setback, work_began)
  };

  struct Held {
    Instant opened;
    std::uint64_t serial = 0;
    msg::CanvasFacts facts;
    RangeSet dealt;
    /// Only a retry changes them, so they are asked for again only after each checkpoint, and by a
    /// pass that must be complete.
    RangeSet failed;
    /// When a result was first held back for want of a lower one.
    std::optional<Instant> gap_since;
    /// Of the payloads that are not in the book's sum.
    std::uint64_t unfolded = 0;
    std::uint64_t unfolded_bytes = 0;
    Instant next_fold;
    Instant no_fold_before;
    /// Nothing once a payload has been added since.
    std::optional<Tone> painted;
    Instant next_paint;
    std::string paint_trouble;

    MESH_STATE(opened, serial, facts, dealt, failed, gap_since, unfolded, unfolded_bytes, next_fold,
               no_fold_before, painted, next_paint, paint_trouble)
  };

  /// What the book was last told.
  struct Noted {
    std::optional<std::uint64_t> final_version;
    std::optional<Tone> tone;
    std::string trouble;

    MESH_STATE(final_version, tone, trouble)
  };

  // Gathering, in assembly.cpp.
  void on_image(const msg::JobImage& image, Turn& turn);
  void load(const msg::ImageSum& sum, Turn& turn);
  void walk(Turn& turn);
  void gather(Turn& turn);
  void on_page(msg::Results page, Turn& turn);
  void hold_back(RangeSet& taken, Instant now);
  void on_fetched(const std::string& hash, const Payload& answer, Turn& turn);
  void add_loaded(Turn& turn);
  void on_added(const msg::TilesAdded& added, Turn& turn);
  void miss(const std::string& why);
  void end_gathering(Turn& turn);
  void on_confirmation(const msg::JobImage& image, Turn& turn);
  bool on_expected(const Payload& answer, Turn& turn);
  void on_failure(const Error& error, Turn& turn);

  // What follows it, in assembly_output.cpp.
  void paint(Turn& turn);
  void on_painted(std::string trouble, Turn& turn);
  void note(Turn& turn);
  void on_noted(Turn& turn);
  void fold(Turn& turn);
  void on_secured(const msg::BlobSecured& secured, Turn& turn);
  void on_folded(Turn& turn);
  void end_pass(Turn& turn);
  bool is_heavy(Instant now) const;
  bool must_yield(const Turn& turn) const;
  bool needs_note() const;
  std::string trouble() const;

  void request(Step step, Role role, const Payload& payload, Turn& turn, std::string hash = {});
  void ask_book(Step step, const Payload& question, Turn& turn);

  JobId job_ = JobId::none;
  bool write_ = false;
  Instant told_;
  std::optional<Instant> due_since_;
  Step step_ = Step::idle;
  /// The tags of open requests, each with the blob that it fetches, if any.
  std::map<std::uint64_t, std::string> awaited_;
  Pass pass_;
  std::optional<Held> canvas_;
  Noted noted_;
  /// Since when every pass has met a setback.
  std::optional<Instant> stuck_since_;
};

}  // namespace mesh
