// Checks and summarises a job's description.
#include "jobs/spec.hpp"

#include <algorithm>
#include <array>
#include <csignal>

#include "base/payload.hpp"
#include "base/units.hpp"
#include "exec/gang_spec.hpp"
#include "exec/numbering.hpp"
#include "jobs/after.hpp"
#include "jobs/settings.hpp"
#include "policy/select.hpp"

namespace mesh {
namespace {

constexpr std::size_t max_label_bytes = 256;
constexpr std::size_t summary_bytes = 200;

Result<> check_open_spec(const msg::JobSpec& spec) {
  if (!spec.open) return {};
  const auto is_for_gpus = [](const msg::Variant& one) { return one.form != msg::Form::native; };
  const std::array<std::pair<bool, std::string_view>, 6> conflicts{{
      {spec.ranks > 0, "--ranks, since a gang starts whole"},
      {spec.terminal != 0, "--pty, which runs one item"},
      {spec.endless || !spec.item_list.empty() || !spec.columns.empty(),
       "--endless, --each-line or --csv, since its items come from `mesh add`"},
      {!spec.image.empty(), "--image, which needs all its tiles known"},
      {!spec.send_each.empty(), "a --send that has placeholders; send the files to all items"},
      {std::any_of(spec.programs.begin(), spec.programs.end(), is_for_gpus),
       "a GPU program, whose items are numbers and have no input"},
  }};
  for (const auto& [applies, other] : conflicts) {
    if (applies) return bad_input("--open does not go with {}", other);
  }
  const auto& segments = spec.segments;
  if (segments.size() == 1 && segments.front().first() == 1 && segments.front().step() == 1) {
    return {};
  }
  return bad_input("--open does not go with --array, since its items are numbered from 1");
}

}  // namespace

Result<msg::JobSpec> read_spec(ByteView bytes) {
  if (bytes.size() > job_settings.max_spec_bytes) {
    return bad_input("the job's command, environment and array take {}; the limit is {}",
                     format_size(bytes.size()), format_size(job_settings.max_spec_bytes));
  }
  auto spec = decode<msg::JobSpec>(bytes);
  if (!spec) return bad_input("the job's description is damaged");
  const int ways = static_cast<int>(!spec->command.empty()) +
                   static_cast<int>(!spec->shell.empty()) +
                   static_cast<int>(!spec->programs.empty());
  if (ways != 1) return bad_input("a job runs one of a command, a --shell script or a --program");
  if (!Numbering::sound(spec->segments)) {
    return bad_input("a job's item numbers must ascend, and stay below 2^63");
  }
  if (spec->cpus == 0 || spec->attempts == 0 || spec->crash_limit == 0) {
    return bad_input("--cpus, --attempts and --crash-limit must each be at least 1");
  }
  if (spec->gpu_millis > whole_card && spec->gpu_millis % whole_card != 0) {
    return bad_input("--gpus is a whole number, or a fraction below 1");
  }
  if (spec->signal <= 0 || spec->signal >= NSIG) return bad_input("--signal names no signal");
  if (spec->name.size() > max_label_bytes || spec->key.size() > max_label_bytes) {
    return bad_input("--name and --key are limited to {} bytes each", max_label_bytes);
  }
  if (spec->spread > msg::Spread::MAX) return bad_input("the job's description is damaged");
  if (const auto checked = check_open_spec(*spec); !checked) return checked.error();
  if (const auto checked = check_gang(*spec); !checked) return checked.error();
  if (const auto checked = check_after(spec->after); !checked) return checked.error();
  if (const auto checked = check_selection(spec->select); !checked) return checked.error();
  return std::move(*spec);
}

std::string summary_of(const msg::JobSpec& spec) {
  std::string text = spec.shell;
  for (const auto& word : spec.command) text += (text.empty() ? "" : " ") + word;
  for (const auto& variant : spec.programs) text += (text.empty() ? "" : ",") + variant.name;
  return shortened(std::move(text), summary_bytes);
}

Demand demand_of(const msg::JobSpec& spec) {
  Demand demand{.slot = {spec.cpus, spec.mem_bytes}, .names = spec.on, .select = spec.select};
  demand.cards = {spec.gpu_millis, spec.gpu_mem_bytes};
  for (const auto& variant : spec.programs) {
    if (variant.form == msg::Form::native) {
      demand.archs.push_back(variant.arch);
    } else {
      demand.has_kernels = true;
    }
  }
  return demand;
}

std::string shortened(std::string text, std::size_t limit) {
  if (text.size() <= limit) return text;
  const std::string_view mark = "...";
  std::size_t kept = limit - mark.size();
  while (kept > 0 && (static_cast<unsigned char>(text[kept]) & 0xC0U) == 0x80U) --kept;
  return text.substr(0, kept).append(mark);
}

}  // namespace mesh
