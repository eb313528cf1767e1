// `checkpoint`: packs a rank's folder, and hands it to the rank's own worker.
#include "commands/checkpoint.hpp"

#include <fcntl.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/frame.hpp"
#include "exec/checkpoint_door.hpp"
#include "exec/folder_stream.hpp"
#include "exec/view_chunk.hpp"
#include "schema/rank_process.hpp"

namespace mesh::cli {
namespace {

Result<Payload> ask(int worker, const msg::RankMark& request) {
  Bytes frame;
  append_frame(frame, {.payload = request});
  FrameReader frames(max_door_frame_bytes);
  std::array<std::uint8_t, 4096> block;
  for (bool open = static_cast<bool>(write_all(worker, frame)); open;) {
    const ssize_t got = ::read(worker, block.data(), block.size());
    if (got > 0) frames.feed({block.data(), static_cast<std::size_t>(got)});
    const auto answer = frames.next();
    if (answer && *answer) return (*answer)->payload;
    open = answer && (got > 0 || (got < 0 && errno == EINTR));
  }
  return unavailable("the rank's worker has gone, so the checkpoint may not have been kept");
}

/// Returns the size of the files in the folder.
Result<std::uint64_t> pack(const std::string& folder, const std::string& path) {
  const auto packer = FolderPacker::survey(folder, folder + ".heads");
  if (!packer) return packer.error();
  const auto file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
  if (!file) return file.error();
  Bytes chunk;
  for (std::uint64_t offset = 0; offset < packer->stream_bytes(); offset += chunk.size()) {
    chunk.resize(std::min(view_chunk_bytes, packer->stream_bytes() - offset));
    if (const auto read = packer->read(offset, chunk); !read) return read.error();
    if (!write_all(file->get(), chunk)) {
      return failure("cannot write {}: {}; make room there, or save less", path, errno_text(errno));
    }
  }
  return packer->file_bytes();
}

Result<msg::RankMark> read_request(const Arguments& arguments) {
  msg::RankMark request{.shared = arguments.has("shared")};
  if (!arguments.operands.empty()) {
    request.name = arguments.operands.front();
    if (!is_checkpoint_name(request.name)) {
      return bad_input("'{}' cannot name a checkpoint; use 1 to {} letters, digits and . _ - : =",
                       request.name, max_checkpoint_name_bytes);
    }
  }
  return request;
}

Result<Exit> checkpoint(const Invocation& call) {
  // The first two ask a rank's whole process group to save, which this process is already doing.
  for (const int signal : {SIGUSR1, SIGUSR2, SIGXFSZ}) std::signal(signal, SIG_IGN);
  const auto request = read_request(call.arguments);
  if (!request) return request.error();
  std::string folder = variable("MESH_CHECKPOINT_DIR");
  folder.resize(folder.find_last_not_of('/') + 1);
  if (folder.empty()) {
    return bad_input(
        "this is no rank of a gang, since MESH_CHECKPOINT_DIR is not set; run it from a command "
        "that `mesh run -n N` has started");
  }
  const auto worker = connect_beside(folder);
  if (!worker) {
    return bad_input(
        "MESH_CHECKPOINT_DIR is not that of a running rank: {}; leave it as mesh set it",
        worker.error().message);
  }
  const auto turn = ask(worker->get(), *request);
  if (!turn) return turn.error();
  const auto granted = turn->as<msg::RankMark>();
  if (!granted)
    return bad_input("{}", turn->as<msg::RankMarked>().value_or(msg::RankMarked{}).failure);
  const auto bytes = pack(folder, granted->path);
  if (!bytes) return failure("the checkpoint was not taken: {}", bytes.error().message);
  const auto answer = ask(worker->get(), *granted);
  if (!answer) return answer.error();
  const auto marked = answer->as<msg::RankMarked>();
  if (!marked) return failure("the rank's worker is of another version than this `mesh`");
  if (!marked->failure.empty()) return failure("the checkpoint was not kept: {}", marked->failure);
  if (call.wants_json()) {
    call.console.print(to_json(Record{{"name", request->name.empty() ? Value{} : request->name},
                                      {"shared", request->shared},
                                      {"size_bytes", *bytes}}));
  }
  return Exit::success;
}

}  // namespace

Command checkpoint_command() {
  return {{.name = "checkpoint",
           .summary = "In a rank of a gang: mark its MESH_CHECKPOINT_DIR as a complete checkpoint",
           .operands = Operands::one,
           .operand_name = "[NAME]",
           .options = {{"shared", "", "Rank 0 alone saves, and every rank gets its folder back"},
                       json_option},
           .examples = {"mesh checkpoint step-100", "mesh checkpoint --shared"}},
          checkpoint};
}

}  // namespace mesh::cli
