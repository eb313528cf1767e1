// Sums up a followed job's failures, so that many alike do not fill the screen.
#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "commands/outputs.hpp"
#include "show/console.hpp"
#include "show/text.hpp"

namespace mesh::cli {

struct FailureSummarySettings {
  /// These keep stderr to a screenful.
  static constexpr std::size_t failure_groups = 8;
  static constexpr std::size_t items_per_group = 5;
  /// Bounds the memory for complaints that differ from item to item.
  static constexpr std::size_t complaints = 256;
};

class FailureSummary {
 public:
  void add(std::uint64_t item, std::string_view why) {
    auto group = std::find_if(groups_.begin(), groups_.end(),
                              [&](const Group& one) { return one.why == why; });
    if (group == groups_.end()) {
      if (groups_.size() == FailureSummarySettings::failure_groups) {
        ++others_;
        return;
      }
      group = groups_.insert(group, {.why = std::string{why}});
    }
    ++group->count;
    group->lowest.insert(item);
    if (group->lowest.size() > FailureSummarySettings::items_per_group)
      group->lowest.erase(--group->lowest.end());
  }

  /// `noun` is what the job calls its items.
  void print(Console& console, std::string_view noun) const {
    for (const Group& group : groups_) {
      std::vector<std::string> items;
      items.reserve(group.lowest.size() + 1);
      for (const std::uint64_t item : group.lowest) items.push_back(std::to_string(item));
      if (group.count > items.size()) items.emplace_back("...");
      const std::string which = group.count == 1
                                    ? fmt::format("{} {}", noun, items.front())
                                    : fmt::format("{} {}s ({})", group.count, noun, joined(items));
      console.say(fmt::format("  {}: {}", which, shortened(group.why, 400)));
    }
    if (others_ > 0) console.say(fmt::format("  {} for other reasons", counted(others_, noun)));
  }

 private:
  struct Group {
    std::string why;
    std::uint64_t count = 0;
    std::set<std::uint64_t> lowest;
  };

  std::vector<Group> groups_;
  std::uint64_t others_ = 0;
};

/// A script with a mistyped command makes every item's shell complain in the same words.
class RepeatedComplaints {
 public:
  /// Whether an earlier item has ended with the same one.
  bool repeats(const ItemResult& result) {
    const msg::Output* err = result.output(msg::Stream::err);
    if (result.why() != not_found || err == nullptr || !err->hash.empty()) return false;
    if (seen_.contains(as_text(err->bytes))) {
      ++count_;
      return true;
    }
    if (seen_.size() < FailureSummarySettings::complaints) seen_.emplace(as_text(err->bytes));
    return false;
  }

  void tell(Console& console, const std::string& logs_command) {
    if (count_ == 0) return;
    console.note(fmt::format("{} had {} and the same stderr; `{}` prints it all",
                             counted(std::exchange(count_, 0), "more item"), not_found,
                             logs_command));
  }

 private:
  /// The reason, and not the result, since mode count keeps none.
  static constexpr std::string_view not_found = "exit code 127";

  std::set<std::string, std::less<>> seen_;
  std::uint64_t count_ = 0;
};

}  // namespace mesh::cli
