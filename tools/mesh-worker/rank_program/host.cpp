// Restores and loads a rank's program, and is the host of the ABI in mesh/rank.h.
#include "rank_program/host.hpp"

#include <dlfcn.h>
#include <mesh/rank.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "exec/rank_spool.hpp"
#include "exec/shared_object.hpp"
#include "rank_program/checkpoint_file.hpp"
#include "rank_program/collectives.hpp"
#include "rank_program/snapshot.hpp"
#include "rank_program/view.hpp"
#include "user.hpp"

namespace mesh::worker {
namespace {

constexpr auto own_lane = RankMail::Lane::own;

void flush_streams() {
  std::cout.flush();
  std::clog.flush();
  std::fflush(nullptr);
}

class Host {
 public:
  Host(RankBirth birth, Descriptor socket)
      : birth_(std::move(birth)),
        page_(birth_.page),
        mail_(std::move(socket)),
        collectives_(mail_, birth_.begin.rank, birth_.begin.ranks) {}

  [[noreturn]] void live() {
    insist(view_.reserve());
    if (!birth_.begin.checkpoint.empty()) restore();
    enter_job();
    const mesh_rank_program program = load();
    describe();
    page_.result = program.run(&self_);
    end(RankPage::Ending::returned);
  }

 private:
  [[noreturn]] void end(RankPage::Ending ending) {
    flush_streams();
    page_.ending = ending;
    ::_exit(0);
  }

  [[noreturn]] void fail(std::string_view why) {
    if (why.empty()) why = "failed, and gave no reason";
    why.copy(page_.why.data(), page_.why.size());
    end(RankPage::Ending::failed);
  }

  void insist(const Result<>& result) {
    if (!result) fail(result.error().message);
  }

  void restore() {
    const auto file = RankCheckpointReader::open(birth_.begin);
    give_back(birth_.begin.checkpoint);
    if (file) insist(view_.resize(file->view_bytes()));
    Result<> read = file ? file->read_view(view_.bytes()) : file.error();
    if (read) read = file->read_traffic([&](const auto& piece) { mail_.tell(piece); });
    if (read) return;
    mail_.tell(msg::RankUnrestorable{.why = read.error().message});
    await_death();
  }

  [[noreturn]] void await_death() {
    while (true) mail_.await();
  }

  void enter_job() {
    const std::string& folder = birth_.job.spec.cwd;
    if (!folder.empty() && ::chdir(folder.c_str()) != 0) {
      fail(system_failure("cannot enter " + folder).message);
    }
    ::clearenv();
    for (std::string& variable : birth_.environment) ::putenv(variable.data());
  }

  mesh_rank_program load() {
    void* library = ::dlopen(birth_.program.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* entry = library == nullptr ? nullptr : ::dlsym(library, rank_entry_point);
    if (entry == nullptr) {
      fail("cannot load the program: " +
           with_program_named(::dlerror(), birth_.program, birth_.job));
    }
    const mesh_rank_program* given = reinterpret_cast<decltype(&mesh_rank_entry)>(entry)();
    if (given == nullptr) fail("the program's mesh_rank_entry returned null");
    mesh_rank_program program{};
    std::memcpy(&program, given, std::min(given->size, sizeof program));
    if (program.abi_version != MESH_ABI_VERSION) {
      fail(fmt::format(
          "the program has ABI version {} and this mesh has {}; build it with this mesh's headers",
          program.abi_version, MESH_ABI_VERSION));
    }
    if (program.run == nullptr) fail("the program's mesh_rank_program has no run function");
    return program;
  }

  static Host& of(const mesh_rank* self) { return *static_cast<Host*>(self->context); }

  void describe() {
    self_ = {
        .size = sizeof(mesh_rank),
        .rank = static_cast<std::int32_t>(birth_.begin.rank),
        .ranks = static_cast<std::int32_t>(birth_.begin.ranks),
        .op = birth_.job.spec.op,
        .text = birth_.job.spec.setup.c_str(),
        .view = view_.bytes().data(),
        .view_size = view_.bytes().size(),
        .restored = birth_.begin.checkpoint.empty() ? 0 : 1,
        .save_wanted = reinterpret_cast<const std::uint32_t*>(&page_.save_wanted),
        .context = this,
        .resize = [](const mesh_rank* self, std::size_t size) { of(self).resize(size); },
        .send =
            [](const mesh_rank* self, std::int32_t to, const void* data, std::size_t size) {
              of(self).queue(to, data, size);
              of(self).mail_.flush();
            },
        .receive = [](const mesh_rank* self, std::int32_t from) { return of(self).receive(from); },
        .exchange =
            [](const mesh_rank* self, std::int32_t to, const void* data, std::size_t size,
               std::int32_t from) {
              of(self).queue(to, data, size);
              return of(self).receive(from);
            },
        .barrier = [](const mesh_rank* self) { of(self).insist(of(self).collectives_.barrier()); },
        .all_reduce =
            [](const mesh_rank* self, void* values, std::size_t count, std::uint32_t type,
               std::uint32_t operation) {
              of(self).insist(of(self).collectives_.all_reduce({count, type, operation}, values));
            },
        .save = [](const mesh_rank* self) { of(self).save(); },
        .fail = [](const mesh_rank* self,
                   const char* why) { of(self).fail(why == nullptr ? "" : why); }};
  }

  void resize(std::size_t size) {
    insist(view_.resize(size));
    self_.view_size = size;
  }

  void check_rank(std::int32_t rank, std::string_view deed) {
    if (rank >= 0 && rank < self_.ranks) return;
    fail(fmt::format("it tried to {} rank {}, and the gang's ranks are 0 to {}", deed, rank,
                     self_.ranks - 1));
  }

  void queue(std::int32_t to, const void* data, std::size_t size) {
    check_rank(to, "send to");
    if (size > MESH_MAX_RANK_MESSAGE_BYTES) {
      fail(fmt::format("a message of {} bytes is over the limit of 16MiB; send it in parts", size));
    }
    mail_.queue(own_lane, static_cast<std::uint32_t>(to),
                {static_cast<const std::uint8_t*>(data), size});
  }

  const mesh_message* receive(std::int32_t from) {
    if (from != MESH_ANY_RANK) check_rank(from, "receive from");
    letter_ = mail_.receive(own_lane, from);
    message_ = {.size = sizeof(mesh_message),
                .from = static_cast<std::int32_t>(letter_.from),
                .data = letter_.bytes.data(),
                .data_size = letter_.bytes.size()};
    return &message_;
  }

  void save() {
    if (page_.save_wanted.exchange(0) == 0) return;
    flush_streams();
    const Assignment& job = birth_.job;
    snapshot_view(view_.bytes(),
                  rank_spool_path(job.setup.spool_prefix, birth_.serial, page_.save_number),
                  job.spec.mem_bytes, page_);
    mail_.tell(msg::RankAtRest{});
    // It comes only if the rank is to go on.
    mail_.await();
  }

  RankBirth birth_;
  RankPage& page_;
  RankMail mail_;
  Collectives collectives_;
  RankView view_;
  mesh_rank self_{};
  /// The last that was received.
  RankMail::Letter letter_;
  mesh_message message_{};
};

}  // namespace

void host_rank(RankBirth birth, Descriptor socket) {
  Host(std::move(birth), std::move(socket)).live();
}

std::string with_program_named(std::string text, const std::string& path, const Assignment& job) {
  const std::size_t place = text.find(path);
  if (place == std::string::npos || job.start.variant >= job.spec.programs.size()) return text;
  return text.replace(place, path.size(), job.spec.programs[job.start.variant].name);
}

}  // namespace mesh::worker
