// Looks at all of one job's results over and over, since a lost payload takes one away.
#include "scenarios/payload_owner.hpp"

#include <algorithm>

#include "schema/blobs.hpp"

namespace mesh::sim {

void PayloadOwner::expect(bool holds, std::string_view what) {
  if (!holds) world_.fail(fmt::format("job {}: {}", raw(id_), what));
}

void PayloadOwner::submit() {
  const msg::JobSpec spec{.segments = {{1, 1, count_}},
                          .command = {"simulated"},
                          .setup = items_.to_setup(),
                          .crash_limit = 100};
  world_.ask(msg::SubmitJob{.spec = encode(spec).copy()}, [this](const Payload& answer, bool) {
    const auto submitted = answer.as<msg::Submitted>();
    if (!submitted) return expect(false, "the submit was refused");
    id_ = submitted->job;
    look_again();
  });
}

void PayloadOwner::look_again() {
  const Duration rest = world_.random().between(200ms, ended_ ? 6s : 1s);
  world_.timeline().after(rest, [this] { follow({Range{0, count_}}, {}); });
}

void PayloadOwner::follow(RangeSet wanted, Outputs found) {
  const msg::ResultsQuery query{.job = id_, .wanted = wanted.ranges()};
  world_.ask(query, [this, wanted = std::move(wanted), found = std::move(found)](
                        const Payload& answer, bool stale) mutable {
    if (stale) return look_again();
    const auto page = answer.as<msg::Results>();
    if (!page) return expect(false, "its results cannot be read");
    take(*page, found);
    wanted.erase(RangeSet{page->covered});
    if (page->more) return follow(std::move(wanted), std::move(found));
    outputs_ = std::move(found);
    ended_ = wanted.empty();
    if (ended_ && forgets_) return send_forget();
    const auto some = outputs_.lower_bound(world_.random().below(count_));
    if (some != outputs_.end() && reads_ == 0 && world_.random().one_in(3))
      read(some->first, false);
    look_again();
  });
}

void PayloadOwner::take(const msg::Results& page, Outputs& found) {
  for (const msg::Run& run : page.runs) {
    expect(run.notes.size() == length(run.range), "a result has no payload");
    for (const msg::Note& note : run.notes) {
      if (note.failed) {
        expect(note.why.starts_with("its output could not be stored"), note.why);
        continue;
      }
      found[note.position] = note.outputs.at(0);
      payloads_.need(note.outputs.at(0).hash, id_);
    }
  }
}

void PayloadOwner::send_forget() {
  payloads_.release(id_);
  world_.ask(msg::ForgetJob{.job = id_}, [this](const Payload& answer, bool) {
    // It is refused if a lost payload has made the job run again.
    forgotten_ = answer.is<msg::JobChanged>();
    if (!forgotten_) look_again();
  });
}

void PayloadOwner::read(std::uint64_t position, bool must_succeed) {
  const msg::Output& output = outputs_.at(position);
  ++reads_;
  world_.ask(msg::BlobRead{.hash = output.hash,
                           .holders = output.holders,
                           .offset = output.offset,
                           .length = output.size},
             [this, position, must_succeed](const Payload& answer, bool) {
               --reads_;
               const auto got = answer.as<msg::BlobBytes>();
               if (!got) return expect(!must_succeed, "a payload cannot be read back");
               std::string right = items_.payload(position);
               // Decay that leaves no trace in the file system is found by the next scrub.
               if (got->bytes.at(0) == Payloads::decay_mark && !must_succeed) {
                 right.front() = static_cast<char>(Payloads::decay_mark);
               }
               expect(as_text(got->bytes) == right, "a payload is read back wrong");
             });
}

void PayloadOwner::read_all() {
  if (forgets_) return;
  for (const auto& [position, output] : outputs_) read(position, true);
}

std::string PayloadOwner::shortfall(std::size_t copies) const {
  if (forgotten_) return {};
  if (!ended_ || forgets_) return fmt::format("job {} does not end", raw(id_));
  for (const auto& [position, output] : outputs_) {
    std::size_t sound = 0;
    for (const auto& [id, host] : world_.hosts()) {
      // Where only one member takes copies, that one must have them all.
      const bool counts = !host.expelled && (copies > 1 || !host.record.worker);
      if (counts && Payloads::has_sound_copy(host, output.hash)) ++sound;
    }
    if (sound >= copies) continue;
    return fmt::format("blob {} of job {} has {} of its {} copies", output.hash, raw(id_), sound,
                       copies);
  }
  return {};
}

}  // namespace mesh::sim
