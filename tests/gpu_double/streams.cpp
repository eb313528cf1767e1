// The test double of libcuda.so.1: streams, events and the work in them. It ends the process at one
// misuse that the driver would let pass, a wait that spins.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "calls.hpp"

namespace fake {
namespace {

template <class Call>
Status in_stream(Stream stream, Call call) {
  return in_context([&](OpaqueContext& context) {
    return context.streams.contains(stream) ? call(context) : invalid_handle;
  });
}

template <class Call>
Status at_event(Event event, Call call) {
  return in_context([&](OpaqueContext& context) {
    return context.events.contains(event) ? call(context) : invalid_handle;
  });
}

template <class Work>
Status enqueue(Stream stream, const Work& work) {
  stream->work.emplace_back([work] {
    work();
    return success;
  });
  return success;
}

Status finish(OpaqueContext& context, Stream stream) {
  return advance(context, *stream, stream->done + stream->work.size(), true);
}

void must_sleep(bool sleeps) {
  if (sleeps) return;
  std::fputs("this wait would spin a core\n", stderr);
  std::abort();
}

}  // namespace

extern "C" {

Status cuMemsetD8Async(Address to, unsigned char byte, std::size_t size, Stream stream) {
  return in_stream(stream, [&](OpaqueContext& context) {
    if (!within(context.memory, to, size)) return invalid_value;
    return enqueue(stream, [=] { std::memset(reinterpret_cast<void*>(to), byte, size); });
  });
}

/// Pinned memory is read when the copy runs, and any other at once.
Status cuMemcpyHtoDAsync_v2(Address to, const void* from, std::size_t size, Stream stream) {
  return in_stream(stream, [&](OpaqueContext& context) {
    if (!within(context.memory, to, size)) return invalid_value;
    void* target = reinterpret_cast<void*>(to);
    const auto source = reinterpret_cast<Address>(from);
    if (within(context.pinned, source, 1)) {
      if (!within(context.pinned, source, size)) return invalid_value;
      return enqueue(stream, [=] { std::memcpy(target, from, size); });
    }
    const std::string staged(static_cast<const char*>(from), size);
    return enqueue(stream, [=] { staged.copy(static_cast<char*>(target), size); });
  });
}

/// Only a copy to pinned memory returns before it is done.
Status cuMemcpyDtoHAsync_v2(void* to, Address from, std::size_t size, Stream stream) {
  return in_stream(stream, [&](OpaqueContext& context) {
    const auto target = reinterpret_cast<Address>(to);
    const bool pinned = within(context.pinned, target, 1);
    if (!within(context.memory, from, size) || (pinned && !within(context.pinned, target, size))) {
      return invalid_value;
    }
    enqueue(stream, [=] { std::memcpy(to, reinterpret_cast<const void*>(from), size); });
    return pinned ? success : finish(context, stream);
  });
}

Status cuStreamCreateWithPriority(Stream* stream, unsigned /*flags*/, int /*priority*/) {
  return in_context([&](OpaqueContext& context) {
    auto made = std::make_shared<OpaqueStream>(OpaqueStream{.serial = context.streams.size()});
    *stream = made.get();
    context.streams[*stream] = std::move(made);
    return success;
  });
}

Status cuStreamDestroy_v2(Stream stream) {
  return in_stream(stream, [&](OpaqueContext& context) {
    finish(context, stream);
    context.streams.erase(stream);
    return success;
  });
}

Status cuStreamSynchronize(Stream stream) {
  return in_stream(stream, [&](OpaqueContext& context) {
    must_sleep(context.flags == context_blocking_sync);
    return finish(context, stream);
  });
}

Status cuEventCreate(Event* event, unsigned flags) {
  return in_context([&](OpaqueContext& context) {
    auto made = std::make_unique<OpaqueEvent>();
    made->sleeps = (flags & event_blocking_sync) != 0;
    *event = made.get();
    context.events[*event] = std::move(made);
    return success;
  });
}

Status cuEventDestroy_v2(Event event) {
  return at_event(event, [&](OpaqueContext& context) {
    context.events.erase(event);
    return success;
  });
}

Status cuEventRecord(Event event, Stream stream) {
  return at_event(event, [&](OpaqueContext& context) {
    if (!context.streams.contains(stream)) return invalid_handle;
    *event = {context.streams[stream], stream->done + stream->work.size(), false, event->sleeps};
    return success;
  });
}

Status cuStreamWaitEvent(Stream stream, Event event, unsigned flags) {
  return in_stream(stream, [&](OpaqueContext& context) {
    if (!context.events.contains(event)) return invalid_handle;
    if (flags != 0) return invalid_value;
    stream->work.emplace_back([&context, now = *event] {
      return now.stream ? advance(context, *now.stream, now.mark, false) : success;
    });
    return success;
  });
}

/// Work is never done when it is first asked about.
Status cuEventQuery(Event event) {
  return at_event(event, [&](OpaqueContext& context) {
    if (!event->stream || event->stream->done >= event->mark) return success;
    if (!std::exchange(event->asked, true)) return not_ready;
    return advance(context, *event->stream, event->mark, false);
  });
}

Status cuEventSynchronize(Event event) {
  return at_event(event, [&](OpaqueContext& context) {
    must_sleep(event->sleeps);
    return event->stream ? advance(context, *event->stream, event->mark, true) : success;
  });
}

Status cuLaunchKernel(Function function, unsigned blocks, unsigned grid_y, unsigned grid_z,
                      unsigned threads, unsigned block_y, unsigned block_z,
                      unsigned /*shared_bytes*/, Stream stream, void** arguments, void** extra) {
  return in_stream(stream, [&](OpaqueContext& context) {
    const auto holds = [&](const auto& module) {
      const auto& all = module.second->functions;
      return std::any_of(all.begin(), all.end(), [&](auto& one) { return &one == function; });
    };
    if (std::none_of(context.modules.begin(), context.modules.end(), holds)) return invalid_handle;
    const bool flat = grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1;
    if (!flat || blocks == 0 || blocks > INT32_MAX || threads == 0 || threads > card_threads ||
        extra != nullptr) {
      return invalid_value;
    }
    return launch(context, *stream, *function, blocks, threads, arguments);
  });
}

}  // extern "C"
}  // namespace fake
