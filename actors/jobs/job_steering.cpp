// The job book's commands that change a job in place: hold, release and modify.
#include <algorithm>
#include <cmath>

#include "jobs/job_book.hpp"
#include "jobs/spec.hpp"
#include "policy/admission.hpp"
#include "policy/amounts.hpp"

namespace mesh {
namespace {

using msg::JobField;

/// Those that are named change, and with none named, all go.
void set_resources(const std::vector<msg::Amount>& named, msg::JobSpec& spec) {
  if (named.empty()) spec.resources.clear();
  for (const msg::Amount& amount : named) set_amount(spec.resources, amount);
}

void set_field(JobField field, const msg::JobSpec& values, msg::JobSpec& spec) {
  using Spec = msg::JobSpec;
  const auto copy = [&](auto... members) { ((spec.*members = values.*members), ...); };
  switch (field) {
    // clang-format off
    case JobField::name:         copy(&Spec::name); break;
    case JobField::priority:     copy(&Spec::priority); break;
    case JobField::queue:        copy(&Spec::queue); break;
    case JobField::project:      copy(&Spec::project); break;
    case JobField::max_running:  copy(&Spec::max_running); break;
    case JobField::attempts:     copy(&Spec::attempts); break;
    case JobField::crash_limit:  copy(&Spec::crash_limit); break;
    case JobField::max_fails:    copy(&Spec::max_fails); break;
    case JobField::item_timeout: copy(&Spec::item_timeout_ms); break;
    case JobField::deadline:     copy(&Spec::deadline_ms); break;
    case JobField::grace:        copy(&Spec::grace_ms); break;
    case JobField::signal:       copy(&Spec::signal); break;
    case JobField::cpus:         copy(&Spec::cpus, &Spec::cpus_unsaid); break;
    case JobField::mem:          copy(&Spec::mem_bytes); break;
    case JobField::gpus:         copy(&Spec::gpu_millis); break;
    case JobField::gpu_mem:      copy(&Spec::gpu_mem_bytes); break;
    case JobField::resources:    set_resources(values.resources, spec); break;
    case JobField::on:           copy(&Spec::on); break;
    case JobField::select:       copy(&Spec::select); break;
    case JobField::spread:       copy(&Spec::spread); break;
    case JobField::pin_cores:    copy(&Spec::pin_cores); break;
    case JobField::after:        copy(&Spec::after); break;
      // clang-format on
  }
}

Result<> check_change(const msg::ModifyJob& change, const Job& job) {
  if ((change.sets_exposure || change.sets_curve) && !job.has_image()) {
    return bad_input("job {} has no --image, so it has no exposure or curve", raw(job.id()));
  }
  if (!std::isfinite(change.exposure) || change.curve > msg::ToneCurve::MAX) {
    return bad_input("the exposure or the curve is none that this member knows");
  }
  if (change.sets.empty()) return {};
  if (change.values.size() != 1 || change.sets.size() > std::size(wire::EnumValuesJobField()) ||
      *std::max_element(change.sets.begin(), change.sets.end()) > JobField::MAX) {
    return bad_input("the change is none that this member knows");
  }
  return check_amounts(change.values.front().resources);
}

/// Whether the dispatcher or the members act on anything that differs.
bool runs_differently(msg::JobSpec before, const msg::JobSpec& changed) {
  before.name = changed.name;
  before.after = changed.after;
  return before != changed;
}

Result<msg::JobSpec> with_fields(const msg::Policy& policy, const msg::JobSpec& before,
                                 const msg::ModifyJob& change) {
  if (change.sets.empty()) return before;
  msg::JobSpec typed = before;
  for (const JobField field : change.sets) set_field(field, change.values.front(), typed);
  auto changed = read_spec(encode(typed).bytes());
  if (changed) changed = readmit(policy, before, std::move(*changed));
  if (changed && runs_differently(before, *changed)) ++changed->revision;
  return changed;
}

}  // namespace

Payload JobBook::on(const msg::HoldJob& command, Applying& applying) {
  Job* job = wake(command.job, applying);
  if (job == nullptr) return no_such_job(command.job);
  if (job->over()) {
    return failure("job {} has ended, so there is nothing to {}", raw(command.job),
                   command.release ? "release" : "hold");
  }
  if (job->record().held != command.release) return msg::JobChanged{};
  job->hold(!command.release, applying);
  publish(*job, standing_of(*job), applying);
  return msg::JobChanged{.items = job->open_items()};
}

Payload JobBook::on(const msg::ModifyJob& command, Applying& applying) {
  Job* job = wake(command.job, applying);
  if (job == nullptr) return no_such_job(command.job);
  if (const auto sound = check_change(command, *job); !sound) return sound.error();
  auto changed = with_fields(policy_.policy(), job->spec(), command);
  if (!changed) return changed.error();
  if (command.sets_exposure) changed->exposure = command.exposure;
  if (command.sets_curve) changed->curve = command.curve;
  if (command.sets_forget_after) changed->forget_after_ms = command.forget_after_ms;
  auto awaits = awaits_once_modified(*job, changed->after);
  if (!awaits) return awaits.error();
  const std::size_t bytes = encode(*changed).bytes().size();
  if (const auto room = check_room(bytes - std::min(bytes, job->spec_bytes())); !room) {
    return room.error();
  }

  const bool was_over = job->over();
  unlink(*job);
  spec_bytes_ -= job->spec_bytes();
  job->modify(*changed, std::move(*awaits), command.sets_exposure || command.sets_curve, applying);
  spec_bytes_ += job->spec_bytes();
  index_.note(*job);
  if (!job->over()) link(*job);
  if (was_over || command.sets.empty()) {
    tell_archivist(job->chore(), applying.context);
  } else {
    publish(*job, standing_of(*job), applying);
  }
  return msg::JobChanged{};
}

}  // namespace mesh
