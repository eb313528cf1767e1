// The models: a book that folds by serial, and blobs that every member shares.
#include "studio.hpp"

#include "schema/api.hpp"

namespace mesh::test {
namespace {

constexpr std::size_t page_items = 5;

Address assembler_of(std::size_t member) {
  return remote(MemberId{member + 1}, Role::assembler);
}

msg::Results page_of(const ModelJob& job, const msg::ResultsQuery& query) {
  const RangeSet wanted{query.wanted};
  const RangeSet folded{job.sum.folded};
  msg::Results page;
  for (const auto& [position, note] : job.results) {
    if (!wanted.contains(position)) continue;
    page.more = page.covered.size() == page_items;
    if (page.more) break;
    page.covered.push_back(only(position));
    if (!folded.contains(position)) page.runs.push_back({.range = only(position), .notes = {note}});
  }
  return page;
}

}  // namespace

std::uint64_t ModelJob::unfolded() const {
  const RangeSet folded{sum.folded};
  std::uint64_t count = 0;
  for (const auto& [position, note] : results) {
    if (!note.failed && !note.outputs.empty() && !folded.contains(position)) ++count;
  }
  return count;
}

class Studio::Files final : public EaselFiles {
 public:
  explicit Files(Studio& studio) : studio_(studio) {}

  Result<ReadBlob> open_blob(const std::string& path) override {
    if (!studio_.files.contains(path)) return failure("cannot open {}", path);
    return reader_of(studio_.files[path]);
  }
  Result<std::string> spool(const Canvas& canvas, const std::string& name) override {
    const std::string path = fmt::format("{}-{}", name, ++studio_.last_blob_);
    studio_.files[path] = saved(canvas);
    return path;
  }
  void discard(const std::string& path) override { studio_.files.erase(path); }
  Result<> paint(const Canvas& canvas, const Tone& tone, const std::string& path,
                 const std::string& /*user*/) override {
    if (!studio_.paint_failure.empty()) return failure("{}", studio_.paint_failure);
    for (auto& [id, painted] : studio_.jobs) {
      if (painted.spec.image != path) continue;
      painted.picture = saved(canvas);
      painted.tone = tone;
      ++painted.paintings;
    }
    return {};
  }

 private:
  Studio& studio_;
};

Studio::Studio() {
  for (std::size_t member = 0; member < members.size(); ++member) {
    members[member].easel = std::make_unique<Easel>(std::make_unique<Files>(*this));
    restart_assembler(member);
  }
}

void Studio::restart_assembler(std::size_t member) {
  Member& own = members[member];
  const Duration age = own.stage ? own.stage->now() - Instant{1h} : 0s;
  std::list<Envelope> unserved = own.stage ? std::move(own.stage->outbox) : std::list<Envelope>{};
  own.assembler = std::make_unique<Assembler>();
  own.stage = std::make_unique<Stage>(*own.assembler, assembler_of(member));
  own.stage->pass(age + 1ms);
  own.stage->outbox = std::move(unserved);
  own.stage->give(msg::Start{});
}

void Studio::restart_easel(std::size_t member) {
  members[member].easel = std::make_unique<Easel>(std::make_unique<Files>(*this));
  members[member].stage->give(msg::Exited{.role = Role::easel});
}

void Studio::finish(std::uint64_t position, const Bytes& payload, bool in_line, JobId id) {
  msg::Output output{.stream = msg::Stream::payload, .size = payload.size()};
  if (in_line) {
    output.bytes = payload;
  } else {
    output.hash = fmt::format("pack-{}", ++last_blob_);
    output.offset = 3;
    files[output.hash] = joined(joined({1, 2, 3}, payload), {4});
  }
  msg::Note& note = jobs[id].results[position] = {.position = position};
  if (!payload.empty()) note.outputs.push_back(std::move(output));
  ++jobs[id].version;
}

void Studio::tell(std::size_t member, bool write, JobId id) {
  members[member].stage->give(msg::Assemble{.job = id, .write = write});
}

void Studio::settle(std::size_t member) {
  while (step(member)) continue;
}

void Studio::remind(Duration after) {
  members[0].stage->pass(after);
  tell(0);
  settle();
}

bool Studio::step(std::size_t member) {
  Stage& stage = *members[member].stage;
  if (stage.outbox.empty()) return false;
  const Envelope mail = std::move(stage.outbox.front());
  stage.outbox.pop_front();
  Payload request = mail.payload;
  Payload answer;
  if (const auto ask = request.as<msg::Ask>()) {
    request = {ask->kind, ask->body};
    answer = serve_book(request);
  } else if (mail.to.role == Role::blobs) {
    answer = serve_blobs(request);
  } else {
    if (const auto open = request.as<msg::OpenCanvas>()) canvases.insert(open->job);
    if (const auto close = request.as<msg::CloseCanvas>()) canvases.erase(close->job);
    most_canvases = std::max(most_canvases, canvases.size());
    Context context(mail.to, stage.now(), 0, {mail.from, mail.tag});
    members[member].easel->receive(mail, context);
    if (context.effects().empty()) return true;
    answer = std::get<effect::Send>(context.effects().front()).envelope.payload;
  }
  if (meddle) answer = meddle(request, answer);
  if (mail.to.role == Role::desk)
    answer = msg::Answer{.kind = answer.kind(), .body = answer.copy()};
  stage.give(answer, mail.to, mail.tag);
  return true;
}

Payload Studio::serve_book(const Payload& request) {
  if (const auto query = request.as<msg::JobImageQuery>()) {
    if (!jobs.contains(query->job)) return bad_input("there is no such job");
    const ModelJob& asked = jobs[query->job];
    return msg::JobImage{.spec = encode(asked.spec).copy(),
                         .sum = {asked.sum},
                         .version = asked.version,
                         .over = asked.over,
                         .unfolded = asked.unfolded()};
  }
  if (const auto query = request.as<msg::ResultsQuery>()) return page_of(jobs[query->job], *query);
  if (const auto note = request.as<msg::NotePicture>()) {
    ModelJob& noted = jobs[note->job];
    if (note->version >= noted.shown) {
      noted.shown = note->version;
      noted.trouble = note->trouble;
    }
    return msg::Done{};
  }
  const auto fold = request.as<msg::FoldImage>().value();
  ModelJob& folded = jobs[fold.job];
  if (fold.sum.front().serial != folded.sum.serial + 1) return failure("folded meanwhile");
  files.erase(folded.sum.hash);
  folded.sum = fold.sum.front();
  const RangeSet items{folded.sum.folded};
  for (const auto& [position, note] : folded.results) {
    if (items.contains(position) && !note.outputs.empty()) files.erase(note.outputs.front().hash);
  }
  return msg::Done{};
}

Payload Studio::serve_blobs(const Payload& request) {
  if (const auto fetch = request.as<msg::BlobFetch>()) {
    if (!files.contains(fetch->hash) || out_of_reach.contains(fetch->hash)) {
      return failure("nobody has {}", fetch->hash);
    }
    return msg::BlobHere{.hash = fetch->hash, .path = fetch->hash};
  }
  if (const auto adopt = request.as<msg::BlobAdopt>()) {
    const auto file = files.extract(adopt->path);
    if (!file) return failure("cannot move {}", adopt->path);
    const std::string hash = fmt::format("blob-{}", ++last_blob_);
    files[hash] = file.mapped();
    return msg::BlobHere{.hash = hash, .path = hash};
  }
  const auto secure = request.as<msg::BlobSecure>().value();
  CHECK(secure.spread == msg::Copies::pair);
  return msg::BlobSecured{.hash = secure.hash};
}

}  // namespace mesh::test
