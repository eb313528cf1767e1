// The scripted member's socket loop and its default answers.
#include "fake_member.hpp"

#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/frame.hpp"
#include "base/sha256.hpp"
#include "show/interrupt.hpp"

namespace mesh::test {
namespace {

msg::MemberView member_view(std::uint64_t id) {
  return {.record = {{.id = MemberId{id},
                      .name = "m" + std::to_string(id),
                      .incarnation = 1,
                      .host = {{.cpus = 4, .mem_bytes = std::uint64_t{8} << 30U}}}},
          .presence = msg::Presence::alive,
          .voter = true};
}

}  // namespace

FakeMember::~FakeMember() {
  if (!thread_.joinable()) return;
  ::shutdown(listener_.get(), SHUT_RDWR);
  thread_.join();
}

void FakeMember::listen(const std::string& folder) {
  invariant(static_cast<bool>(cli::make_folders(folder)), "a test can make folders");
  listener_ = std::move(*listen_for_clients({folder}));
  thread_ = std::thread([this] { serve(); });
}

std::vector<msg::Ask> FakeMember::asks() const {
  const std::lock_guard lock(mutex_);
  return asks_;
}

/// The command line uses one connection at a time.
void FakeMember::serve() {
  while (const Descriptor socket{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
    FrameReader frames;
    Bytes block(std::size_t{1} << 16U);
    for (bool open = true; open;) {
      const ssize_t got = ::recv(socket.get(), block.data(), block.size(), 0);
      open = got > 0;
      if (open) frames.feed(ByteView{block}.first(static_cast<std::size_t>(got)));
      while (open) {
        const std::optional<Envelope> envelope = *frames.next();
        if (!envelope) break;
        open = respond(socket.get(), *envelope);
      }
    }
  }
}

bool FakeMember::respond(int socket, const Envelope& envelope) {
  const msg::Ask ask = envelope.payload.as<msg::Ask>().value_or(msg::Ask{});
  {
    const std::lock_guard lock(mutex_);
    asks_.push_back(ask);
  }
  const auto script = scripts_.find(ask.kind);
  const Payload reply =
      script == scripts_.end() ? Payload{failure("not in the script")} : script->second(ask.body);
  if (reply.kind() == silence().kind()) return true;
  if (reply.kind() == hang_up().kind()) return false;
  Bytes frame;
  append_frame(
      frame, {.tag = envelope.tag,
              .payload = msg::Answer{.stale = stale, .kind = reply.kind(), .body = reply.copy()}});
  return ::send(socket, frame.data(), frame.size(), MSG_NOSIGNAL) == std::ssize(frame);
}

CommandLine::CommandLine() {
  cli::handle_signals();
  surroundings.installation = {.node_program = scratch / "mesh-node",
                               .unit_folders = {scratch / "units"},
                               .service_folder = scratch / "service"};
  fleet = {.leader = MemberId{1}, .members = {member_view(1), member_view(2), member_view(3)}};
  set_items(1);
  member.on<msg::MembersQuery>([this](const auto& /*query*/) { return fleet; });
  member.on<msg::ResultsQuery>([this](const auto& query) { return page_for(query); });
  member.on<msg::SubmitJob>([this](const auto& submit) {
    spec = decode<msg::JobSpec>(submit.spec).value_or(msg::JobSpec{});
    return msg::Submitted{.job = view.id};
  });
  member.on<msg::JobsQuery>([this](const auto& /*query*/) {
    msg::JobViews views{.jobs = {view}};
    views.jobs.front().spec = encode(spec).copy();
    return views;
  });
  member.on<msg::BlobWrite>([this](const auto& write) -> Payload {
    Bytes& blob = blobs[write.hash];
    if (write.offset == 0) blob.clear();
    blob.insert(blob.end(), write.bytes.begin(), write.bytes.end());
    if (!write.last) return msg::Done{};
    return sha256(blob) == write.hash ? Payload{msg::BlobHere{}} : Payload{failure("wrong hash")};
  });
  member.on<msg::ServicesQuery>([this](const auto& query) -> Payload {
    msg::ServiceViews views{.services = services};
    if (query.name.empty()) return views;
    std::erase_if(views.services, [&](const auto& one) { return one.name != query.name; });
    if (views.services.empty()) return bad_input("there is no service {}", query.name);
    return views;
  });
  member.answer<msg::BlobSecure>(msg::BlobSecured{});
  member.on<msg::BlobRead>([this](const auto& read) -> Payload {
    if (!blobs.contains(read.hash)) return failure("no member has it");
    const std::string_view blob = as_text(blobs[read.hash]);
    const auto part = blob.substr(std::min(read.offset, blob.size()), read.length);
    return msg::BlobBytes{.size = blob.size(), .bytes = to_bytes(as_bytes(part))};
  });
}

Ended CommandLine::mesh(Words words, int out) {
  words.insert(words.begin(), {"--dir", folder});
  return mesh_without_dir(words, out);
}

// NOLINTNEXTLINE(readability-make-member-function-const): the command changes the fake member.
Ended CommandLine::mesh_without_dir(const Words& words, int out) {
  const Descriptor own_out(::memfd_create("out", MFD_CLOEXEC));
  const Descriptor err(::memfd_create("err", MFD_CLOEXEC));
  cli::Console console(out < 0 ? own_out.get() : out, err.get());
  const int code = cli::run_mesh(words, console, surroundings);
  return {code, content_of(own_out.get()), content_of(err.get())};
}

void CommandLine::set_items(std::uint64_t count) {
  spec.segments = {{1, 1, count}};
  view.items = count;
}

msg::Results CommandLine::page_for(const msg::ResultsQuery& query) const {
  std::vector<msg::Run> sorted = results;
  std::sort(sorted.begin(), sorted.end(), [](const auto& left, const auto& right) {
    return left.range.first() < right.range.first();
  });
  msg::Results page{.state = view.state};
  for (const msg::Run& run : sorted) {
    const RangeSet wanted = RangeSet{query.wanted}.within(run.range);
    if (wanted.empty()) continue;
    page.more = page.runs.size() == page_runs;
    if (page.more) break;
    page.runs.push_back(run);
    for (const Range range : wanted) page.covered.push_back(range);
  }
  return page;
}

msg::Run result_of(std::uint64_t position, std::string_view out, std::string_view why) {
  msg::Note note{.position = position, .failed = !why.empty(), .why = std::string{why}};
  if (!out.empty()) note.outputs = {{.size = out.size(), .bytes = to_bytes(as_bytes(out))}};
  return {.range = only(position),
          .member = MemberId{1},
          .attempt = 1,
          .values = {why.empty() ? 0 : 1},
          .notes = {note}};
}

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string content_of(int descriptor) {
  const auto size = static_cast<std::size_t>(::lseek(descriptor, 0, SEEK_END));
  return std::string{as_text(*read_at(descriptor, 0, size))};
}

}  // namespace mesh::test
