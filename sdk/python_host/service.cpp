// The service that keeps a Python object. Its view is the object's pickle, made at each freeze.
//
// A service's description is too small for code, so the Python package appends that to a copy of
// this file. The frames are described in mesh/_service_host.py.
#include <dlfcn.h>
#include <endian.h>
#include <mesh/service.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <fstream>

#include "interpreter.hpp"

namespace mesh::python {
namespace {

/// "py" and a serial, so that no native program's view is taken for a pickle.
constexpr std::uint32_t view_layout = 0x7079'0001;
constexpr std::uint64_t view_limit_bytes = std::uint64_t{4} << 30U;

/// A view begins with a C string: empty, or why the pickle after it is older than the object.
constexpr std::size_t trouble_bytes = 1024;

/// The last bytes of the file, after the interpreter's setup and the package.
struct ServiceTrailer {
  std::uint64_t setup_bytes = 0;
  std::uint64_t package_bytes = 0;
  std::array<char, 8> magic{};
};
constexpr std::string_view trailer_magic = "meshpy01";

struct Appended {
  std::string setup;
  std::string package;
};

Appended read_appended() {
  Dl_info self{};
  ::dladdr(trailer_magic.data(), &self);
  std::ifstream file(self.dli_fname == nullptr ? "" : self.dli_fname,
                     std::ios::binary | std::ios::ate);
  if (!file) throw std::runtime_error("it cannot read its own file");
  const auto room = static_cast<std::uint64_t>(file.tellg()) - sizeof(ServiceTrailer);
  ServiceTrailer trailer;
  file.seekg(static_cast<std::streamoff>(room));
  file.read(reinterpret_cast<char*>(&trailer), sizeof trailer);
  const std::uint64_t setup = le64toh(trailer.setup_bytes);
  const std::uint64_t package = le64toh(trailer.package_bytes);
  if (std::string_view(trailer.magic.data(), trailer.magic.size()) != trailer_magic ||
      setup > room || package > room - setup) {
    throw std::runtime_error(
        "it has no class; deploy one with Client.deploy of the Python package");
  }
  Appended appended{std::string(setup, '\0'), std::string(package, '\0')};
  file.seekg(static_cast<std::streamoff>(room - setup - package));
  file.read(appended.setup.data(), static_cast<std::streamsize>(setup));
  file.read(appended.package.data(), static_cast<std::streamsize>(package));
  if (!file) throw std::runtime_error("it cannot read its own file");
  return appended;
}

class PythonService {
 public:
  /// Starts Python and imports the class. What goes wrong is kept for `start`.
  PythonService() {
    try {
      const Appended appended = read_appended();
      python_ = Interpreter::start(appended.setup);
      require('L', appended.package);
    } catch (const std::exception& error) {
      unready_ = error.what();
    }
  }

  void start(const mesh_start& given) {
    if (!unready_.empty()) throw std::runtime_error(unready_);
    host_ = given.host;
    if (given.restored == 0 || host_->view_size <= trouble_bytes) {
      require('N', {});
      if (const std::string trouble = save(); !trouble.empty()) throw std::runtime_error(trouble);
      return;
    }
    const std::string trouble(view(), ::strnlen(view(), trouble_bytes));
    if (!trouble.empty() && MESH_HAS(mesh_start, &given, moved) && given.moved != 0) {
      throw std::runtime_error(trouble);
    }
    require('R', {view() + trouble_bytes, host_->view_size - trouble_bytes});
    if (!trouble.empty()) say("it starts from an older state, since " + trouble);
  }

  void call(std::string_view request) {
    const Frame answer = ask('C', request);
    if (answer.kind == 'K') {
      host_->answer(host_, answer.body.data(), answer.body.size());
    } else {
      host_->refuse(host_, std::string(answer.body).c_str());
    }
  }

  /// A freeze cannot fail, so it leaves the last good pickle, and a note that fails a move.
  void freeze() {
    const std::string trouble = save();
    if (trouble.empty()) return;
    std::snprintf(view(), trouble_bytes, "%s", trouble.c_str());
    say("its view keeps an older state, since " + trouble);
  }

  void stop() { python_->finish(); }

  /// mesh starts a service that has crashed again, from its checkpoint.
  [[noreturn]] static void crash(const std::exception& error) {
    say(error.what());
    ::_exit(1);
  }

 private:
  static void say(const std::string& text) { std::fprintf(stderr, "mesh: %s\n", text.c_str()); }

  char* view() const { return static_cast<char*>(host_->view); }

  Frame ask(char kind, std::string_view body) {
    const auto answer = python_->send(kind, body) ? python_->receive() : std::nullopt;
    if (!answer) throw std::runtime_error("Python " + python_->ending());
    return *answer;
  }

  void require(char kind, std::string_view body) {
    const Frame answer = ask(kind, body);
    if (answer.kind != 'K') throw std::runtime_error(std::string(answer.body));
  }

  /// Gives why the view is unchanged, or nothing.
  std::string save() {
    const Frame state = ask('F', {});
    if (state.kind != 'K') return std::string(state.body);
    if (host_->resize(host_, trouble_bytes + state.body.size()) != 0) {
      return "there is no room for a view of " + std::to_string(state.body.size()) + " bytes";
    }
    std::memset(view(), 0, trouble_bytes);
    std::memcpy(view() + trouble_bytes, state.body.data(), state.body.size());
    return {};
  }

  std::unique_ptr<Interpreter> python_;
  std::string unready_;
  const mesh_host* host_ = nullptr;
};

PythonService& the_service() {
  static PythonService service;
  return service;
}

template <class Action>
void or_crash(const Action& action) {
  try {
    action(the_service());
  } catch (const std::exception& error) {
    PythonService::crash(error);
  }
}

int start_service(const mesh_start* given, void** /*state*/) {
  try {
    the_service().start(*given);
    return 0;
  } catch (const std::exception& error) {
    std::snprintf(given->error, given->error_size, "%s", error.what());
    return 1;
  }
}

void call_service(void* /*state*/, mesh_bytes request) {
  or_crash([&](PythonService& service) { service.call({request.data, request.size}); });
}

void freeze_service(void* /*state*/) {
  or_crash([](PythonService& service) { service.freeze(); });
}

void stop_service(void* /*state*/) {
  the_service().stop();
}

}  // namespace
}  // namespace mesh::python

MESH_DECLARE_SERVICE(mesh::python::view_layout, mesh::python::view_limit_bytes);

const mesh_service* mesh_service_entry() {
  static const mesh_service service{.size = sizeof(mesh_service),
                                    .abi_version = MESH_ABI_VERSION,
                                    .start = mesh::python::start_service,
                                    .call = mesh::python::call_service,
                                    .freeze = mesh::python::freeze_service,
                                    .stop = mesh::python::stop_service};
  // The target of a move is loaded while the source still runs, so no caller waits for imports.
  mesh::python::the_service();
  return &service;
}
