// Whose work a member that joined as a worker may run.
#include "policy/rules.hpp"

#include <doctest/doctest.h>

namespace mesh {
namespace {

struct AnnsWorker {
  std::string why(const std::string& user) const {
    return why_forbidden(policy, {.user = user}, record);
  }

  msg::Policy policy;
  msg::MemberRecord record{.name = "pi", .worker = true, .invited_by = "ann"};
};

TEST_CASE_FIXTURE(AnnsWorker, "a worker takes its inviter's work alone, whatever host it claims") {
  using Hosts = std::vector<msg::Host>;
  for (const Hosts& host :
       {Hosts{}, Hosts{{.user = "bob"}}, Hosts{{.user = "root", .as_root = true}}}) {
    record.host = host;
    CHECK(why("ann").empty());
    CHECK(why("bob") ==
          "is a worker for ann, and no guests entry for bob has its exact name among its hosts");
  }
}

TEST_CASE_FIXTURE(AnnsWorker, "only a guests entry with its exact name gives a worker more") {
  record.host = {{.user = "pi"}};
  policy.guests = {{.users = {"bob"}},
                   {.hosts = {"p?", "*"}, .users = {"bob"}},
                   {.hosts = {"other", "pi"}, .users = {"c*"}}};
  CHECK(!why("bob").empty());
  CHECK(why("cy").empty());
}

TEST_CASE_FIXTURE(AnnsWorker, "a worker may still refuse root's work") {
  record.invited_by = "root";
  record.host = {{.user = "root", .as_root = true, .no_root_work = true}};
  CHECK(why("root") == "refuses root's work");
}

TEST_CASE_FIXTURE(AnnsWorker, "a worker that speaks for no user takes the work that names none") {
  record.invited_by.clear();
  record.host = {{}};
  CHECK(why("").empty());
  CHECK(!why("ann").empty());
}

}  // namespace
}  // namespace mesh
