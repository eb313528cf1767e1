// Takes each spool file once into the blobs and on to another member, for all runs that share it.
#include "jobs/large_outputs.hpp"

#include <algorithm>

#include "jobs/runs.hpp"
#include "schema/blob_care.hpp"

namespace mesh {
namespace {

/// Tags start from the wall clock, far above the executor's own and those of its earlier lives.
constexpr unsigned tag_bits_per_ms = 18;

/// The spool files of a run, and how far into each it reaches.
std::map<std::string, std::uint64_t> spool_files_of(const msg::Run& run) {
  std::map<std::string, std::uint64_t> ends;
  for (const msg::Note& note : run.notes) {
    for (const msg::Output& output : note.outputs) {
      if (output.path.empty()) continue;
      std::uint64_t& end = ends[output.path];
      end = std::max(end, output.offset + output.size);
    }
  }
  return ends;
}

void fill_in(LeaseRun& held, const std::string& path, const Payload& outcome) {
  const auto secured = outcome.as<msg::BlobSecured>();
  const std::string why = outcome.as<msg::Failure>().value_or(msg::Failure{}).message;
  if (secured) held.blobs.push_back(*secured);
  for (msg::Note& note : held.run.notes) {
    for (msg::Output& output : note.outputs) {
      if (output.path != path) continue;
      if (secured) {
        output.path.clear();
        output.hash = secured->hash;
        output.holders = secured->holders;
      } else {
        output = {.stream = output.stream, .cut = true};
        note.failed = true;
        note.why = "its output could not be stored: " + why;
      }
    }
  }
}

msg::BlobSecure pair_of(const std::string& hash) {
  return {.hash = hash, .spread = msg::Copies::pair};
}

}  // namespace

bool LargeOutputs::needed_for(const msg::Run& run) {
  return std::any_of(run.notes.begin(), run.notes.end(), [](const msg::Note& note) {
    return std::any_of(note.outputs.begin(), note.outputs.end(),
                       [](const msg::Output& output) { return !output.path.empty(); });
  });
}

void LargeOutputs::secure(LeaseRun held, std::uint64_t key, Context& context) {
  WaitingRun& waiting = runs_[key];
  waiting.bytes = weight(held.run);
  waiting.held = std::move(held);
  run_bytes_ += waiting.bytes;
  for (const auto& [path, end] : spool_files_of(waiting.held.run)) {
    if (const auto known = recent_.find(path); known != recent_.end()) {
      fill_in(waiting.held, path, known->second);
      continue;
    }
    SpoolFile& file = file_at(path, context);
    file.runs.push_back(key);
    ++waiting.files_left;
    if (end > file.bytes) file_bytes_ += end - std::exchange(file.bytes, end);
  }
  release_if_ready(key);
}

LargeOutputs::SpoolFile& LargeOutputs::file_at(const std::string& path, const Context& context) {
  const auto [place, is_new] = tags_.try_emplace(path);
  if (is_new) {
    if (last_tag_ == 0) last_tag_ = context.wall_ms() << tag_bits_per_ms;
    place->second = ++last_tag_;
    files_[last_tag_].path = path;
    queued_.push_back(last_tag_);
  }
  return files_.at(place->second);
}

std::vector<LeaseRun> LargeOutputs::proceed(Context& context) {
  now_ = context.now();
  while (!queued_.empty() && files_.size() - queued_.size() < settings_.max_under_way &&
         retry_at_ <= now_) {
    const SpoolFile& file = files_.at(queued_.front());
    const Payload request =
        file.hash.empty() ? encode(msg::BlobAdopt{.path = file.path}) : encode(pair_of(file.hash));
    context.send(local(Role::blobs), request, queued_.front());
    queued_.pop_front();
  }
  return std::exchange(ready_, {});
}

void LargeOutputs::on_answer(const Payload& answer, Context& context) {
  const auto refusal = answer.as<msg::Failure>();
  if (const auto here = answer.as<msg::BlobHere>()) {
    SpoolFile& file = files_.at(context.tag());
    file.hash = here->hash;
    file.why.clear();
    context.reply(pair_of(here->hash));
  } else if (refusal && refusal->fault == msg::Fault::unavailable) {
    postpone(context.tag(), *refusal, context);
  } else {
    settle(context.tag(), answer);
  }
}

void LargeOutputs::postpone(std::uint64_t tag, const msg::Failure& refusal, Context& context) {
  SpoolFile& file = files_.at(tag);
  const auto is_wanted = [&](std::uint64_t key) { return !runs_.at(key).given_up; };
  if (std::any_of(file.runs.begin(), file.runs.end(), is_wanted)) {
    file.why = refusal.message;
    queued_.push_back(tag);
    retry_at_ = context.now() + settings_.retry;
    return;
  }
  for (const std::uint64_t key : file.runs) runs_.at(key).held.dropped = true;
  context.send(local(Role::blob_disk), msg::BlobDiscard{.path = file.path});
  settle(tag, refusal);
}

void LargeOutputs::settle(std::uint64_t tag, const Payload& outcome) {
  const SpoolFile file = std::move(files_.extract(tag).mapped());
  tags_.erase(file.path);
  file_bytes_ -= file.bytes;
  for (const std::uint64_t key : file.runs) {
    WaitingRun& waiting = runs_.at(key);
    fill_in(waiting.held, file.path, outcome);
    --waiting.files_left;
    release_if_ready(key);
  }
  recent_[file.path] = outcome;
  recent_order_.push_back(file.path);
  if (recent_order_.size() <= settings_.max_recent) return;
  recent_.erase(recent_order_.front());
  recent_order_.pop_front();
}

void LargeOutputs::release_if_ready(std::uint64_t key) {
  WaitingRun& waiting = runs_.at(key);
  if (waiting.files_left > 0) return;
  run_bytes_ -= waiting.bytes;
  ready_.push_back(std::move(waiting.held));
  runs_.erase(key);
}

void LargeOutputs::give_up(LeaseId lease) {
  for (auto& [key, waiting] : runs_) waiting.given_up |= waiting.held.lease == lease;
}

void LargeOutputs::pin(std::vector<msg::BlobSecured> blobs, std::uint64_t report) {
  for (msg::BlobSecured& blob : blobs) {
    if (!pins_.empty() && pins_.back().report == report && pins_.back().blob == blob) continue;
    pins_.push_back({.report = report, .since = now_, .blob = std::move(blob)});
  }
}

void LargeOutputs::confirm(std::uint64_t report, Context& context) {
  for (; !pins_.empty() && pins_.front().report <= report; pins_.pop_front()) {
    const Pin& pin = pins_.front();
    if (context.now() < pin.since + settings_.renew_after) continue;
    for (const MemberId holder : pin.blob.holders) {
      if (holder == context.self().member) continue;
      context.send(remote(holder, Role::blobs), msg::BlobKeep{.hash = pin.blob.hash});
    }
  }
}

std::vector<std::string> LargeOutputs::pinned() const {
  std::vector<std::string> hashes;
  for (const auto& [tag, file] : files_) {
    if (!file.hash.empty()) hashes.push_back(file.hash);
  }
  for (const auto& [key, waiting] : runs_) {
    for (const msg::BlobSecured& blob : waiting.held.blobs) hashes.push_back(blob.hash);
  }
  for (const Pin& pin : pins_) hashes.push_back(pin.blob.hash);
  return hashes;
}

bool LargeOutputs::full() const {
  return files_.size() >= settings_.max_files || file_bytes_ >= settings_.max_file_bytes ||
         run_bytes_ >= settings_.max_run_bytes || !shortage().empty();
}

std::string LargeOutputs::shortage() const {
  for (const auto& [tag, file] : files_) {
    if (!file.why.empty()) return "its results wait for room: " + file.why;
  }
  return {};
}

}  // namespace mesh
