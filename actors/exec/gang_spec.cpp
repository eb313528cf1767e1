// Refuses the descriptions of gangs that no fleet could act on.
#include "exec/gang_spec.hpp"

#include <algorithm>

#include "exec/worker_memory.hpp"

namespace mesh {
namespace {

/// A rank's log is in its member's own memory, where no limit of the job applies.
constexpr std::uint64_t max_message_log_gib = 1;

Result<> check_ranks(const msg::JobSpec& spec) {
  if (spec.ranks > max_ranks) return bad_input("a gang has 1 to {} ranks", max_ranks);
  const bool has_own_items = spec.endless || !spec.item_list.empty() || !spec.columns.empty();
  if (has_own_items || spec.segments != std::vector<msg::Segment>{{0, 1, spec.ranks}}) {
    return bad_input("a gang's items are its ranks, numbered from 0; it can have no others");
  }
  if (spec.max_running != 0) return bad_input("a gang runs all its ranks at once; leave out -j");
  if (spec.max_fails != 0) {
    return bad_input("a gang ends when one rank fails; leave out --max-fails");
  }
  if (spec.terminal != 0 || !spec.image.empty() || spec.keep != msg::Keep::collect) {
    return bad_input("a gang takes no --pty, --image or --mode; leave it out");
  }
  return {};
}

Result<> check_recovery(const msg::JobSpec& spec) {
  if (spec.programs.empty() && (spec.no_replay || spec.message_log_bytes != 0)) {
    return bad_input("--{} is for the ranks of a --program, since no command's messages are kept",
                     spec.no_replay ? "no-replay" : "message-log");
  }
  if (spec.no_replay && spec.message_log_bytes != 0) {
    return bad_input("--no-replay keeps no messages; leave out --message-log");
  }
  if (spec.message_log_bytes > max_message_log_gib << 30U) {
    return bad_input("--message-log is at most {} GiB, since the ranks' members keep it in memory",
                     max_message_log_gib);
  }
  return {};
}

}  // namespace

std::size_t most_inline_file_bytes(const msg::JobSpec& spec) {
  constexpr std::size_t of_all_ranks = std::size_t{2} << 20U;
  return std::min(max_inline_output_bytes, of_all_ranks / std::max(spec.ranks, 1U));
}

Result<> check_gang(const msg::JobSpec& spec) {
  if (spec.ranks == 0) {
    const bool has_settings = spec.ranks_per_member != 0 || spec.checkpoint_every_ms != 0 ||
                              spec.no_replay || spec.message_log_bytes != 0;
    if (!has_settings) return {};
    return bad_input("the job has a gang's settings and no ranks; add -n N");
  }
  if (auto sound = check_ranks(spec); !sound) return sound;
  const auto for_gpus =
      std::find_if(spec.programs.begin(), spec.programs.end(),
                   [](const msg::Variant& one) { return one.form != msg::Form::native; });
  if (for_gpus != spec.programs.end()) {
    return bad_input("{} is a GPU program, which has no ranks; give a .so, with -G for its cards",
                     for_gpus->name);
  }
  return check_recovery(spec);
}

}  // namespace mesh
