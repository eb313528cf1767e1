// Jobs of --script on real members: the copy, Slurm's variables, and its output files.
#include <filesystem>

#include "story.hpp"

namespace mesh::test::scripts_test {

struct Scripted : Story {
  Scripted() { add("a", {"--cpus", "4", "--mem", "4G"}); }

  Ended run_script(const std::string& text, const Words& words = {}) {
    write("job.sh", text);
    return mesh(Words{"run", "-k", "--script", "job.sh"} + words);
  }
};

TEST_CASE_FIXTURE(Scripted, "a script runs as it was at the submit, with its braces left alone") {
  write("job.sh", "#!/bin/sh\n#MESH -a 1-2 --hold\necho \"${0##*/}\" '{} {#}' \"$@\"\n");
  const std::string id = submit({"--script", "job.sh", "a b", "{}"});
  write("job.sh", "echo changed\n");
  output({"release", id});
  output({"wait", id});
  CHECK(output({"logs", id}) == "job.sh {} {#} a b 1\njob.sh {} {#} a b 2\n");
  CHECK(job(id)["command"].text() == "job.sh a b {}");
}

TEST_CASE_FIXTURE(Scripted, "a script has any interpreter, or sh, and may come from stdin") {
  CHECK(run_script("#!/usr/bin/awk -f\nBEGIN { print ARGV[1] * 2 }\n", {"21"}).out == "42\n");
  CHECK(shell("echo 'echo ${SLURM_JOB_ID-none}' | mesh run --script -").out == "none\n");
  CHECK(run_script("exit 7\n").code == 1);
  CHECK(results(newest_job()).at(0)["result"].number() == 7);
  write("job.sh", "#!/usr/bin/env no-such-language\n");
  check_refused({"submit", "--script", "job.sh"},
                {"job.sh needs the interpreter no-such-language"});
}

TEST_CASE_FIXTURE(Scripted, "a script survives an item that deletes it, and goes with its job") {
  const Ended ended = run_script("#MESH -a 1-3 -j 1\nrm -f \"$0\"; echo \"$0\"\n");
  const Words paths = lines_of(ended.out);
  REQUIRE(paths.size() == 3);
  CHECK(ended.code == 0);
  eventually("its folder has gone", [&] {
    return !std::filesystem::exists(std::filesystem::path{paths.back()}.parent_path());
  });
}

TEST_CASE_FIXTURE(Scripted, "a script runs in a scratch folder, and as the ranks of a gang") {
  write("in.txt", "text\n");
  CHECK(run_script("#MESH --send in.txt --fetch out.txt\nls; cp in.txt out.txt\n").out ==
        "in.txt\n");
  CHECK(read("out.txt") == "text\n");
  CHECK(run_script("#MESH -n 2\necho $MESH_RANK of $MESH_RANKS\n").out == "0 of 2\n1 of 2\n");
}

TEST_CASE_FIXTURE(Scripted, "a Slurm script gets Slurm's variables, and none of another job's") {
  write("job.sh",
        "#!/bin/sh\n#SBATCH -a 3-7:4 -n 2 -c 2 --mem=300 -J fit -D /\n"
        "[ $SLURM_ARRAY_TASK_ID = 3 ] || env | grep ^SLURM_ | LC_ALL=C sort\n");
  const Ended ended =
      shell("SLURM_JOBID=5 SLURM_NODELIST=x SLURM_JOB_ID=5 mesh run --script job.sh");
  CHECK(lines_of(ended.out) ==
        Words{"SLURM_ARRAY_JOB_ID=1", "SLURM_ARRAY_TASK_COUNT=2", "SLURM_ARRAY_TASK_ID=7",
              "SLURM_ARRAY_TASK_MAX=7", "SLURM_ARRAY_TASK_MIN=3", "SLURM_ARRAY_TASK_STEP=4",
              "SLURM_CPUS_ON_NODE=4", "SLURM_CPUS_PER_TASK=2", "SLURM_JOB_ID=1_7",
              "SLURM_JOB_NAME=fit", "SLURM_LOCALID=0", "SLURM_MEM_PER_NODE=300", "SLURM_NODEID=0",
              "SLURM_NTASKS=2", "SLURM_PROCID=0", "SLURM_SUBMIT_DIR=" + scratch().path()});
  const std::string ids = "echo $SLURM_JOB_ID ${SLURM_ARRAY_TASK_ID-none}\n";
  CHECK(run_script(ids).out == "2 none\n");
  CHECK(run_script(ids, {"-a", "4-5"}).out == "3_4 4\n3_5 5\n");
}

TEST_CASE_FIXTURE(Scripted, "mpiexec in a Slurm script starts its tasks without srun") {
  const Ended ended = run_script("#SBATCH -n 2\nmpiexec.mpich -n $SLURM_NTASKS echo task\n");
  CHECK(ended.out == "task\ntask\n");
}

TEST_CASE_FIXTURE(Scripted, "#SBATCH --output and --error name files as in Slurm") {
  const std::string body = "echo out $MESH_ITEM; echo err >&2; echo end\n";
  const Ended ended = run_script("#SBATCH -J fit -a 1-2 -o logs/%x-%A_%3a.%N.%%%z\n" + body);
  CHECK(ended.out.empty());
  CHECK(ended.err.starts_with("job 1\n"));
  CHECK(mentions(ended.err, "job.sh:1: the output goes to the file"));
  CHECK(read("logs/fit-1_002.a.%%z") == "out 2\nerr\nend\n");

  write("o", "earlier\n");
  run_script("#SBATCH -o o -e %j.err\n" + body);
  CHECK(read("o") == "out 1\nend\n");
  CHECK(read("2.err") == "err\n");
  CHECK(run_script("#SBATCH -e o --open-mode=append\n" + body).out == "out 1\nend\n");
  CHECK(read("o") == "out 1\nend\nerr\n");

  CHECK(run_script("#SBATCH -o logs\n" + body).code == 1);
  CHECK(mentions(results(newest_job()).at(0)["why"].text(), "#SBATCH --output"));
}

}  // namespace mesh::test::scripts_test
