// Placeholders in a script, as the real shell sees them.
#include "bench.hpp"

namespace mesh::test {
namespace {

TEST_CASE_FIXTURE(WorkerBench, "a value reaches a script as one word, however it is quoted") {
  const std::vector<Cells> items{{"a  b"}, {"$(echo x)"}, {"{#}"},      {"it's"},  {"-n"},
                                 {"*"},    {"\xff\xc0"},  {"\"`id`\\"}, {"a\nEND"}};
  start.item_list = write_list(folder, items);
  for (const char* script : {
           R"sh(printf '<%s>' {})sh",
           R"sh(printf '<%s>' "{}")sh",
           R"sh(printf '<%s>' '{}')sh",
           R"sh(printf %s '<{}>')sh",
           R"sh(printf %s "$(printf '<%s>' {})")sh",
           R"sh(printf %s "$( (printf '<%s>' '{}') )")sh",
           R"sh(printf %s "<$(printf %s "$(printf %s "{}")")>")sh",
           R"sh(printf %s "`printf '<%s>' {}`")sh",
           R"sh(printf %s "$(case x in x) printf '<%s>' {};; esac)")sh",
           R"sh(printf '<%s>' ${unset:-{}})sh",
           R"sh(show() { printf '<%s>' {}; }; set -- other; show word)sh",
           "# it's a comment\nprintf '<%s>' {}",
           "printf %s \"$(cat <<END\n<{}>\nEND\n)\"",
           "cat >/dev/null <<END\nit's\nEND\nprintf '<%s>' {}",
           "printf %s \"$(cat <<-'END'\n\t<{}>\n\tEND\n)\"",
       }) {
    INFO(std::string{script});
    spec.shell = script;
    const Heard& heard = run(items.size());
    for (std::size_t at = 0; at < items.size(); ++at) {
      CHECK(heard.output(at) == "<" + items[at][0] + ">");
    }
    retire();
  }
}

TEST_CASE_FIXTURE(WorkerBench, "the shell keeps its own braces, escapes and arguments") {
  spec.columns = {"name", "size"};
  start.item_list = write_list(folder, {{"cell", "41"}});
  spec.shell =
      "name=mine; printf '%s ' ${name} {name} $# \\{} \"\\{#}\" $(({size} + 1))\n"
      "cat <<'END'\n$name `x` \\ {name}\nEND";
  CHECK(run(1).output(0) == "mine cell 0 {} \\1 42 $name `x` \\ cell\n");
}

TEST_CASE_FIXTURE(WorkerBench, "arithmetic takes a value only if it is a number") {
  start.item_list = write_list(folder, {{"x=5"}});
  spec.shell = "echo $(({} + 1))";
  const Heard& heard = run(1);
  CHECK(heard.notes.at(0).failed);
  CHECK(mentions(heard.output(0, msg::Stream::err), "not a whole number"));
}

}  // namespace
}  // namespace mesh::test
