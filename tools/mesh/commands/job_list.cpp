// `jobs`: pages through the jobs, and prints them in parts so that its memory stays small.
#include "commands/job_list.hpp"

#include <algorithm>

#include "commands/job_views.hpp"

namespace mesh::cli {
namespace {

/// A longer table starts again with its heading. Some megabytes as records.
constexpr std::size_t rows_per_part = 5000;

class Listing {
 public:
  explicit Listing(const Invocation& call) : call_(call) {}

  void add(Record record) {
    if (part_.size() == rows_per_part) print_part();
    record.push_back({"stale", call_.client.stale()});
    part_.push_back(std::move(record));
  }

  void finish() {
    print_part();
    if (call_.wants_json()) call_.console.print("]\n");
  }

 private:
  void print_part() {
    if (call_.wants_json()) {
      // The parts make one array.
      const std::string array = to_json(part_);
      call_.console.print(begun_ ? "," : "[");
      call_.console.print(std::string_view{array}.substr(1, array.rfind(']') - 1));
    } else {
      call_.console.print(
          to_table(part_, {"id", "state", "user", "queue", "project", "items", "done", "failed",
                           "rate", "eta_s", "elapsed_s", "name", "command"}));
    }
    begun_ = true;
    part_.clear();
  }

  const Invocation& call_;
  Records part_;
  bool begun_ = false;
};

bool is_chosen(const Arguments& arguments, const msg::JobView& view) {
  const auto passes = [&](std::string_view option, const std::string& value) {
    const Words wanted = arguments.all(option);
    return wanted.empty() || std::find(wanted.begin(), wanted.end(), value) != wanted.end();
  };
  return passes("user", view.user) && passes("queue", view.queue) &&
         passes("project", view.project);
}

Result<Exit> list_jobs(const Invocation& call) {
  const auto fleet = read_fleet(call.client);
  if (!fleet) return fleet.error();
  Listing listing(call);
  msg::JobsQuery query{.only_active = call.arguments.has("active")};
  for (bool more = true; more && call.console.write_error() == 0;) {
    const auto page = call.client.ask<msg::JobViews>(query);
    if (!page) return page.error();
    for (const msg::JobView& view : page->jobs) {
      if (is_chosen(call.arguments, view)) listing.add(job_record(view, *fleet));
      query.after = view.id;
    }
    more = page->more && !page->jobs.empty();
  }
  listing.finish();
  return Exit::success;
}

}  // namespace

Command jobs_command() {
  return {{.name = "jobs",
           .summary = "List jobs",
           .options = {{"active", "", "Only those that have not ended"},
                       {"user", "NAME", "Only this user's; may be repeated", 'u', true},
                       {"queue", "NAME", "Only those in this queue; may be repeated", 'q', true},
                       {"project", "NAME", "Only this project's; may be repeated", '\0', true},
                       json_option},
           .examples = {"mesh jobs --active --user ada"}},
          list_jobs};
}

}  // namespace mesh::cli
