// Answers each request in turn, until the member closes the socket.
#include "deputy.hpp"

#include <fcntl.h>

#include <csignal>

#include "base/files.hpp"
#include "exec/parcel_reader.hpp"
#include "exec/picture_file.hpp"
#include "exec/view_chunk.hpp"
#include "user.hpp"

namespace mesh::worker {
namespace {

Result<> copy_picture(const std::string& from, const std::string& to) {
  const auto file = open_file(from, O_RDONLY);
  if (!file) return file.error();
  return replace_picture(to, [&](const std::function<Result<>(ByteView)>& write) -> Result<> {
    for (std::uint64_t offset = 0;; offset += view_chunk_bytes) {
      const auto chunk = read_at(file->get(), offset, view_chunk_bytes);
      if (!chunk) return chunk.error();
      if (chunk->empty()) return {};
      if (auto written = write(*chunk); !written) return written;
    }
  });
}

}  // namespace

void serve_as_deputy(Channel& channel, msg::DeputyStart start) {
  std::signal(SIGXFSZ, SIG_IGN);
  start.spool = reachable(start.spool);
  ParcelReader reader(std::move(start));
  while (true) {
    const Envelope frame = channel.await();
    if (auto read = frame.payload.as<msg::ReadParcel>()) {
      read->item_list = borrow(read->item_list);
      channel.send(reader.read(*read, {frame.from, frame.tag}, std::chrono::steady_clock::now()));
      give_back(read->item_list);
    } else if (const auto picture = frame.payload.as<msg::PlacePicture>()) {
      const std::string source = borrow("/picture");
      const Result<> placed = copy_picture(source, picture->path);
      give_back(source);
      channel.send(placed ? Payload{msg::Done{}} : Payload{placed.error()});
    }
  }
}

}  // namespace mesh::worker
