// How an open job takes more items, and stops taking them.
#include "base/units.hpp"
#include "exec/input_part.hpp"
#include "jobs/job_book.hpp"
#include "jobs/job_rows.hpp"
#include "schema/open_jobs.hpp"
#include "store/blob_files.hpp"

namespace mesh {
namespace {

Result<> check_added_part(const msg::AddItems& add) {
  if (add.part.empty() == add.blob.empty()) {
    return bad_input("added items come with their inputs or with a blob of them, and not both");
  }
  if (!add.blob.empty()) {
    if (is_blob_hash(add.blob) && add.count <= max_part_bytes / sizeof(std::uint64_t)) return {};
    return bad_input("the blob of the added items is misnamed, or cannot hold {} items", add.count);
  }
  if (add.part.size() > max_inline_part_bytes) {
    return bad_input("the inputs of the added items take {}; more than {} must come as a blob",
                     format_size(add.part.size()), format_size(max_inline_part_bytes));
  }
  const auto part = PartView::open(add.part);
  if (!part) return bad_input("the items were not added: {}", part.error().message);
  if (part->count() == add.count) return {};
  return bad_input("{} items are added with the inputs of {}", add.count, part->count());
}

}  // namespace

Result<> Job::check_add(std::uint64_t count) const {
  if (record_.closed) {
    return failure(
        "job {} is closed, and takes no more items; start another with `mesh submit "
        "--open`",
        raw(id_));
  }
  if (over()) {
    const std::string why =
        record_.reason.empty() ? wire::EnumNameJobState(record_.state) : record_.reason;
    return failure("job {0} has ended ({1}), and takes no items until `mesh retry {0}`", raw(id_),
                   why);
  }
  if (count <= most_items_ - items_) return {};
  return failure("job {} has {} items, and its limit is {}; close it and start another", raw(id_),
                 items_, most_items_);
}

void Job::add_items(msg::AddItems add, BlobBook& blobs, Applying& applying) {
  if (add.count > 0) {
    blobs.name({msg::NamerSort::job, raw(id_)}, {.hash = add.blob, .upkeep = msg::Upkeep::voters},
               applying);
    applying.put(job_rows::inputs(id_, items_ + add.count),
                 msg::AddedPart{.first = items_,
                                .count = add.count,
                                .part = std::move(add.part),
                                .blob = std::move(add.blob)});
    record_.added = items_ += add.count;
  }
  record_.closed = record_.closed || add.close;
  conclude(applying);
}

Payload JobBook::on(msg::AddItems command, Applying& applying) {
  Job* job = wake(command.job, applying);
  if (job == nullptr) return no_such_job(command.job);
  if (!job->is_open()) {
    return bad_input(
        "job {} has had all its items from the start; one that takes more is "
        "submitted with --open",
        raw(command.job));
  }
  if (command.count > 0) {
    if (const auto sound = check_added_part(command); !sound) return sound.error();
    if (const auto taken = job->check_add(command.count); !taken) return taken.error();
    if (!command.blob.empty() && blobs_.find(command.blob) == nullptr &&
        blobs_.count() >= blobs_.limit()) {
      return failure("{}", too_many_blobs(blobs_.limit()));
    }
  }
  const msg::ItemsAdded added{.first = job->all().end(), .count = command.count};
  const bool was_over = job->over();
  job->add_items(std::move(command), blobs_, applying);
  if (job->over() && !was_over) {
    publish(*job, standing_of(*job), applying);
    return added;
  }
  // No question that waits can be answered yet, so none is looked at.
  index_.note(*job);
  if (added.count > 0) {
    tell_dispatcher(msg::JobGrew{.job = job->id(), .items = {added.first, job->all().end()}},
                    applying.context);
  }
  return added;
}

void JobBook::serve(const msg::InputsQuery& query, const Asker& asker, bool leading,
                    Context& context) const {
  const Job* job = look_up(query.job);
  const bool is_known = job != nullptr;
  if (is_known && !job->is_open()) {
    context.answer(asker, bad_input("job {} was not submitted with --open", raw(query.job)));
  } else if (is_known && holds(job->all(), query.position)) {
    context.forward(asker, local(Role::reader), query);
  } else if (!leading && (is_known || query.job > last_id_)) {
    context.answer(asker, unavailable("it has yet to hear of that item of job {}", raw(query.job)));
  } else if (is_known) {
    context.answer(asker, bad_input("job {} has been given {} items, and that is none of them",
                                    raw(query.job), job->all().end()));
  } else {
    context.answer(asker, no_such_job(query.job));
  }
}

}  // namespace mesh
