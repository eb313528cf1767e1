// Asks about services as a user would.
#include "serving.hpp"

#include <stdexcept>

namespace mesh::test {

void ServiceStory::add_member(const std::string& name, const std::string& cpus) {
  add(name, {"--cpus", cpus});
}

void ServiceStory::deploy_counter(const Words& options, const std::string& name) {
  output(Words{"deploy", name, "--program", example("counter")} + options);
}

std::string ServiceStory::call(const std::string& name, const std::string& text,
                               const std::string& via) {
  return lines_of(output({"call", name, text}, via)).at(0);
}

Json ServiceStory::service(const std::string& name) {
  for (const Json& row : json({"services", "--all"}).elements()) {
    if (row["name"].text() == name) return row;
  }
  throw std::runtime_error("mesh services does not list " + name);
}

std::string ServiceStory::home_of(const std::string& name) {
  const Json row = service(name);
  return row["state"].text() == "running" ? row["member"].text() : "";
}

void ServiceStory::await_home(const std::string& name, const std::string& home) {
  eventually(name + " runs on " + home, [&] { return home_of(name) == home; });
}

void ServiceStory::await_state(const std::string& name, const std::string& state) {
  eventually(name + " is " + state, [&] { return service(name)["state"].text() == state; });
}

Serving::Serving() {
  add_member("a", "0");
  add_member("b");
  add_member("c");
  await_voters(3);
}

}  // namespace mesh::test
