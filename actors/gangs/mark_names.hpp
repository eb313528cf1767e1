// Names a command's marks, so that ranks that make the same calls give them the same names.
#pragma once

#include <charconv>
#include <deque>
#include <string>

#include "base/state.hpp"
#include "gangs/settings.hpp"
#include "schema/gang_book.hpp"
#include "schema/rank_process.hpp"

namespace mesh {

class MarkNames {
 public:
  MarkNames() = default;
  /// Numbers go on from that of the checkpoint that was restored.
  explicit MarkNames(const std::string& restored) {
    std::from_chars(restored.data(), restored.data() + restored.size(), number_);
  }

  msg::RankCheckpoint next(const msg::RankMark& mark) {
    msg::RankCheckpoint draft{.serial = ++serial_, .name = mark.name, .shared = mark.shared};
    if (draft.name.empty()) draft.name = std::to_string(++number_);
    for (auto earlier = recent_.begin(); earlier != recent_.end(); ++earlier) {
      if (earlier->first != draft.name) continue;
      draft.repeat = earlier->second + 1;
      recent_.erase(earlier);
      break;
    }
    if (recent_.size() >= gang_settings.max_mark_names) recent_.pop_front();
    recent_.emplace_back(draft.name, draft.repeat);
    return draft;
  }

  MESH_STATE(serial_, number_, recent_)

 private:
  std::uint64_t serial_ = 0;
  std::uint64_t number_ = 0;
  /// Each name, and how often it had been used before its last use.
  std::deque<std::pair<std::string, std::uint32_t>> recent_;
};

}  // namespace mesh
