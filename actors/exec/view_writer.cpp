// A short queue of chunks, and the thread that empties it.
#include "exec/view_writer.hpp"

#include <system_error>

namespace mesh {
namespace {

constexpr std::size_t most_unwritten_chunks = 4;

}  // namespace

std::unique_ptr<ViewWriter> ViewWriter::start(const ViewFile& view) {
  try {
    return std::make_unique<ViewWriter>(view);
  } catch (const std::system_error&) {
    return nullptr;
  }
}

ViewWriter::ViewWriter(const ViewFile& view) : thread_([this, &view] { run(view); }) {}

ViewWriter::~ViewWriter() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

Result<> ViewWriter::post(ViewPieces pieces) {
  if (auto sound = await_fewer_than(most_unwritten_chunks); !sound) return sound;
  {
    const std::lock_guard lock(mutex_);
    unwritten_.push_back(std::move(pieces));
  }
  changed_.notify_all();
  return {};
}

Result<> ViewWriter::finish() {
  return await_fewer_than(1);
}

Result<> ViewWriter::await_fewer_than(std::size_t chunks) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return unwritten_.size() < chunks; });
  return outcome_;
}

void ViewWriter::run(const ViewFile& view) {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return stopping_ || !unwritten_.empty(); });
    if (stopping_) return;
    const ViewPieces next = std::move(unwritten_.front());
    lock.unlock();
    Result<> written = view.write(next);
    lock.lock();
    if (outcome_) outcome_ = std::move(written);
    unwritten_.pop_front();
    changed_.notify_all();
  }
}

}  // namespace mesh
