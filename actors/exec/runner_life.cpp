// The life of a runner's process: it is started once, and then ends or dies, and is buried.
#include <sys/wait.h>

#include "exec/processes.hpp"
#include "exec/runner.hpp"
#include "exec/user_start.hpp"

namespace mesh {
namespace {

/// Of the tick at which a process has overstayed. Those for a look at the dead have 0.
constexpr std::uint64_t grace_serial = 1;
/// What is left of a folder after this goes with the service disk's next sweep.
constexpr Duration longest_removal = 60s;

}  // namespace

Runner::~Runner() {
  writer_.reset();
  if (view_) view_->close_aside();
}

void Runner::start(const Envelope& mail) {
  parent_ = mail.from;
  awaited_[++last_serial_] = {{mail.from, mail.tag}, mail.payload.kind()};
  const auto start = mail.payload.as<msg::RunnerStart>();
  if (!start || start->spec.size() != 1 || start->spec.front().work.size() != 1) {
    fail(msg::Trouble::failed, "the service's description is damaged; deploy it again");
    return;
  }
  const msg::JobSpec& work = start->spec.front().work.front();
  settings_ = settings_for(std::move(settings_), work.user);
  origin_ = start->origin;
  device_view_ = start->spec.front().device_view;
  grace_ = from_ms(work.grace_ms);
  if (!work.programs.empty()) {
    auto view = ViewFile::create(start->spec.front().view_limit_bytes);
    if (!view) {
      fail(msg::Trouble::failed, view.error().message);
      return;
    }
    view_ = std::move(*view);
  }
  WorkerProcess::Launch launched =
      WorkerProcess::launch(settings_, work,
                            WorkerProcess::Service{.view = view_ ? view_->descriptor() : -1,
                                                   .instance = raw(start->instance)});
  if (const auto* refused = std::get_if<msg::WorkerRefused>(&launched)) {
    fail(msg::Trouble::failed, refused->why);
    return;
  }
  process_ = std::move(std::get<0>(launched));
  process_->lend(start->program);
  process_->lend(start->checkpoint);
  connection_ = sockets().adopt(process_->take_socket());
  tell(msg::ServiceSetup{.services = settings_.services,
                         .spool = settings_.spool,
                         .descriptor_limit = settings_.descriptor_limit,
                         .output_segment_bytes = settings_.output_segment_bytes});
  tell(mail.payload, last_serial_);
}

/// A command's process keeps the grace period itself, and may then have a folder to remove.
void Runner::end(const Envelope& mail, Context& context) {
  const msg::RunnerEnd end = mail.payload.as<msg::RunnerEnd>().value_or(msg::RunnerEnd{});
  ending_ = true;
  if (!process_ || (end.at_once && (view_ || !end.remove_folder))) {
    kill_process();
    return;
  }
  tell(end);
  allow_to_end(view_ ? grace_ : grace_ + longest_removal, context);
}

void Runner::allow_to_end(Duration patience, Context& context) {
  ending_ = true;
  context.after(patience, msg::Tick{.serial = grace_serial});
}

void Runner::fail(msg::Trouble trouble, std::string why) {
  if (!failure_) failure_ = msg::RunnerFailed{.trouble = trouble, .why = std::move(why)};
  kill_process();
}

void Runner::kill_process() {
  if (burial_wait_) return;
  burial_wait_ = settings_.burial_period;
  sockets().abort(connection_);
}

/// Runs after every event, and exits once the processes have gone.
void Runner::advance(Context& context) {
  if (!burial_wait_ || looking_) return;
  if (process_ && !process_->bury()) {
    looking_ = true;
    context.after(*burial_wait_, msg::Tick{});
    burial_wait_ = std::min(*burial_wait_ * 2, settings_.harvest_period);
    return;
  }
  if (!failure_ && !ending_) failure_ = describe_death();
  report_failure(context);
  context.exit();
}

msg::RunnerFailed Runner::describe_death() const {
  const WorkerMemory& memory = process_->memory();
  const std::uint32_t recorded = memory.program_status;
  const int status = recorded == 0 ? process_->status() : static_cast<int>(recorded - 1);
  const WorkerMeter& meter = process_->meter();
  std::string why = fmt::format("{} ended{}: {}", recorded == 0 ? "its worker" : "the program",
                                whole_ ? "" : " while it was being started",
                                meter.out_of_memory() ? meter.why() : describe_ending(status));
  if (const std::string line = last_line(process_->last_words()); !line.empty()) {
    why += "; it last printed: " + line;
  }
  return {.trouble = whole_ ? msg::Trouble::crashed : msg::Trouble::failed,
          .why = std::move(why),
          .call = memory.running_call};
}

/// Answers all that is open, and sees to it that the parent hears of a failure once.
void Runner::report_failure(Context& context) {
  for (const Envelope& mail : std::exchange(held_, {})) serve(mail, context);
  const Error gone = failure("{}", failure_ ? failure_->why : "the service has ended");
  std::optional<Asker> parent;
  for (const auto& [serial, awaited] : awaited_) {
    const auto& [asker, kind] = awaited;
    const bool loading = kind == kind_of<msg::RunnerStart> || kind == kind_of<msg::RunnerRestore>;
    if (loading && failure_ && asker.address != parent_) context.answer(asker, *failure_);
    if (loading && asker.address == parent_ && !parent) parent = asker;
    if (!loading && kind != kind_of<msg::RunnerRun> && kind != kind_of<msg::RunnerFreeze>) {
      context.answer(asker, gone);
    }
  }
  if (failure_) context.answer(parent.value_or(Asker{parent_}), *failure_);
}

}  // namespace mesh
