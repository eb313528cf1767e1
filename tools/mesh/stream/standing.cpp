// Watches the job, and sends 's', 'w' and 'n' when they change.
#include <algorithm>

#include "client/fleet.hpp"
#include "exec/declining.hpp"
#include "stream/threads.hpp"

namespace mesh::cli {
namespace {

constexpr Duration standing_period = 200ms;
/// A shorter wait is the ordinary start of items.
constexpr Duration lasting_wait = 1s;

bool is_declined(const msg::Verdict& verdict) {
  return !verdict.eligible && verdict.why.find(program_declines) != std::string::npos;
}

/// A text that is told once it has lasted, and whose end is told at once.
class LastingText {
 public:
  /// Whether to tell it now.
  bool is_news(const std::string& text) {
    if (text.empty() || seen_.empty()) since_ = now();
    seen_ = text;
    if (text == told_ || (!text.empty() && now() - since_ < lasting_wait)) return false;
    told_ = text;
    since_ = now();
    return true;
  }

 private:
  std::string seen_;
  std::string told_;
  Instant since_;
};

class StandingWatcher {
 public:
  StandingWatcher(StreamSession& session, Client& client, const Job& job)
      : session_(session), client_(client), job_(job) {}

  /// Nothing here is needed to finish, so a question that fails is left for the others to meet.
  void look() {
    auto view = view_job(client_, {.job = job_.id, .detail = has_work_});
    if (view && !has_work_ && has_work(*view)) {
      view = view_job(client_, {.job = job_.id, .detail = true});
    }
    if (!view || client_.stale()) return;
    has_work_ = has_work(*view);
    tell_running(*view);
    const std::string nowhere = has_work_ ? why_nowhere(*view) : "";
    std::string waiting = has_work_ ? view->waiting : "";
    if (!nowhere.empty()) waiting = nowhere;
    if (waiting_.is_news(waiting)) session_.send(StreamFrame::waiting, waiting);
    if (nowhere_.is_news(nowhere) && !nowhere.empty()) session_.send(StreamFrame::nowhere, nowhere);
  }

 private:
  static bool has_work(const msg::JobView& view) {
    return !has_ended(view.state) && view.done + view.failed < view.items;
  }

  void tell_running(const msg::JobView& view) {
    std::vector<std::uint64_t> items;
    items.reserve(view.running.size());
    for (const msg::RunningItem& item : view.running) items.push_back(item.position() + 1);
    std::sort(items.begin(), items.end());
    std::string body;
    for (const std::uint64_t item : items) append_stream_word(body, item);
    if (std::exchange(running_, body) == body) return;
    session_.outwait_add();
    session_.send(StreamFrame::running, body);
  }

  /// A member that is lost, cordoned or busy may yet run the job, so only a declining counts.
  std::string why_nowhere(const msg::JobView& view) {
    if (!view.never.empty()) return view.never;
    if (std::none_of(view.verdicts.begin(), view.verdicts.end(), is_declined)) return {};
    const auto fleet = read_fleet(client_);
    if (!fleet) return {};
    std::string text;
    for (const msg::Verdict& verdict : view.verdicts) {
      const Member* member = fleet->find(verdict.member);
      if (is_declined(verdict)) {
        text += fmt::format("{}{}: {}", text.empty() ? "" : "; ", fleet->name_of(verdict.member),
                            verdict.why);
      } else if (member != nullptr && member->is_among(job_.spec.on) &&
                 (member->joining() || member->fits(job_.spec))) {
        return {};
      }
    }
    return text;
  }

  StreamSession& session_;
  Client& client_;
  const Job& job_;
  bool has_work_ = false;
  std::string running_;
  LastingText waiting_;
  LastingText nowhere_;
};

}  // namespace

void stream_standing(StreamSession& session, Client& client, const Job& job) {
  StandingWatcher watcher(session, client, job);
  for (session.rest(standing_period); !session.stopped(); session.rest(standing_period)) {
    watcher.look();
  }
}

}  // namespace mesh::cli
