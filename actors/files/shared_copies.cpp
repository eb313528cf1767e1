// Keeps a copy between a job's leases, and removes it when the job has ended or has stayed away.
#include "files/shared_copies.hpp"

#include <algorithm>
#include <vector>

#include "files/job_lookup.hpp"
#include "files/settings.hpp"

namespace mesh {

std::uint64_t SharedCopies::use(const msg::PrepareFiles& request, Serials& serials,
                                const Context& context) {
  auto found = std::find_if(copies_.begin(), copies_.end(), [&](const auto& one) {
    return one.second.job == request.job && one.second.sent == request.sent;
  });
  if (found == copies_.end()) {
    const SharedCopy copy{.job = request.job, .sent = request.sent, .user = request.user};
    found = copies_.emplace(serials.next(context), copy).first;
  }
  ++found->second.users;
  found->second.unused_beats = 0;
  return found->first;
}

void SharedCopies::release(std::uint64_t folder, Context& context) {
  SharedCopy& copy = copies_.at(folder);
  if (--copy.users > 0) return;
  look_up_job({.job = copy.job}, folder, context);
  const auto unused = [](const auto& one) { return one.second.users == 0; };
  const auto count =
      static_cast<std::size_t>(std::count_if(copies_.begin(), copies_.end(), unused));
  if (count > file_settings.max_unused_copies) {
    remove(std::find_if(copies_.begin(), copies_.end(), unused)->first, context);
  }
}

void SharedCopies::on_answer(const msg::Answer& answer, Context& context) {
  const auto found = copies_.find(context.tag());
  if (found == copies_.end() || found->second.users > 0) return;
  const auto active = active_job_in(answer);
  if (!active && active.error().fault != Fault::unavailable) remove(context.tag(), context);
}

void SharedCopies::beat(Context& context) {
  for (auto place = copies_.begin(); place != copies_.end();) {
    auto& [folder, copy] = *place++;
    if (copy.users > 0) continue;
    if (++copy.unused_beats > file_settings.unused_beats) {
      remove(folder, context);
    } else if (copy.unused_beats % file_settings.job_check_beats == 0) {
      look_up_job({.job = copy.job}, folder, context);
    }
  }
}

bool SharedCopies::any_unused() const {
  return std::any_of(copies_.begin(), copies_.end(),
                     [](const auto& one) { return one.second.users == 0; });
}

void SharedCopies::remove(std::uint64_t folder, Context& context) {
  context.send(local(Role::parcel_disk),
               msg::RemoveFiles{.folder = folder, .user = copies_.at(folder).user});
  copies_.erase(folder);
}

}  // namespace mesh
