// Writes queued records out, and deletes old segments.
#include "trace/writer.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <system_error>

#include "base/files.hpp"
#include "base/units.hpp"
#include "trace/segment.hpp"

namespace mesh {
namespace {

/// This much is written without waiting for more.
constexpr std::size_t batch_bytes = std::size_t{1} << 20U;

/// Whatever goes wrong shows when the folder is read.
void make_folders(const std::string& path) {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    ::mkdir(path.substr(0, end).c_str(), 0700);
  }
}

}  // namespace

TraceWriter::TraceWriter(TraceSettings settings, std::function<void(const Error&)> on_failure)
    : settings_(std::move(settings)), on_failure_(std::move(on_failure)) {}

Result<std::uint64_t> TraceWriter::open() {
  make_folders(settings_.folder);
  const auto earlier = segments_in(settings_.folder);
  if (!earlier) return earlier.error();
  kept_.assign(earlier->begin(), earlier->end());
  const std::uint64_t first = kept_.empty() ? 1 : kept_.back() + 1;
  if (const Result<> made = create(first); !made) return made.error();
  try {
    thread_ = std::thread([this] { run(); });
  } catch (const std::system_error& thrown) {
    return failure("cannot start a thread to write the trace: {}", thrown.what());
  }
  return first;
}

std::size_t TraceWriter::append(std::uint64_t segment, const Payload& record) {
  std::unique_lock lock(queue_lock_);
  if (closed_) return 0;
  if (queued_bytes_ > settings_.max_unwritten_bytes) {
    lock.unlock();
    fail(failure("the disk is more than {} behind", format_size(settings_.max_unwritten_bytes)));
    return 0;
  }
  const std::size_t size = append_record(queue_[segment], record);
  const std::size_t before = std::exchange(queued_bytes_, queued_bytes_ + size);
  if (before == 0 || (before < batch_bytes && queued_bytes_ >= batch_bytes)) wake_.notify_one();
  return size;
}

void TraceWriter::flush() {
  const std::lock_guard files(files_lock_);
  std::map<std::uint64_t, Bytes> batch;
  {
    const std::lock_guard lock(queue_lock_);
    batch.swap(queue_);
    queued_bytes_ = 0;
  }
  for (const auto& [segment, bytes] : batch) {
    if (damaged_) return;
    if (const Result<> written = write(segment, bytes); !written) {
      damaged_ = true;
      fail(written.error());
    }
  }
}

void TraceWriter::close() {
  {
    const std::lock_guard lock(queue_lock_);
    closed_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void TraceWriter::run() {
  for (bool last = false; !last;) {
    std::unique_lock lock(queue_lock_);
    wake_.wait(lock, [this] { return closed_ || queued_bytes_ > 0; });
    wake_.wait_for(lock, settings_.write_delay,
                   [this] { return closed_ || queued_bytes_ >= batch_bytes; });
    last = closed_;
    lock.unlock();
    flush();
  }
  // An open file keeps its space when someone deletes it to make room.
  const std::lock_guard files(files_lock_);
  newest_.reset();
}

Result<> TraceWriter::write(std::uint64_t segment, ByteView bytes) {
  if (segment > kept_.back()) {
    if (Result<> made = create(segment); !made) return made;
  }
  if (segment == kept_.back()) return write_all(newest_.get(), bytes);
  // A step that was in progress when its segment ended. That one may have been deleted since.
  const auto file = open_file(segment_path(settings_.folder, segment), O_WRONLY | O_APPEND);
  return file ? write_all(file->get(), bytes) : Result<>{};
}

Result<> TraceWriter::create(std::uint64_t segment) {
  auto file = open_file(segment_path(settings_.folder, segment), O_WRONLY | O_CREAT | O_EXCL);
  if (!file) return file.error();
  newest_ = std::move(*file);
  kept_.push_back(segment);
  for (; kept_.size() > std::max<std::size_t>(settings_.max_segments, 1); kept_.pop_front()) {
    ::unlink(segment_path(settings_.folder, kept_.front()).c_str());
  }
  return {};
}

void TraceWriter::fail(const Error& error) {
  {
    const std::lock_guard lock(queue_lock_);
    if (std::exchange(closed_, true)) return;
  }
  wake_.notify_one();
  on_failure_(error);
}

}  // namespace mesh
