// --script: the copy, #MESH lines, and the meaning of #SBATCH lines.
#include "exec/script_copy.hpp"
#include "fake_member.hpp"
#include "input/script_file.hpp"
#include "input/slurm_values.hpp"
#include "schema/policy_book.hpp"

namespace mesh::test::script_test {

struct Scripting : CommandLine {
  Scripting() {
    member.answer<msg::PolicyQuery>(
        msg::PolicyNews{.policy = {msg::Policy{.queues = {{.name = "short"}, {.name = "long"}}}}});
    member.listen(folder);
  }

  Ended submit(const std::string& text, Words words = {}) {
    words.insert(words.begin(), {"submit", "--script", scratch.write("job.sh", text)});
    return last = mesh(words);
  }

  /// Of a script whose line 2 is the first of `lines`.
  msg::JobSpec spec_of(const std::string& lines, const Words& words = {}) {
    submit("#!/bin/sh\n" + lines + "\ntrue\n", words);
    REQUIRE_MESSAGE(last.code == 0, last.err);
    return sent();
  }

  msg::JobSpec sent() const {
    return decode<msg::JobSpec>(member.heard<msg::SubmitJob>().back().spec).value();
  }

  void check_refused(const std::string& line, std::string_view cause) {
    const std::size_t before = member.heard<msg::SubmitJob>().size();
    submit("#!/bin/sh\n" + line + "\ntrue\n");
    INFO(line, ": ", last.err);
    CHECK(last.code == 2);
    CHECK(has(last.err, "job.sh:2: "));
    CHECK(has(last.err, cause));
    CHECK(member.heard<msg::SubmitJob>().size() == before);
  }

  static bool sets(const msg::JobSpec& job, const std::string& variable) {
    return std::ranges::find(job.env, variable) != job.env.end();
  }

  Ended last;
};

TEST_CASE_FIXTURE(Scripting, "a script's job carries its text, its name and its arguments") {
  const std::string text = "#!/bin/sh\n#MESH -a 1-3 --name 'a b' # why\nfind . -exec ls {} +\n";
  REQUIRE(submit(text, {"--", "-x", "{}"}).code == 0);
  CHECK(sent().command == Words{"job.sh", "-x", "{}"});
  CHECK(unpack_script(sent().setup) == ScriptCopy{.text = text});
  CHECK(sent().name == "a b");
  CHECK(sent().segments == std::vector<msg::Segment>{{1, 1, 3}});
  CHECK(last.err.empty());
  CHECK(submit(text, {"--dry-run", "{}"}).out == "job.sh 1\njob.sh 2\njob.sh 3\n");
}

TEST_CASE_FIXTURE(Scripting, "the command line wins over #MESH, and #MESH over #SBATCH") {
  const std::string lines =
      "#MESH --name mesh --env A=1 --env B=1 --attempts 2\n#MESH --attempts 3 --require /\n"
      "#SBATCH -J slurm -A lab --array=1-9%3 -c 1 -w m1 -d singleton";
  msg::JobSpec job = spec_of(lines, {"--env", "A=2", "-j", "2", "--after-any", "5", "--cores", "1",
                                     "--on", "m2", "--require", "/tmp"});
  CHECK(job.name == "mesh");
  CHECK(job.project == "lab");
  CHECK(job.attempts == 3);
  CHECK((sets(job, "A=2") && sets(job, "B=1") && !sets(job, "A=1")));
  CHECK(job.max_running == 2);
  CHECK(job.pin_cores);
  CHECK(job.on == Words{"m2"});
  CHECK(job.require == Words{"/tmp", "/"});
  job = spec_of(lines, {"--name", "typed", "--endless", "--after", "5"});
  CHECK(job.name == "typed");
  CHECK((job.endless && job.max_running == 0));
}

TEST_CASE_FIXTURE(Scripting, "#SBATCH lines have Slurm's units and spellings") {
  const msg::JobSpec job = spec_of(
      "#SBATCH --job=\"my run\" -t 1-2:03  # a day\n\n# text\n#SBATCH --mem 4000 -c2 -H\n"
      "#SBATCH --gres=gpu:2 -p gone,long -D /tmp --no-requeue -x n[08-09]\n"
      "#SBATCH --dependency=afterok:3:4,afternotok:5,6 -a 0-8:4%2\n##SBATCH --mem=1");
  CHECK(job.name == "my run");
  CHECK(job.item_timeout_ms == (26 * 60 + 3) * 60'000);
  CHECK(job.mem_bytes == std::uint64_t{4000} << 20U);
  CHECK(job.cpus == 2);
  CHECK(job.hold);
  CHECK(job.gpu_millis == 2000);
  CHECK(job.queue == "long");
  CHECK(job.cwd == "/tmp");
  CHECK(job.crash_limit == 1);
  CHECK(job.select == R"(name != "n08" && name != "n09")");
  CHECK(job.after == std::vector<msg::After>{{JobId{3}, msg::AfterWhen::success},
                                             {JobId{4}, msg::AfterWhen::success},
                                             {JobId{5}, msg::AfterWhen::failure},
                                             {JobId{6}, msg::AfterWhen::either}});
  CHECK(job.segments == std::vector<msg::Segment>{{0, 4, 3}});
  CHECK(job.max_running == 2);
  CHECK_FALSE(has(last.err, "ignored"));
}

TEST_CASE_FIXTURE(Scripting, "a script with several tasks runs once, with room for all of them") {
  const std::string lines = "#SBATCH -N 1 -n 4 -c 2 --mem-per-cpu=1GB --gpus-per-task=1";
  const msg::JobSpec job = spec_of(lines);
  CHECK(job.ranks == 0);
  CHECK(job.segments == std::vector<msg::Segment>{{1, 1, 1}});
  CHECK(job.cpus == 8);
  CHECK(job.mem_bytes == std::uint64_t{8} << 30U);
  CHECK(job.gpu_millis == 4000);
  CHECK(unpack_script(job.setup).tasks == 4);
  CHECK(spec_of(lines, {"-c", "3"}).mem_bytes == std::uint64_t{3} << 30U);
  CHECK(spec_of(lines, {"-n", "4"}).cpus == 2);
  CHECK(spec_of("#SBATCH -G 2 --cpus-per-gpu=3").cpus == 6);
}

TEST_CASE_FIXTURE(Scripting, "--export chooses the environment as sbatch does") {
  const std::string path = std::string{"PATH="} + std::getenv("PATH");
  msg::JobSpec job = spec_of("#SBATCH --export=NIL");
  CHECK(job.env == Words{"PATH=/usr/local/bin:/usr/bin:/bin"});
  job = spec_of("#SBATCH --export=PATH,SAMPLE=7");
  CHECK((sets(job, path) && sets(job, "SAMPLE=7") && job.env.size() <= 5));
  job = spec_of("#SBATCH --export=ALL,PATH=/nowhere,SAMPLE=7");
  CHECK((sets(job, path) && sets(job, "SAMPLE=7")));
}

TEST_CASE_FIXTURE(Scripting, "each thing that is ignored draws a warning with its line") {
  spec_of(
      "#SBATCH --mail-type END --tmp 10G\n#SBATCH -N 2\n#SBATCH --mem=0\n#SBATCH -p debug\n"
      "#SBATCH --gres=gpu:a100,lscratch:5\n#SBATCH --tme=5\n  #SBATCH -c 2\n#SBATCH -o out\n"
      "srun ./a.out\n#MESH -c 2",
      {"--fetch", "x"});
  for (const char* warning :
       {":2: #SBATCH --mail-type is ignored", ":2: #SBATCH --tmp is ignored",
        ":3: #SBATCH --nodes=2 is ignored", ":4: #SBATCH --mem=0 is ignored",
        ":5: #SBATCH --partition=debug is ignored", ":6: #SBATCH --gres: the GPU type 'a100'",
        ":6: #SBATCH --gres=lscratch:5 is ignored",
        ":7: #SBATCH --tme is ignored; did you mean --time?", ":8: this #SBATCH line is ignored",
        ":9: #SBATCH --output=out is ignored", ":10: mesh has no srun",
        ":11: this #MESH line is ignored"}) {
    CHECK_MESSAGE(has(last.err, std::string{"job.sh"} + warning), warning, " in ", last.err);
  }
  CHECK(sent().cpus == 1);
  CHECK(sent().queue.empty());
  CHECK(sent().gpu_millis == 1000);
  CHECK(unpack_script(sent().setup).output.empty());
}

TEST_CASE_FIXTURE(Scripting, "a line that is wrong is refused with its place") {
  check_refused("#MESH --mem 4", "--mem");
  check_refused("#MESH --memory 4G", "no option --memory");
  check_refused("#MESH --name a b", "'b' is not an option");
  check_refused("#MESH --shell ls", "no place in a script");
  check_refused("#MESH --on nobody", "nobody");
  check_refused("#MESH --cpus 1 --cores 1", "exclude each other");
  check_refused("#MESH --name 'a", "not closed");
  check_refused("#SBATCH -c 2 \\", "does not join lines");
  check_refused("#SBATCH --time=2h", "Slurm's times");
  check_refused("#SBATCH --time", "has no value");
  check_refused("#SBATCH --mem = 4G", "'4G' is not an option");
  check_refused("#SBATCH --mem=1G --mem-per-cpu=1G", "keep one");
  check_refused("#SBATCH -c 1000000 --mem-per-cpu=1000T", "more memory");
  check_refused("#SBATCH --array=1-$N", "--array");
  check_refused("#SBATCH -c $N", "whole number");
  check_refused("#SBATCH --gres=gpu:99", "GPUs");
  check_refused("#SBATCH -d afterok:1?afterok:2", "cannot wait");
  check_refused("#SBATCH -d aftercorr:1", "cannot wait");
  check_refused("#SBATCH hetjob", "heterogeneous");
  check_refused("#SBATCH \u2013mem=4G", "plain dashes");
  check_refused("#SBATCH\u00a0--mem=4G", "no-break space");
  check_refused("#SBATCH -J \u201ca\u201d", "curly quote");
  check_refused(std::string{"a\0b", 3}, "NUL");
}

TEST_CASE_FIXTURE(Scripting, "a file that is no script is refused") {
  CHECK(has(submit(" \n").err, "job.sh is empty"));
  CHECK(has(submit("\n#!/bin/sh\n").err, "job.sh:2: #! counts only at the very start"));
  CHECK(has(submit(std::string(cli::max_script_bytes + 1, '#')).err, "limit of 2MiB"));
  CHECK(has(submit("true", {"--shell", "true"}).err, "exclude each other"));
  CHECK(has(mesh({"submit", "--script", scratch / "absent"}).err, "No such file"));
  CHECK(member.heard<msg::SubmitJob>().empty());
}

TEST_CASE_FIXTURE(Scripting, "a script from Windows is the same script") {
  const std::string plain = "#!/bin/sh\n#MESH --name x\ntrue\n";
  std::string wide = "\xff\xfe";
  for (const char letter : plain) wide += {letter, '\0'};
  for (const std::string& text : Words{"\xef\xbb\xbf#!/bin/sh\r\n#MESH --name x\r\ntrue\r\n",
                                       "#!/bin/sh\r#MESH --name x\rtrue\r", wide}) {
    REQUIRE(submit(text).code == 0);
    CHECK(sent().name == "x");
    CHECK(unpack_script(sent().setup).text == plain);
  }
}

TEST_CASE("Slurm's times") {
  for (const auto& [text, seconds] : std::map<std::string, std::uint64_t>{{"90", 5400},
                                                                          {"2:05", 125},
                                                                          {"1:02:03", 3723},
                                                                          {"2-3", 183600},
                                                                          {"1-0:30", 88200},
                                                                          {"1-00:00:01", 86401},
                                                                          {"UNLIMITED", 0}}) {
    CHECK_MESSAGE(*cli::parse_slurm_seconds(text) == seconds, text);
  }
  for (const char* text : {"", "1:", "1-", "-5", "1:2:3:4", "1-2-3", "1.5", "99999999999"}) {
    CHECK_FALSE_MESSAGE(cli::parse_slurm_seconds(text), text);
  }
}

TEST_CASE("Slurm's lists of nodes") {
  CHECK(*cli::parse_slurm_nodes("a,n[09-10,7]x") == Words{"a", "n09x", "n10x", "n7x"});
  CHECK(cli::parse_slurm_nodes("r[1-2]n[1-3]")->size() == 6);
  for (const char* text : {"a,", "n[1", "n[]", "n[3-1]", "./hosts", "a\"", "n[0-4000000000]"}) {
    CHECK_FALSE_MESSAGE(cli::parse_slurm_nodes(text), text);
  }
}

TEST_CASE("a #! line names an interpreter and at most one argument") {
  CHECK(interpreter_of("#! /usr/bin/env -S awk -f \nx") == Words{"/usr/bin/env", "-S awk -f"});
  CHECK(interpreter_of("#!/bin/bash") == Words{"/bin/bash"});
  CHECK(interpreter_of("#!\nls") == Words{"/bin/sh"});
  CHECK(interpreter_of("ls") == Words{"/bin/sh"});
}

}  // namespace mesh::test::script_test
