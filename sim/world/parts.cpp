// Holds one part at a time, as a real worker does.
#include "world/parts.hpp"

#include "base/ranges.hpp"
#include "exec/input_part.hpp"

namespace mesh::sim {

bool PartWait::take(JobId job, std::uint64_t position, Context& context) {
  if (!holds({held_.first, held_.first + held_.count}, position)) {
    if (std::exchange(wanted_, position) != position) {
      context.send(local(Role::courier), msg::WantPart{.job = job, .position = position}, ++tag_);
    }
    return false;
  }
  // What was asked for an item that has been stopped is of no more use.
  if (std::exchange(wanted_, std::nullopt)) ++tag_;
  const auto part = PartView::open(held_.part);
  const std::string_view input = part ? part->item(position - held_.first).value_or("") : "";
  if (world_.inputs_used[job].try_emplace(position, input).first->second != input) {
    world_.fail(fmt::format("item {} of job {} has run with two inputs", position, raw(job)));
  }
  return true;
}

Result<> PartWait::on_mail(const Envelope& mail) {
  if (mail.tag != tag_) return {};
  if (auto refusal = mail.payload.as<msg::Failure>()) return std::move(*refusal);
  held_ = mail.payload.as<msg::PartHere>().value();
  const std::optional<std::uint64_t> wanted = std::exchange(wanted_, std::nullopt);
  if (!wanted || !holds({held_.first, held_.first + held_.count}, *wanted)) {
    world_.fail("a worker got another part than it asked for");
  }
  if (held_.path.empty()) return {};
  const Bytes* file = host_.blobs->file_at(held_.path);
  if (file == nullptr) return unavailable("the file of its inputs has gone");
  held_.part = *file;
  return {};
}

}  // namespace mesh::sim
