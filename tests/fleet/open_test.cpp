// Open jobs, fed by `mesh add` and by `mesh stream`.
#include <csignal>

#include "shared_host.hpp"
#include "streaming.hpp"

namespace mesh::test::open_test {

struct OpenJobs : Story {
  std::string open_echoer(const Words& options = {}) {
    return submit(Words{"--open", "--program", test_program("echoer")} + options);
  }

  Words values_of(const std::string& id) {
    Words values;
    for (const Json& row : results(id))
      values.push_back(row.has("value") ? row["value"].text() : "?");
    return values;
  }

  void await_done(const std::string& id, std::int64_t count) {
    eventually("the items are done", [&] { return job(id)["done"].number() == count; });
  }

  /// Every byte value, in no short cycle.
  static std::string noise(std::size_t size) {
    std::string bytes(size, '\0');
    for (std::size_t at = 0; at < size; ++at) bytes[at] = static_cast<char>(at + at / 251);
    return bytes;
  }
};

TEST_CASE_FIXTURE(OpenJobs, "added values reach a command as data, until the job is closed") {
  add("a", {"--cpus", "2"});
  const std::string id = submit({"--open", "--shell", R"(printf '%s|' {#} {/.} "$MESH_VALUE")"});
  CHECK(output({"add", id, "in/a b.wav", "$(touch hacked)"}) == "1\n2\n");
  await_done(id, 2);
  CHECK(job(id)["open"].flag());
  CHECK(mentions(output({"explain", id}), "waits for items"));

  write("more", "c\r\n\nd");
  CHECK(output({"add", id, "--json", "--each-line", "more", "--close", "--", "-e"}) ==
        "{\"item\":3,\"value\":\"-e\"}\n{\"item\":4,\"value\":\"c\"}\n{\"item\":5,\"value\":\"d\"}"
        "\n");
  output({"wait", id});
  CHECK(!job(id)["open"].flag());
  CHECK(output({"logs", id}) ==
        "1|a b|in/a b.wav|2|$(touch hacked)|$(touch hacked)|3|-e|-e|4|c|c|5|d|d|");
  CHECK(values_of(id) == Words{"in/a b.wav", "$(touch hacked)", "-e", "c", "d"});
  CHECK(mentions(output({"results", id}), "in/a b.wav"));
  const Ended late = mesh({"add", id, "f"});
  CHECK(late.code == 1);
  CHECK(mentions(late.err, "is closed"));
}

TEST_CASE_FIXTURE(OpenJobs, "lines from a pipe run while it is open, and `run` follows them") {
  add("a", {"--cpus", "1"});
  Process follower(client({"run", "--open", "--tag", "--", "echo", "{#}"}));
  eventually("the job has an id", [&] { return mentions(follower.err(), "mesh close"); });
  const std::string id = newest_job();
  Launch feeding = client({"add", id, "--each-line", "-", "--close"});
  feeding.argv =
      Words{"sh", "-c", "{ printf 'x\\nha'; " + wait_at_gate + "echo lf; } | \"$@\"", "sh"} +
      feeding.argv;
  Process feeder(feeding);
  eventually("the first line has run", [&] { return follower.out() == "x\t1\n"; });
  open_gate();
  CHECK(feeder.wait().out == "1\n2\n");
  const Ended ended = follower.wait();
  CHECK(ended.code == 0);
  CHECK(ended.out == "x\t1\nhalf\t2\n");
}

TEST_CASE_FIXTURE(OpenJobs, "an open job has files, attempts and retries like any other") {
  add("a", {"--cpus", "1"});
  write("tool", "sent ");
  const std::string id =
      submit({"--open", "--send", "tool", "--fetch", "{}.out", "--shell",
              "test -e " + scratch() / "go" + " && echo {} | cat tool - > {}.out"});
  output({"add", id, "x", "y"});
  eventually("both have failed", [&] { return job(id)["failed"].number() == 2; });
  write("go", "");
  output({"retry", id});
  output({"close", id});
  output({"wait", id});
  output({"fetch", id});
  CHECK(read("x.out") + read("y.out") == "sent x\nsent y\n");
}

TEST_CASE_FIXTURE(OpenJobs, "what an open job cannot be or take is refused, and adds nothing") {
  add("a", {"--cpus", "1"});
  write("kernel.cu", "");
  check_refused({"submit", "--open", "-a", "1-3", "true"}, {"--array", "mesh add"});
  check_refused({"submit", "--open", "-n", "2", "true"}, {"--open"});
  check_refused({"run", "--open", "--pty", "true"}, {"--open"});
  check_refused({"run", "--open", "--dry-run", "true"}, {"--dry-run"});
  check_refused({"submit", "--open", "--send", "{}", "true"}, {"placeholder"});
  check_refused({"submit", "--open", "--program", "kernel.cu"}, {"GPU program"});

  const std::string plain = complete({"true"});
  const std::string counting = submit({"--open", "--mode", "count", "true"});
  const std::string id = submit({"--open", "true"});
  write("long", "fine\n" + std::string(70'000, 'x') + "\n");
  check_refused({"add", id}, {"nothing to add"});
  check_refused({"add", id, "fine", "--each-line", "long"}, {"long:2", "64KiB"});
  check_refused({"add", id, "fine", "--each-line", "absent"}, {"absent"});
  check_refused({"add", "99", "x"}, {"no job 99"});
  check_refused({"add", plain, "x"}, {"--open"});
  check_refused({"stream", plain}, {"--open"});
  check_refused({"stream", counting}, {"--mode"});
  CHECK(job(id)["items"].number() == 0);

  const Ended midway = shell("printf 'a\\nb\\0c\\n' | mesh add " + id + " --each-line -");
  CHECK(midway.code == 2);
  CHECK(midway.out == "1\n");
  CHECK(mentions(midway.err, "stdin:2: a NUL byte"));
  const Ended text = shell("echo these are no frames | mesh stream " + id);
  CHECK(text.code == 2);
  CHECK(mentions(text.err, "mesh add"));
  CHECK(job(id)["open"].flag());
}

TEST_CASE_FIXTURE(OpenJobs, "any bytes go through a stream, in small parts and large ones") {
  add("a", {"--cpus", "0"});
  const std::string token = lines_of(output({"invite", "--worker"})).at(0);
  start("w", member_launch("w", {"--cpus", "2", "--join", token}));
  await_member("w", "up");
  const std::string id = open_echoer();
  StreamClient stream(*this, client({"stream", id}));
  const std::string large = noise(5'000'000);
  stream.add({"", noise(256), "fail"});
  stream.add({"text", large, noise(5000)}, std::string{"f\0n", 3});
  stream.send('Z');
  CHECK(mentions(stream.await('z'), "failed\n"));
  CHECK(stream.process().wait().code == 0);

  CHECK(stream.added == std::vector<Numbers>{{1, 3}, {4, 3}});
  REQUIRE(stream.results.size() == 6);
  CHECK(stream.results[1].bytes.empty());
  CHECK(stream.results[2].bytes == noise(256));
  CHECK(stream.results[3].failed);
  CHECK(stream.results[3].bytes == "in brief\nat length");
  CHECK(stream.results[4].bytes == std::string{"f\0ntext", 7});
  CHECK((stream.results[5].bytes == std::string{"f\0n", 3} + large));
  CHECK(stream.results[5].value == 5'000'000);
  CHECK((stream.results[6].bytes == std::string{"f\0n", 3} + noise(5000)));
  CHECK(values_of(id) == Words{"", "?", "fail", "text", "?", "?"});
  CHECK(job(id)["unfetched"].number() == 0);
}

TEST_CASE_FIXTURE(OpenJobs, "a command fails for an input that no argument can hold") {
  add("a", {"--cpus", "1"});
  StreamClient stream(*this,
                      client({"stream", submit({"--open", "--shell", "echo {}; ls {} >&-"})}));
  stream.add({std::string{"a\0b", 3}, std::string(5'000'000, 'x'), "absent"});
  stream.await_results(3);
  CHECK(mentions(stream.results[1].bytes, "NUL byte"));
  CHECK(mentions(stream.results[2].bytes, "128KiB"));
  CHECK(stream.results[3].bytes.starts_with("exit code 2\nls: "));
}

TEST_CASE_FIXTURE(OpenJobs, "a stream says what runs, cancels items, and ends with its client") {
  add("a", {"--cpus", "1"});
  const std::string id = open_echoer();
  StreamClient stream(*this, client({"stream", id}));
  stream.add({"first", "wait", "never", "last"});
  stream.await_results(1);
  stream.await_running({2});
  stream.cancel(1, 3);
  stream.await_results(4);
  CHECK(stream.results[1].bytes == "first");
  CHECK(stream.results[3].failed);
  CHECK(stream.results[3].bytes == "cancelled");
  CHECK(stream.results[4].bytes == "last");

  int code = 1;
  SUBCASE("its stdin ends") {
    stream.hang_up();
  }
  SUBCASE("it is interrupted") {
    stream.process().signal(SIGTERM);
    code = 130;
  }
  CHECK(stream.process().wait().code == code);
  CHECK(job(id)["state"].text() == "cancelled");
}

TEST_CASE_FIXTURE(OpenJobs, "an add to a closed job is refused, and the stream goes on") {
  add("a", {"--cpus", "1"});
  StreamClient stream(*this, client({"stream", open_echoer()}));
  stream.add({"wait"});
  stream.send('Z');
  stream.add({"late"});
  CHECK(mentions(stream.await('e'), "is closed"));
  stream.hang_up();
  open_gate();
  CHECK(stream.await('z') == "done\n");
  CHECK(stream.results.at(1).bytes == "wait");
  CHECK(stream.process().wait().code == 0);
}

TEST_CASE_FIXTURE(OpenJobs,
                  "a program that declines a member runs on the others, or says why not") {
  add("a", {"--cpus", "1"});
  const std::string picky = open_echoer({"--setup", "a"});
  output({"add", picky, "x", "y", "--close"});
  await_explanation(picky, "no echo in a");
  add("b", {"--cpus", "1"});
  output({"wait", picky});
  CHECK(share(picky, "b") == 2);

  StreamClient stream(*this, client({"stream", open_echoer({"--setup", "all"})}));
  stream.add({"x"});
  const std::string why = stream.await('n');
  CHECK(mentions(why, "no echo in a"));
  CHECK(mentions(why, "no echo in b"));
  CHECK(!stream.await('w').empty());
}

TEST_CASE_FIXTURE(OpenJobs,
                  "a stream loses and repeats nothing when its member, the leader, dies") {
  add_three();
  const std::string leader = await_leader();
  const std::string id = open_echoer();
  StreamClient stream(*this, client({"stream", id}, leader));
  constexpr std::uint64_t parts = 60;
  constexpr std::uint64_t each = 500;
  std::uint64_t given = 0;
  // Parts with different shared bytes are committed one by one.
  const auto add_parts = [&](std::uint64_t until) {
    for (; given < until; ++given) {
      Words items;
      for (std::uint64_t at = 1; at <= each; ++at)
        items.push_back(std::to_string(given * each + at));
      stream.add(items, std::to_string(given) + ":");
    }
  };
  add_parts(1);
  stream.await_results(each);
  add_parts(parts / 2);
  kill(leader);
  await_leader();
  resume(leader);
  add_parts(parts);
  stream.send('Z');
  CHECK(stream.await('z') == "done\n");
  REQUIRE(stream.results.size() == parts * each);
  CHECK(std::ranges::count_if(stream.results, [&](const auto& one) {
          const auto& [item, result] = one;
          return result.bytes != std::to_string((item - 1) / each) + ":" + std::to_string(item);
        }) == 0);
  CHECK(job(id)["items"].number() == parts * each);
}

TEST_CASE("another user's worker gets large inputs, where the state folder is out of reach" *
          doctest::test_suite("needs-root")) {
  if (!can_act_as_users()) return;
  SharedHost host;
  host.add("a", {"--cpus", "0"});
  host.add_closed("b", {"--cpus", "1"});
  const std::string id =
      host.submit_as("bin", {"--open", "--program", host.published(test_program("echoer"))});
  StreamClient stream(host, host.launch_as("bin", {host.scratch() / "mesh", "stream", id}));
  const Words inputs{OpenJobs::noise(300'000), "small", OpenJobs::noise(400'000)};
  for (const std::string& input : inputs) stream.add({input});
  stream.await_results(3);
  for (std::size_t at = 0; at < 3; ++at) CHECK((stream.results[at + 1].bytes == inputs[at]));
  CHECK(mentions(host.mesh_as("daemon", {"add", id, "x"}).err, "belongs to bin"));
}

}  // namespace mesh::test::open_test
