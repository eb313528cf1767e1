// Keeps the first of each line among the heads.
#include "jobs/lineup.hpp"

#include <functional>
#include <string_view>

namespace mesh {

msg::JobSpec request_in(const msg::JobSpec& spec) {
  msg::JobSpec request{.item_timeout_ms = spec.item_timeout_ms,
                       .cpus = spec.cpus,
                       .mem_bytes = spec.mem_bytes,
                       .on = spec.on,
                       .select = spec.select,
                       .gpu_millis = spec.gpu_millis,
                       .gpu_mem_bytes = spec.gpu_mem_bytes,
                       .user = spec.user,
                       .queue = spec.queue,
                       .project = spec.project,
                       .resources = spec.resources,
                       .spread = spec.spread,
                       .pin_cores = spec.pin_cores,
                       .ranks = spec.ranks,
                       .ranks_per_member = spec.ranks_per_member};
  for (const msg::Variant& variant : spec.programs) {
    request.programs.push_back({.arch = variant.arch, .form = variant.form});
  }
  return request;
}

bool Lineup::Request::operator<(const Request& other) const {
  return std::pair{as_text(encoded), inherited} <
         std::pair{as_text(other.encoded), other.inherited};
}

std::uint64_t Lineup::Request::hash() const {
  return std::hash<std::string_view>{}(as_text(encoded)) + (inherited ? 1 : 0);
}

LineId Lineup::join(const msg::JobSpec& request, bool inherited) {
  const auto [place, is_new] = ids_.try_emplace({encode(request).copy(), inherited});
  if (is_new) {
    place->second = ++last_id_;
    lines[last_id_] = {.request = request, .inherited = inherited, .tenant = tenant_of(request)};
  }
  ++lines.at(place->second).jobs;
  return place->second;
}

void Lineup::leave(LineId id) {
  Line& line = lines.at(id);
  if (--line.jobs > 0) return;
  ids_.erase({encode(line.request).copy(), line.inherited});
  lines.erase(id);
}

void Lineup::list(LineId id, const Place& place, Listing listing) {
  if (listing == Listing::none) return;
  Line& line = lines.at(id);
  if (listing == Listing::in_line) {
    const auto own = line.waiting.insert(line.waiting.end(), place);
    if (own != line.waiting.begin()) return;
    if (line.waiting.size() > 1 && parked_.erase(id) == 0)
      remove_head(line.sharer, *std::next(own));
  }
  add_head(line.sharer, place);
}

void Lineup::unlist(LineId id, const Place& place, Listing listing) {
  if (listing == Listing::none) return;
  Line& line = lines.at(id);
  if (listing == Listing::in_line) {
    if (!is_first(id, place)) {
      line.waiting.erase(place);
      return;
    }
    line.waiting.erase(line.waiting.begin());
    if (!line.waiting.empty()) add_head(line.sharer, *line.waiting.begin());
    if (parked_.erase(id) > 0) return;
  }
  remove_head(line.sharer, place);
}

bool Lineup::is_first(LineId id, const Place& place) const {
  const std::set<Place>& waiting = lines.at(id).waiting;
  return !waiting.empty() && *waiting.begin() == place;
}

void Lineup::park(LineId id) {
  const Line& line = lines.at(id);
  if (parked_.insert(id).second) remove_head(line.sharer, *line.waiting.begin());
}

void Lineup::unpark_all() {
  for (const LineId id : std::exchange(parked_, {})) {
    const Line& line = lines.at(id);
    add_head(line.sharer, *line.waiting.begin());
  }
}

void Lineup::add_head(Shares::Id sharer, const Place& place) {
  std::set<Place>& own = heads[sharer];
  own.insert(place);
  if (firsts.size() <= sharer) firsts.resize(sharer + 1);
  firsts[sharer] = *own.begin();
}

void Lineup::remove_head(Shares::Id sharer, const Place& place) {
  const auto own = heads.find(sharer);
  own->second.erase(place);
  if (own->second.empty()) {
    heads.erase(sharer);
    firsts[sharer].reset();
  } else {
    firsts[sharer] = *own->second.begin();
  }
}

}  // namespace mesh
