// Joins a rank's folder, pipes and socket to the wait for its command.
#include "command_rank.hpp"

#include <csignal>

#include "rank_start.hpp"
#include "user.hpp"

namespace mesh::worker {

CommandRank::CommandRank(Assignment& job, const Batches& batches, const std::string& home)
    : job_(job),
      batches_(batches),
      begin_(await_rank_begin(job)),
      folder_(job, batches, home, begin_.rank),
      output_(job.channel),
      stdin_(job.channel),
      pmi_(job.channel) {}

bool CommandRank::restore() {
  if (begin_.checkpoint.empty()) return !batches_.aborted();
  const Result<> restored = folder_.restore(begin_.checkpoint);
  give_back(begin_.checkpoint);
  if (restored) return !batches_.aborted();
  job_.channel.send(msg::RankUnrestorable{.why = restored.error().message});
  while (!batches_.aborted()) {
    const Envelope frame = job_.channel.await();
    if (frame.payload.is<msg::Peek>()) job_.channel.send(msg::Peeked{}, frame.tag);
  }
  return false;
}

void CommandRank::add_variables(std::vector<std::string>& environment) const {
  add_rank_variables(environment, begin_);
  environment.insert(environment.end(), {"MESH_CHECKPOINT_DIR=" + folder_.path(),
                                         fmt::format("PMI_FD={}", SpawnRequest::extra_number),
                                         fmt::format("PMI_RANK={}", begin_.rank),
                                         fmt::format("PMI_SIZE={}", begin_.ranks),
                                         fmt::format("MPI_LOCALRANKID={}", begin_.local_rank),
                                         fmt::format("MPI_LOCALNRANKS={}", begin_.local_ranks)});
  if (!begin_.checkpoint.empty())
    environment.push_back("MESH_CHECKPOINT=" + begin_.checkpoint_name);
}

bool CommandRank::equip(SpawnRequest& request) {
  const bool has_input = begin_.rank == 0 && job_.spec.follower != 0;
  if (!output_.open()) return false;
  its_pmi_ = pmi_.open();
  if (its_pmi_ && has_input) its_stdin_ = stdin_.open();
  request.in = its_stdin_.get();
  request.out = output_.write_end(msg::Stream::out);
  request.err = output_.write_end(msg::Stream::err);
  request.extra = its_pmi_.get();
  return its_pmi_ && (its_stdin_ || !has_input);
}

void CommandRank::started(pid_t id) {
  group_ = id;
  its_stdin_.reset();
  its_pmi_.reset();
}

void CommandRank::await(std::span<pollfd, sources> awaited) const {
  awaited[0] = output_.awaited(msg::Stream::out);
  awaited[1] = output_.awaited(msg::Stream::err);
  awaited[2] = stdin_.awaited();
  awaited[3] = pmi_.awaited();
  awaited[4] = folder_.awaited();
}

void CommandRank::advance(std::span<const pollfd, sources> polled) {
  if (polled[0].revents != 0) output_.pump(msg::Stream::out);
  if (polled[1].revents != 0) output_.pump(msg::Stream::err);
  if (polled[2].revents != 0) stdin_.advance();
  if (polled[3].revents != 0) pmi_.advance();
  if (polled[4].revents != 0) folder_.advance();
}

void CommandRank::hear(const Payload& payload) {
  output_.hear(payload);
  if (const auto input = payload.as<msg::RankInput>()) stdin_.add(*input);
  if (const auto answer = payload.as<msg::RankPmi>()) pmi_.add(*answer);
  if (const auto marked = payload.as<msg::RankMarked>()) folder_.hear(*marked);
  if (const auto signal = payload.as<msg::RankSignal>(); signal && group_ != 0) {
    ::kill(-group_, signal->signal);
  }
}

void CommandRank::finish() {
  output_.drain();
  pmi_.drain();
}

}  // namespace mesh::worker
