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

constexpr std::size_t max_recent_files = 512;

}  // namespace

bool LargeOutputs::needed_for(const msg::Run& run) {
  return first_spooled(run).second != nullptr;
}

void LargeOutputs::secure(LeaseRun held, std::uint64_t tag, Context& context) {
  waiting_[tag] = std::move(held);
  take_next(tag, context);
}

bool LargeOutputs::take_next(std::uint64_t tag, Context& context) {
  const msg::Output* output = first_spooled(waiting_.at(tag).run).second;
  if (output == nullptr) return false;
  if (const auto known = adopted_.find(output->path); known != adopted_.end()) {
    context.send(local(Role::blobs),
                 msg::BlobSecure{.hash = known->second, .spread = msg::Spread::pair}, tag);
  } else if (const auto [place, is_new] = adopting_.try_emplace(output->path); is_new) {
    context.send(local(Role::blobs), msg::BlobAdopt{.path = output->path}, tag);
  } else {
    place->second.push_back(tag);
  }
  return true;
}

void LargeOutputs::end_adoption(const std::string& path, const Payload& answer, Context& context) {
  const auto sharers = adopting_.extract(path);
  if (!sharers) return;
  if (const auto here = answer.as<msg::BlobHere>()) {
    adopted_[path] = here->hash;
    adopted_order_.push_back(path);
    take_next(context.tag(), context);
  }
  for (const std::uint64_t tag : sharers.mapped()) take_next(tag, context);
  if (adopted_order_.size() <= max_recent_files) return;
  adopted_.erase(adopted_order_.front());
  adopted_order_.pop_front();
}

std::optional<LeaseRun> LargeOutputs::on_answer(const Payload& answer, Context& context) {
  const std::uint64_t tag = context.tag();
  msg::Run& run = waiting_.at(tag).run;
  const std::string path = first_spooled(run).second->path;
  end_adoption(path, answer, context);
  if (answer.is<msg::BlobHere>()) return std::nullopt;
  const auto secured = answer.as<msg::BlobSecured>();
  for (msg::Note& note : run.notes) {
    for (msg::Output& output : note.outputs) {
      if (output.path != path) continue;
      if (secured) {
        output.path.clear();
        output.hash = secured->hash;
        output.holders = secured->holders;
      } else {
        output = {.stream = output.stream, .cut = true};
        note.failed = true;
        note.why = "its output could not be stored: " +
                   answer.as<msg::Failure>().value_or(msg::Failure{}).message;
      }
    }
  }
  if (take_next(tag, context)) return std::nullopt;
  return std::move(waiting_.extract(tag).mapped());
}

}  // namespace mesh
