// Keeps answers in memory and as rows, packs them, and forgets the oldest pack first.
#include "consensus/request_table.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/random.hpp"

namespace mesh {
namespace {

constexpr std::uint64_t loose_answer_rows = 0;
constexpr std::uint64_t answer_pack_rows = 1;

msg::Key answers_key(std::uint64_t sort, std::uint64_t index) {
  return {msg::Space::requests, sort, 0, index};
}

/// With 16 bits for each answer, one pack in 200 is searched in vain.
constexpr std::size_t answer_filter_words = RequestTable::full_pack.entries / 4;

/// The bits that stand for a request in a pack's filter. They are all in one word.
struct RequestMark {
  explicit RequestMark(std::uint64_t request) {
    constexpr std::uint64_t word_bits = 64;
    std::uint64_t hash = Random(request).next();
    for (int count = 0; count < 4; ++count, hash /= word_bits) {
      bits |= std::uint64_t{1} << hash % word_bits;
    }
    word = hash % answer_filter_words;
  }

  std::size_t word = 0;
  std::uint64_t bits = 0;
};

bool is_sound_pack(const msg::AnswerPack& pack) {
  const std::size_t count = pack.requests.size();
  return count > 0 && pack.kinds.size() == count && pack.ends.size() == count &&
         std::ranges::adjacent_find(pack.requests, std::greater_equal{}) == pack.requests.end() &&
         std::ranges::is_sorted(pack.ends) && pack.ends.back() == pack.bodies.size();
}

std::optional<Payload> answer_in_pack(const msg::AnswerPack& pack, std::uint64_t request) {
  const auto found = std::ranges::lower_bound(pack.requests, request);
  if (found == pack.requests.end() || *found != request) return std::nullopt;
  const auto place = static_cast<std::size_t>(found - pack.requests.begin());
  const std::uint32_t begin = place == 0 ? 0 : pack.ends[place - 1];
  return Payload{pack.kinds[place],
                 to_bytes(ByteView{pack.bodies}.subspan(begin, pack.ends[place] - begin))};
}

}  // namespace

std::optional<Payload> RequestTable::answer_to(std::uint64_t request) const {
  if (request == 0) return std::nullopt;
  if (const auto found = loose_.find(request); found != loose_.end()) return found->second;
  const RequestMark mark(request);
  for (const SealedAnswers& pack : packs_) {
    if ((pack.filter[mark.word] & mark.bits) != mark.bits) continue;
    if (auto answer = answer_in_pack(pack.answers, request)) return answer;
  }
  return std::nullopt;
}

void RequestTable::record(std::uint64_t request, const Payload& answer, Applying& applying) {
  keep_loose(request, answer);
  if (Amount{loose_.size(), loose_bytes_}.reaches(full_pack)) {
    seal(applying);
    forget_old_packs(applying);
    return;
  }
  applying.put(
      answers_key(loose_answer_rows, applying.index),
      msg::AnsweredRequest{.request = request, .kind = answer.kind(), .body = answer.copy()});
}

void RequestTable::seal(Applying& applying) {
  msg::AnswerPack pack;
  pack.bodies.reserve(std::exchange(loose_bytes_, 0));
  for (const auto& [request, answer] : std::exchange(loose_, {})) {
    const ByteView body = answer.bytes();
    pack.requests.push_back(request);
    pack.kinds.push_back(answer.kind());
    pack.bodies.insert(pack.bodies.end(), body.begin(), body.end());
    pack.ends.push_back(static_cast<std::uint32_t>(pack.bodies.size()));
  }
  applying.erase(answers_key(loose_answer_rows, 0), answers_key(loose_answer_rows, applying.index));
  applying.put(answers_key(answer_pack_rows, applying.index), pack);
  keep_pack(applying.index, std::move(pack));
}

void RequestTable::forget_old_packs(Applying& applying) {
  while (true) {
    const SealedAnswers& oldest = packs_.front();
    const Amount rest{packed_.entries - oldest.answers.requests.size(),
                      packed_.bytes - oldest.answers.bodies.size()};
    if (!rest.reaches(limit)) return;
    const msg::Key key = answers_key(answer_pack_rows, oldest.index);
    applying.erase(key, key);
    packed_ = rest;
    packs_.pop_front();
  }
}

bool RequestTable::restore(const msg::Row& row) {
  if (row.key.a() == answer_pack_rows) {
    auto pack = decode<msg::AnswerPack>(row.value);
    if (!pack || !is_sound_pack(*pack)) return false;
    keep_pack(row.key.c(), std::move(*pack));
    return true;
  }
  auto stored = decode<msg::AnsweredRequest>(row.value);
  if (!stored || loose_.contains(stored->request)) return false;
  keep_loose(stored->request, {stored->kind, std::move(stored->body)});
  return true;
}

void RequestTable::keep_loose(std::uint64_t request, Payload answer) {
  loose_bytes_ += answer.bytes().size();
  loose_.emplace(request, std::move(answer));
}

void RequestTable::keep_pack(std::uint64_t index, msg::AnswerPack answers) {
  std::vector<std::uint64_t> filter(answer_filter_words);
  for (const std::uint64_t request : answers.requests) {
    const RequestMark mark(request);
    filter[mark.word] |= mark.bits;
  }
  packed_.entries += answers.requests.size();
  packed_.bytes += answers.bodies.size();
  packs_.push_back({index, std::move(answers), std::move(filter)});
}

}  // namespace mesh
