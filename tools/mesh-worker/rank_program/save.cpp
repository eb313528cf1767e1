// Writes a checkpoint's traffic and heading around the view.
#include "rank_program/save.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <cerrno>

#include "exec/processes.hpp"
#include "exec/rank_spool.hpp"

namespace mesh::worker {
namespace {

bool is_running_child(pid_t id) {
  siginfo_t news{};
  return id > 0 &&
         ::waitid(P_PID, static_cast<id_t>(id), &news, WEXITED | WNOHANG | WNOWAIT) == 0 &&
         news.si_pid == 0;
}

}  // namespace

RankSaves::RankSaves(RankPage& page, const msg::RankBegin& begin, std::string spool_prefix,
                     std::uint64_t serial)
    : page_(page),
      blank_{.rank = begin.rank, .ranks = begin.ranks},
      spool_prefix_(std::move(spool_prefix)),
      serial_(serial) {}

std::string RankSaves::path() const {
  return rank_spool_path(spool_prefix_, serial_, saved_);
}

void RankSaves::want() {
  wanted_again_ = draft_.has_value();
  if (std::exchange(busy_, true)) return;
  page_.save_number = saved_;
  page_.save_wanted = 1;
}

void RankSaves::begin() {
  draft_ = Draft{.heading = blank_};
  draft_->heading.view_bytes = page_.view_bytes;
  draft_->file.reset(::open(path().c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (!draft_->file) draft_->error = errno;
}

void RankSaves::add(const msg::RankTraffic& piece) {
  RankHeading& heading = draft_->heading;
  if (draft_->error == 0) {
    draft_->error =
        write_summed(draft_->file.get(), heading.file_bytes(), piece.bytes, heading.traffic_sum);
  }
  heading.traffic_bytes += piece.bytes.size();
  draft_->has_traffic = piece.last;
}

std::optional<msg::RankSaved> RankSaves::finish() {
  if (!draft_ || !draft_->has_traffic || is_running_child(page_.copy)) return std::nullopt;
  draft_->heading.view_sum = page_.view_sum;
  int error = page_.view_error != 0 ? page_.view_error : draft_->error;
  if (error == 0) error = write_heading(draft_->file.get(), draft_->heading);
  msg::RankSaved saved;
  if (error == 0) {
    saved = {.path = path(), .bytes = draft_->heading.file_bytes()};
    ++saved_;
  } else {
    saved.failure = fmt::format("cannot save the rank in {}: {}",
                                spool_prefix_.substr(0, spool_prefix_.rfind('/')),
                                error == ECANCELED ? "the process that wrote its view was killed"
                                                   : describe_shortage(error));
    abandon();
  }
  draft_.reset();
  busy_ = false;
  if (wanted_again_) want();
  return saved;
}

void RankSaves::abandon() {
  if (busy_) ::unlink(path().c_str());
}

}  // namespace mesh::worker
