// Keeps each page in order of ids, with the sums of its jobs.
#include "jobs/dormant_jobs.hpp"

#include <algorithm>
#include <charconv>

#include "base/sha256.hpp"
#include "jobs/job.hpp"
#include "jobs/job_rows.hpp"

namespace mesh {
namespace {

std::uint64_t page_number_of(JobId id) {
  return raw(id) / DormantJobs::ids_per_page;
}

auto place_in_page(const msg::DormantPage& page, JobId id) {
  return std::partition_point(page.jobs.begin(), page.jobs.end(),
                              [&](const msg::DormantJob& one) { return one.id() < id; });
}

/// Its place in the list, or the list's size.
std::size_t user_in_page(const msg::DormantPage& page, const std::string& user) {
  return static_cast<std::size_t>(std::find(page.users.begin(), page.users.end(), user) -
                                  page.users.begin());
}

}  // namespace

bool DormantJobs::restore(const msg::Row& row) {
  auto page = decode<msg::DormantPage>(row.value);
  if (!page) return false;
  for (const msg::DormantJob& job : page->jobs) {
    if (page_number_of(job.id()) != row.key.a() || job.user() >= page->users.size() ||
        job.state() > msg::JobState::MAX) {
      return false;
    }
    enter(job);
  }
  spec_bytes_ += page->spec_bytes;
  pages_.emplace_hint(pages_.end(), row.key.a(), std::move(*page));
  return true;
}

void DormantJobs::enter(const msg::DormantJob& job) {
  const KeyHash key{job.key_high(), job.key_low()};
  if (key != KeyHash{}) by_key_[key] = job.id();
  ++by_state_[raw(job.state())];
  ++count_;
}

DormantJobs::KeyHash DormantJobs::hash_of(const std::string& user, const std::string& key) {
  KeyHash hash;
  if (key.empty()) return hash;
  constexpr std::size_t digits = 16;
  const std::string text = sha256(as_bytes(fmt::format("{} {}{}", user.size(), user, key)));
  std::from_chars(text.data(), text.data() + digits, hash.first, 16);
  std::from_chars(text.data() + digits, text.data() + 2 * digits, hash.second, 16);
  return hash;
}

void DormantJobs::add(const Job& job) {
  changed_.insert(page_number_of(job.id()));
  msg::DormantPage& page = pages_[page_number_of(job.id())];
  const std::size_t user = user_in_page(page, job.user());
  if (user == page.users.size()) page.users.push_back(job.user());
  const msg::JobRecord& record = job.record();
  const KeyHash key = hash_of(job.user(), job.key());
  enter(*page.jobs.insert(place_in_page(page, job.id()),
                          {job.id(), record.ended_ms, job.chore().forget_after_ms, key.first,
                           key.second, static_cast<std::uint32_t>(job.weight() >> 10U),
                           static_cast<std::uint8_t>(user), record.state}));
  for (const msg::After& need : job.after()) page.after.emplace_back(job.id(), need.job());
  page.done += record.done;
  page.failed += record.failed;
  page.dupes += record.dupes;
  page.spec_bytes += job.spec_bytes();
  spec_bytes_ += job.spec_bytes();
}

void DormantJobs::remove(const Job& job) {
  changed_.insert(page_number_of(job.id()));
  msg::DormantPage& page = pages_.at(page_number_of(job.id()));
  const auto entry = place_in_page(page, job.id());
  by_key_.erase({entry->key_high(), entry->key_low()});
  --by_state_[raw(entry->state())];
  --count_;
  page.jobs.erase(entry);
  std::erase_if(page.after, [&](const msg::DormantAfter& one) { return one.job() == job.id(); });
  page.done -= job.record().done;
  page.failed -= job.record().failed;
  page.dupes -= job.record().dupes;
  page.spec_bytes -= job.spec_bytes();
  spec_bytes_ -= job.spec_bytes();
}

void DormantJobs::note_forgotten(JobId id) {
  if (pages_.contains(page_number_of(id))) changed_.insert(page_number_of(id));
}

void DormantJobs::commit(const std::function<bool(JobId)>& may_be_awake, Applying& applying) {
  for (const std::uint64_t number : std::exchange(changed_, {})) {
    const msg::Key key = job_rows::dormant_page(number);
    msg::DormantPage& page = pages_.at(number);
    if (page.jobs.empty()) {
      pages_.erase(number);
      applying.erase(key, key);
      continue;
    }
    page.awake = 0;
    for (std::uint64_t bit = 0; bit < ids_per_page; ++bit) {
      if (may_be_awake(JobId{number * ids_per_page + bit})) page.awake |= std::uint64_t{1} << bit;
    }
    applying.put(key, page);
  }
}

const msg::DormantJob* DormantJobs::find(JobId id) const {
  const auto page = pages_.find(page_number_of(id));
  if (page == pages_.end()) return nullptr;
  const auto entry = place_in_page(page->second, id);
  return entry != page->second.jobs.end() && entry->id() == id ? &*entry : nullptr;
}

const std::string& DormantJobs::user_of(JobId id) const {
  const msg::DormantPage& page = pages_.at(page_number_of(id));
  return page.users[place_in_page(page, id)->user()];
}

std::vector<JobId> DormantJobs::comes_after(JobId id) const {
  std::vector<JobId> others;
  for (const msg::DormantAfter& one : pages_.at(page_number_of(id)).after) {
    if (one.job() == id) others.push_back(one.other());
  }
  return others;
}

JobId DormantJobs::with_key(const std::string& user, const std::string& key) const {
  const auto found = by_key_.find(hash_of(user, key));
  return found == by_key_.end() ? JobId::none : found->second;
}

void DormantJobs::add_to(msg::JobTotals& totals) const {
  for (std::size_t state = 0; state < by_state_.size(); ++state) {
    totals.jobs.at(state) += by_state_[state];
  }
  for (const auto& [number, page] : pages_) {
    totals.items_done += page.done;
    totals.items_failed += page.failed;
    totals.dupes += page.dupes;
  }
}

RangeSet DormantJobs::other_ids() const {
  RangeSet ids{only(0)};
  std::uint64_t unpaged = 0;
  for (const auto& [number, page] : pages_) {
    const std::uint64_t first = number * ids_per_page;
    if (unpaged < first) ids.insert(Range{unpaged, first});
    unpaged = first + ids_per_page;
    for (std::uint64_t bits = page.awake, id = first; bits != 0; bits >>= 1U, ++id) {
      if ((bits & 1U) != 0) ids.insert(only(id));
    }
  }
  ids.insert(Range{unpaged, UINT64_MAX});
  return ids;
}

std::vector<msg::DormantJob> DormantJobs::first_after(JobId after, std::size_t count) const {
  std::vector<msg::DormantJob> found;
  for (auto page = pages_.lower_bound(page_number_of(after)); page != pages_.end(); ++page) {
    for (const msg::DormantJob& job : page->second.jobs) {
      if (found.size() == count) return found;
      if (job.id() > after) found.push_back(job);
    }
  }
  return found;
}

void DormantJobs::add_newest(const msg::JobPageQuery& query, std::size_t count,
                             std::vector<JobId>& found) const {
  std::vector<bool> wanted(by_state_.size(), query.states.empty());
  for (const msg::JobState state : query.states) {
    if (state <= msg::JobState::MAX) wanted[raw(state)] = by_state_[raw(state)] > 0;
  }
  if (std::find(wanted.begin(), wanted.end(), true) == wanted.end()) return;
  const JobId before = query.before == JobId::none ? JobId{UINT64_MAX} : query.before;
  auto place = std::make_reverse_iterator(pages_.upper_bound(page_number_of(before)));
  for (; count > 0 && place != pages_.rend(); ++place) {
    const msg::DormantPage& page = place->second;
    const std::size_t user = user_in_page(page, query.user);
    if (!query.user.empty() && user == page.users.size()) continue;
    for (auto job = page.jobs.rbegin(); count > 0 && job != page.jobs.rend(); ++job) {
      if (job->id() >= before || !wanted[raw(job->state())]) continue;
      if (!query.user.empty() && job->user() != user) continue;
      found.push_back(job->id());
      --count;
    }
  }
}

}  // namespace mesh
