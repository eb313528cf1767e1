// Keeps the first of each line among the heads.
#include "jobs/lineup.hpp"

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
                       .pin_cores = spec.pin_cores};
  for (const msg::Variant& variant : spec.programs) {
    request.programs.push_back({.arch = variant.arch, .form = variant.form});
  }
  return request;
}

LineId Lineup::join(const msg::JobSpec& request, bool inherited) {
  const auto [place, is_new] = ids_.try_emplace({encode(request).copy(), inherited}, last_id_ + 1);
  if (is_new) {
    lines[++last_id_] = {.request = request, .inherited = inherited, .tenant = tenant_of(request)};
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
    const auto own = line.waiting.insert(place).first;
    if (own != line.waiting.begin()) return;
    if (line.waiting.size() > 1) heads[line.sharer].erase(*std::next(own));
  }
  heads[line.sharer].insert(place);
}

void Lineup::unlist(LineId id, const Place& place, Listing listing) {
  if (listing == Listing::none) return;
  Line& line = lines.at(id);
  if (listing == Listing::in_line) {
    const bool was_first = *line.waiting.begin() == place;
    line.waiting.erase(place);
    if (!was_first) return;
    if (!line.waiting.empty()) heads[line.sharer].insert(*line.waiting.begin());
  }
  remove_head(line.sharer, place);
}

bool Lineup::is_head(LineId id, const Place& place) const {
  const auto own = heads.find(lines.at(id).sharer);
  return own != heads.end() && own->second.contains(place);
}

void Lineup::remove_head(Shares::Id sharer, const Place& place) {
  const auto own = heads.find(sharer);
  own->second.erase(place);
  if (own->second.empty()) heads.erase(own);
}

}  // namespace mesh
