// The stream book's answers: pages of output, and what it passes on to a gang's actor.
#include <algorithm>

#include "gangs/stream_book.hpp"
#include "gangs/stream_settings.hpp"

namespace mesh {

bool StreamBook::handle(const Payload& message, const Asker& asker, bool /*leading*/,
                        Context& context) {
  if (asker.address.role == Role::store) return on_read(message, asker, context);
  return dispatch<msg::GangOutputQuery, msg::FollowGang, msg::FeedGang, msg::StreamsQuery,
                  msg::OutputWaitOver, msg::Exited>(
      message, [&](const auto& one) { on(one, asker, context); });
}

void StreamBook::on(const msg::GangOutputQuery& query, const Asker& asker, Context& context) {
  if (query.follower != 0) {
    context.forward(
        asker, local(Role::gang, raw(query.job)),
        msg::FollowGang{.job = query.job, .follower = query.follower, .position = query.from});
  }
  const Waiting question{asker, query.from};
  const bool room = waiting_.size() < stream_settings.max_waiting_questions;
  if (answer(query.job, question, query.wait_ms > 0 && room ? Wait::allowed : Wait::over,
             context)) {
    return;
  }
  const std::uint64_t serial = serials_.next(context);
  waiting_[{query.job, serial}] = question;
  context.after(std::min(from_ms(query.wait_ms), stream_settings.max_wait),
                msg::OutputWaitOver{.job = query.job, .serial = serial});
}

void StreamBook::on(const msg::FollowGang& follow, const Asker& asker, Context& context) {
  context.forward(asker, local(Role::gang, raw(follow.job)), follow);
  context.answer(asker, msg::Done{});
}

void StreamBook::on(const msg::FeedGang& feed, const Asker& asker, Context& context) {
  const Job* job = jobs_.look_up(feed.job);
  if (job == nullptr) {
    context.answer(asker, jobs_.no_such_job(feed.job));
  } else if (job->over()) {
    context.answer(asker, msg::GangFed{.launch = feed.launch, .closed = true});
  } else {
    context.forward(asker, local(Role::gang, raw(feed.job)), feed);
  }
}

void StreamBook::on(const msg::StreamsQuery& query, const Asker& asker, Context& context) {
  context.answer(asker, state_of(query.job));
}

void StreamBook::on(const msg::OutputWaitOver& over, const Asker& /*asker*/, Context& context) {
  if (const auto waiting = waiting_.extract({over.job, over.serial})) {
    answer(over.job, waiting.mapped(), Wait::over, context);
  }
}

void StreamBook::on(const msg::Exited& exited, const Asker& /*asker*/, Context& context) {
  if (exited.role == Role::gang) wake(JobId{exited.key}, Wait::gang_gone, context);
}

bool StreamBook::answer(JobId job, const Waiting& question, Wait wait, Context& context) {
  const Job* found = jobs_.look_up(job);
  if (found == nullptr) {
    context.answer(question.asker, jobs_.no_such_job(job));
    return true;
  }
  const auto record = records_.find(job);
  const bool begun = record != records_.end();
  // Ranks that are being cancelled still print, for as long as the gang has its actor.
  const bool silent = !begun || record->second.concluded || wait == Wait::gang_gone;
  const msg::GangOutput page{.next = question.from,
                             .end = begun ? record->second.end : 0,
                             .over = found->over() && silent};
  if (page.next < page.end) {
    read(job, question, page, context);
  } else if (page.over || wait != Wait::allowed) {
    context.answer(question.asker, page);
  } else {
    if (found->over()) context.watch(local(Role::gang, raw(job)));
    return false;
  }
  return true;
}

void StreamBook::read(JobId job, const Waiting& question, msg::GangOutput page, Context& context) {
  if (readings_.size() >= stream_settings.max_readings) {
    context.answer(question.asker,
                   unavailable("{} pages of gangs' output are being read, which is the limit",
                               readings_.size()));
    return;
  }
  const std::uint64_t tag = serials_.next(context);
  context.send(local(Role::store),
               msg::ReadRows{.scans = {{.from = output_key(job, question.from + 1),
                                        .through = page.end,
                                        .max_bytes = stream_settings.page_bytes}}},
               tag);
  readings_[tag] = {question.asker, std::move(page)};
}

bool StreamBook::on_read(const Payload& answer, const Asker& store, Context& context) {
  auto reading = readings_.extract(store.tag);
  if (!reading) return false;
  auto& [asker, page] = reading.mapped();
  const auto found = answer.as<msg::Rows>();
  if (!found) {
    context.answer(asker, answer);
    return true;
  }
  for (const msg::Row& stored : found->scans.at(0).rows) {
    auto row = decode<msg::OutputRow>(stored.value);
    if (!row) {
      context.answer(asker, failure("stored output of job {} is damaged", stored.key.a()));
      return true;
    }
    page.rows.push_back(std::move(*row));
    page.next = stored.key.c();
  }
  page.over = page.over && page.next >= page.end;
  context.answer(asker, page);
  return true;
}

void StreamBook::wake(JobId job, Wait wait, Context& context) {
  auto one = waiting_.lower_bound({job, 0});
  while (one != waiting_.end() && one->first.first == job) {
    one = answer(job, one->second, wait, context) ? waiting_.erase(one) : std::next(one);
  }
}

}  // namespace mesh
