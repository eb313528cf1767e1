// Judges and words the conditions of --after.
#include "jobs/after.hpp"

#include <algorithm>
#include <set>

#include "base/ids.hpp"
#include "jobs/book_settings.hpp"

namespace mesh {
namespace {

using msg::AfterWhen;
using msg::JobState;

std::string need_text(const msg::After& need) {
  const AfterWhen when = need.when();
  const char* other = when == AfterWhen::failure ? "fail" : "end";
  return fmt::format("job {} to {}", raw(need.job()),
                     when == AfterWhen::success ? "succeed" : other);
}

std::string_view ending_text(JobState ending) {
  if (ending == JobState::done) return "succeeded";
  if (ending == JobState::cancelled) return "was cancelled";
  return ending == JobState::deadline ? "passed its deadline" : "failed";
}

}  // namespace

Result<> check_after(const std::vector<msg::After>& after) {
  if (after.size() > book_settings.max_after) {
    return bad_input("--after names {} jobs, and the limit is {}; put a job between for each part",
                     after.size(), book_settings.max_after);
  }
  std::set<JobId> named;
  for (const msg::After& need : after) {
    if (need.when() > AfterWhen::MAX) return bad_input("the job's description is damaged");
    if (!named.insert(need.job()).second) {
      return bad_input("--after: job {} is named with two conditions; keep one", raw(need.job()));
    }
  }
  return {};
}

bool meets(const msg::After& need, JobState ending) {
  return need.when() == AfterWhen::either ||
         (need.when() == AfterWhen::success) == (ending == JobState::done);
}

std::string awaited_text(const std::vector<msg::After>& awaits) {
  const std::size_t named = std::min(awaits.size(), book_settings.after_named);
  std::string text;
  for (std::size_t index = 0; index < named; ++index) {
    if (index > 0) text += index + 1 == awaits.size() ? " and " : ", ";
    text += need_text(awaits[index]);
  }
  return named == awaits.size() ? text : fmt::format("{} and {} more", text, awaits.size() - named);
}

std::string why_unmet(const msg::After& need, JobState ending) {
  return fmt::format("it needs {}, and that {}", need_text(need), ending_text(ending));
}

}  // namespace mesh
