// Loads a service's program, calls it, and does what it asks of mesh.
#include "service/hosted_program.hpp"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "base/units.hpp"
#include "exec/runnable.hpp"
#include "exec/service_program.hpp"
#include "exec/shared_object.hpp"

namespace mesh::worker {
namespace {

mesh_bytes lent(const Bytes& bytes) {
  return {bytes.empty() ? "" : as_text(bytes).data(), bytes.size()};
}

ByteView borrowed(const void* data, std::size_t size) {
  return {static_cast<const std::uint8_t*>(data), size};
}

}  // namespace

HostedProgram::HostedProgram(Copy& copy, ProgramView& view, ChannelEnds& channels, RankEnds* rank)
    : copy_(copy), view_(view), channels_(channels), rank_(rank) {
  if (rank_ != nullptr) step_period_ns_ = 0;
  enter();
  load();
  offer_host();
}

HostedProgram& HostedProgram::self(const mesh_host* host) {
  return *static_cast<HostedProgram*>(host->context);
}

/// Users know a program by its own name, and not by its place among the blobs.
void HostedProgram::unsupported(std::string why) {
  const std::string& path = copy_.start.program;
  for (const msg::Variant& variant : copy_.work().programs) {
    const std::size_t place = why.find(path);
    if (place != std::string::npos && copy_.program_hash.ends_with(variant.hash)) {
      why.replace(place, path.size(), variant.name);
    }
  }
  copy_.fail(msg::Trouble::unsupported, std::move(why));
}

void HostedProgram::enter() {
  const msg::JobSpec& work = copy_.work();
  if (const Result<> runnable = check_runnable(work); !runnable) {
    copy_.fail(msg::Trouble::failed, runnable.error().message);
  }
  if (!work.cwd.empty() && ::chdir(work.cwd.c_str()) != 0) {
    copy_.fail(msg::Trouble::failed, system_failure("cannot enter " + work.cwd).message);
  }
  environment_ = copy_.environment();
  ::clearenv();
  for (std::string& variable : environment_) ::putenv(variable.data());
}

void HostedProgram::load() {
  const std::string& path = copy_.start.program;
  if (::access(path.c_str(), R_OK) != 0) {
    copy_.fail(msg::Trouble::failed, system_failure("cannot open " + path).message);
  }
  const auto declared = read_declaration(path);
  if (!declared) unsupported(declared.error().message);
  const msg::ServiceSpec& spec = copy_.spec();
  if (declared->layout != spec.layout || declared->view_limit_bytes != spec.view_limit_bytes) {
    unsupported(
        fmt::format("{} declares layout {} and a view limit of {}, but was deployed with {} and {}",
                    path, declared->layout, format_size(declared->view_limit_bytes), spec.layout,
                    format_size(spec.view_limit_bytes)));
  }
  void* library = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library == nullptr ? nullptr : ::dlsym(library, service_entry_point);
  if (entry == nullptr) unsupported(std::string{"cannot load the program: "} + ::dlerror());
  const mesh_service* given = reinterpret_cast<decltype(&mesh_service_entry)>(entry)();
  if (given == nullptr) unsupported("the program's mesh_service_entry returned null");
  std::memcpy(&service_, given, std::min(given->size, sizeof service_));
  if (service_.abi_version != MESH_ABI_VERSION) {
    unsupported(fmt::format(
        "the program has ABI version {} and this mesh has {}; build it with this mesh's headers",
        service_.abi_version, MESH_ABI_VERSION));
  }
  open_view(library);
}

void HostedProgram::open_view(void* library) {
  const void* kernels = ::dlsym(library, service_kernels_symbol);
  const auto* size =
      static_cast<const std::uint64_t*>(::dlsym(library, service_kernels_size_symbol));
  const bool has_kernels = kernels != nullptr && size != nullptr;
  if (has_kernels != copy_.spec().device_view) {
    unsupported("the program does not keep its view where it was deployed to; deploy it again");
  }
  const Result<> opened = view_.open(has_kernels ? borrowed(kernels, *size) : ByteView{});
  if (opened) return;
  if (opened.error().fault == Fault::bad_input) unsupported(opened.error().message);
  copy_.fail(msg::Trouble::failed, opened.error().message);
}

void HostedProgram::offer_host() {
  host_ = {.size = sizeof host_, .context = this, .view = view_.data(), .device = view_.device()};
  host_.resize = [](const mesh_host* host, std::size_t size) {
    if (!self(host).view_.resize(size)) return 1;
    self(host).host_.view_size = size;
    return 0;
  };
  host_.step_every = [](const mesh_host* host, std::int64_t period_ns) {
    self(host).step_period_ns_ = period_ns;
  };
  host_.answer = [](const mesh_host* host, const void* data, std::size_t size) {
    self(host).answer(borrowed(data, size));
  };
  host_.refuse = [](const mesh_host* host, const char* why) { self(host).refuse(why); };
  host_.channel = [](const mesh_host* host, std::size_t index) {
    return self(host).started_ ? self(host).channels_.describe(index) : nullptr;
  };
  host_.has_room = [](const mesh_host* host, const char* channel) {
    return self(host).started_ && self(host).channels_.has_room(channel) ? 1 : 0;
  };
  host_.send = [](const mesh_host* host, const char* channel, const void* data, std::size_t size) {
    return self(host).started_ && self(host).channels_.send(channel, borrowed(data, size)) ? 1 : 0;
  };
  if (rank_ == nullptr) return;
  host_.lockstep = &rank_->described();
  rank_->described().send_to = [](const mesh_host* host, std::uint32_t rank, const void* data,
                                  std::size_t size) {
    return self(host).rank_->send(rank, borrowed(data, size)) ? 1 : 0;
  };
}

void HostedProgram::start(bool restored) {
  host_.view_size = view_.size();
  std::array<char, max_why_bytes> error{};
  const mesh_start given{.size = sizeof given,
                         .host = &host_,
                         .op = copy_.work().op,
                         .text = copy_.work().setup.c_str(),
                         .restored = restored ? 1 : 0,
                         .error = error.data(),
                         .error_size = error.size() - 1,
                         .moved = copy_.start.origin == msg::Origin::move ? 1 : 0};
  if (service_.start != nullptr && service_.start(&given, &state_) != 0) {
    std::fflush(nullptr);
    copy_.fail(msg::Trouble::failed,
               fmt::format("the program did not start: {}",
                           error.front() == '\0' ? "it gave no reason" : error.data()));
  }
  view_.settle();
  started_ = true;
}

msg::RunnerAnswer HostedProgram::call(const msg::RunnerCall& call) {
  answer_ = {.call = call.call};
  copy_.memory.running_call = call.call;
  if (service_.call == nullptr) {
    refuse("this service takes no calls");
  } else {
    service_.call(state_, lent(call.bytes));
    view_.settle();
  }
  copy_.memory.running_call = 0;
  return std::exchange(answer_, {});
}

void HostedProgram::answer(ByteView bytes) {
  if (answer_.refused) return;
  if (bytes.size() > MESH_MAX_MESSAGE_BYTES - answer_.bytes.size()) {
    refuse("its answer is over the limit of 64KiB");
    return;
  }
  answer_.bytes.insert(answer_.bytes.end(), bytes.begin(), bytes.end());
}

void HostedProgram::refuse(const char* why) {
  if (std::exchange(answer_.refused, true)) return;
  if (why == nullptr || *why == '\0') why = "refused, with no reason given";
  answer_.bytes = to_bytes(borrowed(why, ::strnlen(why, max_why_bytes)));
}

std::optional<Duration> HostedProgram::step_period() const {
  if ((service_.step == nullptr && rank_ == nullptr) || step_period_ns_ < 0) return std::nullopt;
  return std::min(Duration{step_period_ns_}, forever);
}

void HostedProgram::step() {
  if (rank_ != nullptr) {
    for (const msg::StepMessage& message : rank_->begin_step()) {
      if (service_.receive_from == nullptr) break;
      service_.receive_from(state_, message.rank, lent(message.bytes));
    }
  }
  if (service_.step != nullptr) service_.step(state_);
  view_.settle();
}

void HostedProgram::receive(const ChannelEnds::Delivery& delivery) {
  service_.receive(state_, delivery.channel, lent(delivery.bytes));
  view_.settle();
}

void HostedProgram::freeze() {
  if (!started_ || std::exchange(frozen_, true)) return;
  if (service_.freeze != nullptr) service_.freeze(state_);
  view_.settle();
}

void HostedProgram::resume() {
  if (!std::exchange(frozen_, false) || service_.resume == nullptr) return;
  service_.resume(state_);
  view_.settle();
}

void HostedProgram::stop() {
  if (started_ && service_.stop != nullptr) service_.stop(state_);
  std::fflush(nullptr);
}

}  // namespace mesh::worker
