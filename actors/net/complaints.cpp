// Logs each complaint once, and only so many in a period.
#include "net/complaints.hpp"

#include "base/log.hpp"
#include "base/units.hpp"

namespace mesh {
namespace {

constexpr std::size_t remembered_lines = 256;

}  // namespace

void Complaints::warn(const std::string& text, Instant now) {
  if (!period_began_ || now - *period_began_ >= period_) {
    period_began_ = now;
    lines_ = 0;
  }
  if (lines_ >= max_lines_ || logged_.contains(text)) return;
  if (logged_.size() >= remembered_lines) logged_.clear();
  logged_.insert(text);
  log::warning("{}", text);
  if (++lines_ < max_lines_) return;
  log::warning("that is the limit of {} such warnings in {}; more are left out", max_lines_,
               format_duration(period_));
}

}  // namespace mesh
