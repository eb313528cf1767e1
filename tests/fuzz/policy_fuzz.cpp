// Any text as a policy file: each mistake has its line, or the policy is sound and prints as a file
// that means the same.
#include "input/policy_file.hpp"
#include "policy/flaws.hpp"
#include "show/policy_text.hpp"
#include "target.hpp"

namespace mesh::fuzz {
namespace {

cli::PolicyFile read(const std::string& text) {
  return cli::read_policy({.name = "f", .content = text}, [](const std::string& /*path*/) {
    return Result<std::string>{std::string(64, 'a')};
  });
}

void check(const std::string& text) {
  const cli::PolicyFile file = read(text);
  for (const cli::AtLine& mistake : file.mistakes) {
    invariant(mistake.text.starts_with("f:") && !mistake.text.starts_with("f:0"),
              "a mistake names the file and a line");
  }
  if (!file.mistakes.empty()) return;
  invariant(flaws_of(file.policy).empty(), "the book takes what the reader takes");
  const cli::PolicyFile again = read(cli::policy_toml(file.policy));
  invariant(again.mistakes.empty(), "what is printed is read");
  invariant(same_rules(file.policy, again.policy), "what is printed means the same");
  invariant(cli::policy_changes({}, file.policy).empty() == same_rules({}, file.policy),
            "exactly what differs is shown");
}

}  // namespace

std::vector<std::string> seeds() {
  return {("administrators = ['@a']\n[groups.users]\na = ['x', '@b']\nb = 'y*'\n"
           "[[guests]]\nusers = '@b'\nhosts = ['h?']\n"),
          ("default_queue = 'a'\n[queues.a]\npriority = 3\npreempts = ['*']\nclosed = true\n"
           "[queues.b]\nwarning_signal = 'USR1'\nwarning_grace = '1m'\nmax_run_time = '1.5d'\n"),
          ("[queues.q]\ndescription = \"\\t\\\"\\u0085\"\nshare_by = 'project'\n"
           "weights = { 'p*' = 2, p = 0.5 }\n[projects.p]\n[fair_share]\ngpu_cost = 1e1\n"),
          "[queues.q.defaults]\ncpus = 2\nmem = '1.1G'\nplacement = 'pack'\nresources.r = 1\n",
          "[resources]\nr = 2.125\ns = { 'n*' = 1, n1 = 3, 'n.2' = 3 }\n",
          ("[limits.l]\neach = ['user', 'host']\nhosts = 'n*'\ngpus = 0.5\nmem = '3T'\n"
           "resources = { r = 1 }\n[plugins.p]\nfile = 'p.so'\ndeadline = '2s'\n")};
}

}  // namespace mesh::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  mesh::fuzz::check(std::string{mesh::as_text({data, size})});
  return 0;
}
