// Takes a run's spooled outputs, one at a time, into the blobs and on to another member.
#include "jobs/large_outputs.hpp"

namespace mesh {
namespace {

/// The first output that is still a spool file, and its note; nulls if there is none.
template <class Run>
auto first_spooled(Run& run) {
  using Found = std::pair<decltype(run.notes.data()), decltype(run.notes.data()->outputs.data())>;
  for (auto& note : run.notes) {
    for (auto& output : note.outputs) {
      if (!output.path.empty()) return Found{&note, &output};
    }
  }
  return Found{};
}

/// False if there is none left.
bool adopt_next(const msg::Run& run, std::uint64_t tag, Context& context) {
  const msg::Output* output = first_spooled(run).second;
  if (output == nullptr) return false;
  context.send(local(Role::blobs), msg::BlobAdopt{.path = output->path}, tag);
  return true;
}

}  // namespace

bool LargeOutputs::needed_for(const msg::Run& run) {
  return first_spooled(run).second != nullptr;
}

void LargeOutputs::secure(LeaseRun held, std::uint64_t tag, Context& context) {
  adopt_next(held.run, tag, context);
  waiting_[tag] = std::move(held);
}

std::optional<LeaseRun> LargeOutputs::on_answer(const Payload& answer, Context& context) {
  const std::uint64_t tag = context.tag();
  msg::Run& run = waiting_.at(tag).run;
  if (const auto here = answer.as<msg::BlobHere>()) {
    context.reply(msg::BlobSecure{.hash = here->hash, .spread = msg::Spread::pair});
    return std::nullopt;
  }
  const auto [note, output] = first_spooled(run);
  output->path.clear();
  if (const auto secured = answer.as<msg::BlobSecured>()) {
    output->hash = secured->hash;
    output->holders = secured->holders;
  } else {
    *output = {.stream = output->stream, .cut = true};
    note->failed = true;
    note->why = "its output could not be stored: " +
                answer.as<msg::Failure>().value_or(msg::Failure{}).message;
  }
  if (adopt_next(run, tag, context)) return std::nullopt;
  return std::move(waiting_.extract(tag).mapped());
}

}  // namespace mesh
