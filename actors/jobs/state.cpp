// Shows the state of the jobs' actors to an archive.
#include "base/state_walk.hpp"
#include "jobs/archivist.hpp"
#include "jobs/dispatcher.hpp"
#include "jobs/executor.hpp"
#include "jobs/job_book.hpp"
#include "jobs/lease.hpp"
#include "jobs/reader.hpp"

namespace mesh {

bool JobBook::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

bool Archivist::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

bool Reader::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

bool Lease::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

bool Dispatcher::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

bool Executor::show_state(Archive& archive) {
  StateWalker walker(archive);
  archive.begin_record({});
  walk_fields(walker);
  walker.entries("jobs", jobs_, [&](const JobLane& lane) -> HeldJob& {
    return jobs_.try_emplace(lane, lane, msg::JobSpec{}, Bytes{}, shop_).first->second;
  });
  archive.end();
  return true;
}

}  // namespace mesh
