// The clients' steps, and the checks at the end.
#include "clients.hpp"

#include <fmt/core.h>

#include <set>

namespace mesh::test {
namespace {

constexpr std::int64_t client_items = 8;
constexpr int unavailable_code = 3;

/// An item lasts long enough for a fault to find it running. Its process id tells its runs apart,
/// so a result that is replaced by another run's shows.
Words submit_arguments(const std::string& name) {
  return {"submit",
          "--name",
          name,
          "--array",
          fmt::format("1-{}", client_items),
          "--crash-limit",
          "100",
          "--shell",
          fmt::format("sleep 0.02; echo {} $MESH_ITEM $$", name)};
}

}  // namespace

Clients::Clients(Story& story, const Words& members) : story_(story) {
  for (const std::string& member : members) clients_.push_back({.member = member});
}

void Clients::finish_jobs(std::size_t count) {
  const std::size_t wanted = outputs_.size() + count;
  eventually("the clients have finished more jobs", [&] {
    advance();
    return outputs_.size() >= wanted;
  });
}

void Clients::work_for(Duration time) {
  const Instant end = std::chrono::steady_clock::now() + time;
  eventually("the time is up", [&] {
    advance();
    return std::chrono::steady_clock::now() >= end;
  });
}

void Clients::advance() {
  for (Client& client : clients_) {
    if (client.process && !client.process->running()) end_step(client);
    if (!client.process) begin_step(client);
  }
}

void Clients::begin_step(Client& client) {
  Words arguments{client.step == Step::wait ? "wait" : "logs", client.id};
  if (client.step == Step::submit) {
    client.name = fmt::format("job{}", ++submits_);
    arguments = submit_arguments(client.name);
  }
  client.process = std::make_unique<Process>(story_.client(arguments, client.member));
}

void Clients::end_step(Client& client) {
  const Ended ended = std::exchange(client.process, nullptr)->wait();
  // With no leader a member refuses, or marks its answer as stale. Either promises nothing.
  if (ended.code == unavailable_code || mentions(ended.err, "stale")) return;
  REQUIRE_MESSAGE(ended.code == 0, client.name, " through ", client.member, ": ", ended.err);
  if (client.step == Step::submit) {
    client.id = lines_of(ended.out).at(0);
    CHECK_MESSAGE(acknowledged_.emplace(client.id, client.name).second, "two jobs are ", client.id);
    client.step = Step::wait;
  } else if (client.step == Step::wait) {
    client.step = Step::logs;
  } else {
    outputs_[client.id] = ended.out;
    client.step = Step::submit;
  }
}

void Clients::check() {
  for (Client& client : clients_) {
    if (client.process) end_step(client);
  }
  // A submit that got no answer may have made a job too, but only one.
  std::map<std::string, std::string> jobs;
  std::set<std::string> names;
  for (const Json& row : story_.json({"jobs"}).elements()) {
    const std::string name = row["name"].text();
    jobs[std::to_string(row["id"].number())] = name;
    CHECK_MESSAGE(names.insert(name).second, "one submit made two jobs: ", name);
  }
  for (const auto& entry : acknowledged_) {
    CHECK_MESSAGE(jobs[entry.first] == entry.second, "job ", entry.first, " was acknowledged");
  }
  for (const auto& [id, name] : jobs) check_job(id, name);
}

void Clients::check_job(const std::string& id, const std::string& name) {
  INFO("job ", id);
  story_.output({"wait", id});
  const std::vector<Json> rows = story_.results(id);
  CHECK(numbers_of(rows, "item") == from_to(1, client_items));
  CHECK(numbers_of(rows, "attempts") == Numbers(client_items, 1));

  for (const Client& client : clients_) {
    const std::string output = story_.output({"logs", id}, client.member);
    CHECK(output == outputs_.emplace(id, output).first->second);
  }
  const Words lines = lines_of(outputs_.at(id));
  CHECK(std::ssize(lines) == client_items);
  for (std::size_t at = 0; at < lines.size(); ++at) {
    CHECK_MESSAGE(lines[at].starts_with(fmt::format("{} {} ", name, at + 1)), lines[at]);
  }
}

}  // namespace mesh::test
