// Words the details of a job or a service.
#include "top/sheets.hpp"

#include "show/text.hpp"
#include "top/fields.hpp"
#include "top/grid.hpp"
#include "top/lists.hpp"

namespace mesh::cli::top {
namespace {

using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

class Writer {
 public:
  explicit Writer(const Canvas& canvas) : canvas_(canvas) {}

  const Canvas& canvas() const { return canvas_; }
  Lines take() { return std::move(lines_); }

  void line(Line line) { lines_.push_back(std::move(line)); }
  void say(std::string text, Style style = Style::plain) {
    append(lines_, wrapped({" "}, {std::move(text), style}, canvas_));
  }
  static Span label(std::string_view name) { return {fmt::format(" {:<11}", name), Style::faint}; }
  /// Nothing for an empty text.
  void fact(std::string_view name, std::string text, Style style = Style::plain) {
    append(lines_, wrapped(label(name), {std::move(text), style}, canvas_));
  }
  void gap() {
    if (!lines_.empty()) lines_.emplace_back();
  }
  void table(const std::vector<Column>& columns, const std::vector<Row>& rows) {
    if (rows.empty()) return;
    gap();
    Canvas inner = canvas_;
    --inner.columns;
    for (const Line& row : grid(columns, rows, inner)) line(Line{{" "}} + row);
  }

 private:
  Canvas canvas_;
  Lines lines_;
};

/// The fields that have something to show, each in its phrase, where `{}` stands for it.
std::string phrases(const Record& record, Labels fields) {
  std::vector<std::string> parts;
  for (const auto& [name, phrase] : fields) {
    const std::string text = shown(record, name);
    if (text.empty() || text == "0") continue;
    parts.push_back(fmt::format(fmt::runtime(phrase), text));
  }
  return joined(parts);
}

void write_obstacles(Writer& out, const Record& job) {
  out.fact("waits", string_in(job, "waiting"), Style::warning);
  out.fact("cannot run", string_in(job, "never"), Style::bad);
  out.fact("reason", string_in(job, "reason"), Style::warning);
}

void write_job(Writer& out, const Record& job) {
  const Canvas& canvas = out.canvas();
  out.line(Line{Writer::label("state")} + state_cell(job));
  write_obstacles(out, job);
  out.line(Line{Writer::label("progress")} + progress_of(job, canvas.columns / 3, canvas.utf8));
  const std::string others = phrases(job, {{"failed", "{} failed"},
                                           {"leased", "{} leased"},
                                           {"queued", "{} queued"},
                                           {"retried", "{} retried"},
                                           {"stolen", "{} stolen"},
                                           {"preempted", "{} preempted"},
                                           {"dupes", "{} duplicated"}});
  out.fact(count_in(job, "ranks") == 0 ? "items" : "ranks",
           tally_of(job) + " done" + (others.empty() ? "" : ", " + others));
  if (string_in(job, "state") == "running") {
    out.fact("rate", phrases(job, {{"rate", "{}"}, {"eta_s", "ETA {}"}}));
  }
  out.fact(
      "time",
      phrases(job, {{"elapsed_s", "{} elapsed"}, {"cpu_s", "{} of CPU"}, {"gpu_s", "{} of GPU"}}));
  out.fact("memory", phrases(job, {{"peak_rss_bytes", "{} at most, for one item"}}));
  out.fact("user", phrases(job, {{"user", "{}"},
                                 {"queue", "queue {}"},
                                 {"project", "project {}"},
                                 {"priority", "priority {}"}}));
  out.fact("command", string_in(job, "command"));
  out.fact("folder", string_in(job, "cwd"));
  const double done = number_in(job, "done").value_or(0);
  const bool runs = string_in(job, "state") == "running";
  std::vector<Row> rows;
  for (const Record& share : records_in(job, "shares")) {
    const double part = done > 0 ? number_in(share, "done").value_or(0) / done : 0;
    rows.push_back({cell(share, "member"), bar(part, 16, Style::accent, canvas.utf8),
                    cell(share, "done"), count_cell(share, "leased"),
                    runs ? cell(share, "rate") : Line{}, cell(share, "variants")});
  }
  out.table({{"MEMBER", 0, 12},
             {"SHARE", 3},
             {"DONE", 0, 0, true},
             {"LEASED", 2, 0, true},
             {"RATE", 1, 0, true, 6},
             {"VARIANTS", 4, 16}},
            rows);
}

void write_failures(Writer& out, const Record& job, const Detail& detail) {
  const std::uint64_t failed = count_in(job, "failed");
  if (failed == 0) return out.say("No item has failed.");
  if (!detail.refusal.empty()) return out.say(detail.refusal, Style::bad);
  if (!detail.record) return out.say("Reading...", Style::faint);
  const Records& failures = records_in(*detail.record, "failures");
  if (failures.size() < failed) {
    out.say(fmt::format("{} of {} are shown; `mesh results {} --failed` lists them all.",
                        failures.size(), counted(failed, "failure"), count_in(job, "id")),
            Style::faint);
  }
  for (const Record& failure : failures) {
    out.gap();
    const std::string member = shown(failure, "member");
    const std::uint64_t attempts = count_in(failure, "attempts");
    out.line({{" Item " + shown(failure, "item"), Style::bold},
              {member.empty() ? "" : " on " + member},
              {attempts > 1 ? ", after " + counted(attempts, "attempt") : ""}});
    out.fact("why", shown(failure, "why"), Style::bad);
    if (shown(failure, "value") != shown(failure, "item")) {
      out.fact("value", shown(failure, "value"));
    }
    out.fact("stderr", string_in(failure, "stderr"));
    out.fact("stdout", string_in(failure, "stdout"));
    if (is_set(failure, "cut")) out.fact("", "(only the end of the output)", Style::faint);
    if (is_set(failure, "unread")) out.fact("", "(some output is out of reach now)", Style::faint);
  }
}

/// A paragraph for each member, since a reason that is cut short is of no use.
void write_scores(Writer& out, const Record& record) {
  const Records& scores = records_in(record, "scores");
  if (scores.empty()) return;
  out.gap();
  out.say("How the scheduler sees each member", Style::bold);
  std::size_t widest = 0;
  const auto name_of = [&](const Record& score) {
    return fitted(cell(score, "member"), out.canvas().columns / 4, out.canvas().utf8);
  };
  for (const Record& score : scores) {
    widest = std::max(widest, width_of(name_of(score), out.canvas().utf8));
  }
  for (const Record& score : scores) {
    const bool eligible = is_set(score, "eligible");
    const Line name = name_of(score);
    const std::string padding(widest + 2 - width_of(name, out.canvas().utf8), ' ');
    std::string text = eligible ? "score " + shown(score, "score") : "ruled out";
    text += phrases(score, {{"terms", " ({})"}});
    const std::string why = phrases(score, {{"why", "{}"}, {"unsupported", "cannot run {}"}});
    if (!why.empty()) text += ": " + why;
    for (Line& line : wrapped({" " + text_of(name) + padding},
                              {text, eligible ? Style::plain : Style::warning}, out.canvas())) {
      out.line(std::move(line));
    }
  }
}

void write_reasons(Writer& out, const Record& job) {
  out.line(Line{Writer::label("state")} + state_cell(job));
  write_obstacles(out, job);
  out.fact("leased", count_in(job, "leased") == 0 ? "" : counted(count_in(job, "leased"), "item"));
  out.fact("item needs",
           phrases(job, {{"cpus", count_in(job, "cpus") == 1 ? "{} CPU" : "{} CPUs"},
                         {"mem_bytes", "{} of memory"},
                         {"gpus", number_in(job, "gpus").value_or(0) > 1 ? "{} GPUs" : "{} GPU"},
                         {"resources", "{}"}}));
  out.fact("only on", phrases(job, {{"on", "{}"}, {"select", "{}"}}));
  out.fact("after", shown(job, "after"));
  out.fact("queue", phrases(job, {{"queue", "{}"}, {"priority", "priority {}"}}));
  if (records_in(job, "scores").empty()) {
    out.gap();
    out.say("The scheduler has no scores for this job now.", Style::faint);
  }
  write_scores(out, job);
}

void write_service(Writer& out, const Record& service) {
  out.line(Line{Writer::label("state")} + state_cell(service));
  out.fact("why", string_in(service, "why"), Style::warning);
  out.fact("lost state", string_in(service, "lost_state"), Style::bad);
  out.fact("member", phrases(service, {{"member", "{}"},
                                       {"target", "moving to {}"},
                                       {"pinned", "pinned to {}"},
                                       {"gpus", "GPUs {}"}}));
  out.fact("address", shown(service, "address"));
  const std::string gap = phrases(service, {{"gap_ms", ", the last with a gap of {}ms"}});
  out.fact("moves", shown(service, "moves") + gap);
  out.fact("restarts", shown(service, "restarts"));
  out.fact("view", shown(service, "view_bytes"));
  out.fact("checkpoint",
           phrases(service, {{"checkpoint_age_s", "{} old"}, {"checkpoint_copies", "copies {}"}}));
  out.fact("user",
           phrases(service, {{"user", "{}"}, {"queue", "queue {}"}, {"project", "project {}"}}));
  out.fact("command", string_in(service, "command"));
  write_scores(out, service);
}

Sheet help_sheet(const Canvas& canvas) {
  Writer out(canvas);
  const Labels keys{{"Up Down", "move by a line; also k and j"},
                    {"PgUp PgDn", "move by a page; also b and Space"},
                    {"Home End", "go to the start or the end; End goes down a page of jobs"},
                    {"Tab", "the next pane, or a job's next page; also Right, and Left for back"},
                    {"1 2 3 4", "members, jobs, services, events"},
                    {"z", "give this pane the whole screen, or share it again"},
                    {"Enter", "open the job or the service"},
                    {"f", "the job's failures, with their output"},
                    {"r", "the job's reasons: why it waits, and each member's score"},
                    {"/", "among members, find by name, label or state; else open a job by ID"},
                    {"Esc", "go back"},
                    {"Ctrl-L", "draw the screen again"},
                    {"Ctrl-Z", "suspend"},
                    {"q", "quit; also Ctrl-C"}};
  for (const auto& [key, meaning] : keys) {
    for (Line& line :
         wrapped({Writer::label(key).text, Style::bold}, {std::string{meaning}}, canvas)) {
      out.line(std::move(line));
    }
  }
  out.gap();
  out.say(
      "LOAD is the use of a member's CPUs by anyone. CPUS and GPUS show how many are lent to "
      "jobs and services, and how many there are. Running jobs come first, then those that wait. "
      "LAST GAP is how long a service paused in its last move.");
  return {{{" Help", Style::bold}}, out.take()};
}

Line job_title(const Scene& scene, const Record& job) {
  const std::uint64_t failed = count_in(job, "failed");
  const std::array<std::pair<Page, std::string>, 3> tabs{
      {{Page::job, "Summary"},
       {Page::failures, failed == 0 ? "Failures" : fmt::format("Failures {}", failed)},
       {Page::reasons, "Reasons"}}};
  Line choices{{" "}};
  for (const auto& [page, name] : tabs) {
    choices.push_back(page == scene.view.page ? Span{"[" + name + "]", Style::accent}
                                              : Span{" " + name + " ", Style::faint});
  }
  const Canvas& canvas = scene.canvas;
  const Line number{{fmt::format(" Job {} ", scene.view.job), Style::bold}};
  const std::size_t used = width_of(number + choices, canvas.utf8);
  return number +
         fitted({{label_of(job)}}, canvas.columns - std::min(canvas.columns, used), canvas.utf8) +
         choices;
}

}  // namespace

Sheet sheet_of(const Scene& scene) {
  const View& view = scene.view;
  const Snapshot& snapshot = scene.snapshot;
  if (view.help) return help_sheet(scene.canvas);
  const bool of_service = view.page == Page::service;
  const bool is_read =
      of_service ? snapshot.service_name == view.service : snapshot.job_id == view.job;
  const Detail& detail = of_service ? snapshot.service : snapshot.job;
  const Record none;
  const Record& record = is_read && detail.record ? *detail.record : none;
  Writer out(scene.canvas);
  if (is_read && !detail.refusal.empty()) {
    out.say(detail.refusal, Style::bad);
  } else if (record.empty()) {
    out.say("Reading...", Style::faint);
  } else if (of_service) {
    write_service(out, record);
  } else if (view.page == Page::failures) {
    write_failures(out, record, snapshot.failures);
  } else if (view.page == Page::reasons) {
    write_reasons(out, record);
  } else {
    write_job(out, record);
  }
  return {of_service ? Line{{" Service " + view.service, Style::bold}} : job_title(scene, record),
          out.take()};
}

}  // namespace mesh::cli::top
