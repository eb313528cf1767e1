// Starts a deputy when a user's input is first wanted, and passes its answers to those who asked.
#include "files/parcel_deputies.hpp"

#include <algorithm>

#include "files/settings.hpp"

namespace mesh {

Result<ParcelDeputies::Post*> ParcelDeputies::post_of(const std::string& user) {
  if (const auto found = posts_.find(user); found != posts_.end()) return &found->second;
  if (posts_.size() >= file_settings.max_deputies) {
    std::erase_if(posts_, [](const auto& one) { return one.second.askers.empty(); });
  }
  if (posts_.size() >= file_settings.max_deputies) {
    return unavailable("it is at its limit of {} users whose inputs it reads at once",
                       file_settings.max_deputies);
  }
  auto deputy = Deputy::start(settings_, user, start_);
  if (!deputy) return deputy.error();
  return &posts_.emplace(user, Post{.deputy = std::move(*deputy)}).first->second;
}

void ParcelDeputies::read(const msg::ReadParcel& read, Context& context) {
  const Result<Post*> found = post_of(read.user);
  if (!found) {
    context.send_bulk(context.sender(), found.error(), context.tag());
    return;
  }
  Post& post = **found;
  // Its sender asks again.
  if (post.askers.size() >= file_settings.max_deputy_reads) return;
  const bool was_idle = post.askers.empty();
  if (was_idle) post.active = context.now();
  post.askers.push_back(context.asker());
  post.deputy.process().lend(read.item_list);
  // A frame carries no member, and the tags of two may be alike.
  post.deputy.ask({.from = local(Role::courier, raw(context.sender().member)),
                   .tag = context.tag(),
                   .payload = read});
  if (!collect(post, was_idle ? file_settings.deputy_courtesy : Duration{}, context)) {
    posts_.erase(read.user);
  }
}

bool ParcelDeputies::collect(Post& post, Duration patience, Context& context) {
  Error trouble = unavailable("it does not get to read them; see to its disk");
  while (true) {
    const auto heard = post.deputy.hear(post.askers.empty() ? Duration{} : patience);
    if (!heard) {
      trouble = heard.error();
      break;
    }
    if (!*heard) {
      const Duration limit =
          post.askers.empty() ? file_settings.listing_life : file_settings.deputy_silence;
      if (context.now() - post.active < limit) return true;
      break;
    }
    const Payload& answer = **heard;
    if (post.askers.empty() || !(answer.is<msg::ParcelChunk>() || answer.is<msg::Failure>())) break;
    context.send_bulk(post.askers.front().address, answer, post.askers.front().tag);
    post.askers.pop_front();
    post.active = context.now();
  }
  for (const Asker& asker : post.askers) context.send_bulk(asker.address, trouble, asker.tag);
  return false;
}

void ParcelDeputies::collect(Context& context) {
  for (auto place = posts_.begin(); place != posts_.end();) {
    place = collect(place->second, {}, context) ? std::next(place) : posts_.erase(place);
  }
}

bool ParcelDeputies::owe_answers() const {
  return std::any_of(posts_.begin(), posts_.end(),
                     [](const auto& one) { return !one.second.askers.empty(); });
}

}  // namespace mesh
