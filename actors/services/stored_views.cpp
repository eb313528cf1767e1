// The scheduler's care of checkpoints: two members that are staying hold each, and none holds one
// that has been replaced.
#include "services/scheduler.hpp"
#include "services/settings.hpp"

namespace mesh {

void Scheduler::copy_checkpoints(Context& context) {
  for (const auto& [id, service] : chart_.table.services) {
    Watch& watch = chart_.watches.at(id);
    const MemberId next = service.checkpoint.empty()
                              ? MemberId::none
                              : next_holder(chart_, service.checkpoint.front());
    if (next == MemberId::none) {
      watch.copying.clear();
      continue;
    }
    const msg::Checkpoint& checkpoint = service.checkpoint.front();
    if (watch.copying == checkpoint.hash && context.now() < watch.copy_again_at) continue;
    watch.copying = checkpoint.hash;
    watch.copy_again_at = context.now() + service_settings.copy_retry;
    context.send(remote(next, Role::blobs),
                 msg::BlobFetch{.hash = checkpoint.hash, .holders = checkpoint.holders});
  }
}

void Scheduler::on(const msg::BlobHere& copy, Context& context) {
  for (const auto& [id, service] : chart_.table.services) {
    if (service.checkpoint.empty() || service.checkpoint.front().hash != copy.hash) continue;
    Watch& watch = chart_.watches.at(id);
    if (std::exchange(watch.deciding, true)) return;
    msg::SetHolders command{.service = id, .hash = copy.hash, .holders = {context.sender().member}};
    for (const MemberId holder : service.checkpoint.front().holders) {
      if (holder != context.sender().member && chart_.is_member(holder)) {
        command.holders.push_back(holder);
      }
    }
    propose({.command = command, .services = {id}}, context);
  }
}

/// Members that have started from it hold it too.
void Scheduler::drop_checkpoint(const msg::ServiceRecord& service, Context& context) {
  const msg::Checkpoint& old = service.checkpoint.front();
  std::set<MemberId> holders(old.holders.begin(), old.holders.end());
  for (const msg::Home& home : service.homes) holders.insert(home.member());
  for (const MemberId holder : holders) {
    context.send(remote(holder, Role::blob_disk), msg::BlobDrop{.hash = old.hash});
  }
}

}  // namespace mesh
