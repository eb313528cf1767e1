// Any bytes as the files that an item returns: nothing changes outside the folder that takes them,
// nothing in it is replaced, and no link in it leads out.
#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>
#include <memory>

#include "base/files.hpp"
#include "exec/folder_stream.hpp"
#include "exec/out_folder.hpp"
#include "exec/service_files.hpp"
#include "target.hpp"

namespace mesh::fuzz {
namespace {

/// `outer/file`, and `outer/out` with a file of the user's and two links to what is beside it.
class Yard {
 public:
  Yard() {
    // Folders come and go many times quicker in memory.
    root_ = ::access("/dev/shm", W_OK) == 0 ? "/dev/shm/mesh-fuzz-XXXXXX" : "/tmp/mesh-fuzz-XXXXXX";
    invariant(::mkdtemp(root_.data()) != nullptr && ::mkdir(outer().c_str(), 0700) == 0 &&
                  ::mkdir(out().c_str(), 0700) == 0 &&
                  ::symlink("..", (out() + "/up").c_str()) == 0 &&
                  ::symlink("../file", (out() + "/beside").c_str()) == 0 &&
                  replace_file(outer() + "/file", as_bytes("outer")) &&
                  replace_file(out() + "/mine", as_bytes("mine")),
              "there is a temporary folder");
  }
  Yard(const Yard&) = delete;
  Yard& operator=(const Yard&) = delete;
  ~Yard() { static_cast<void>(remove_tree(root_)); }

  std::string outer() const { return root_ + "/outer"; }
  std::string out() const { return outer() + "/out"; }

  void check_and_clear() const {
    invariant(names_in(root_).size() == 1 && names_in(outer()).size() == 2 &&
                  holds(outer() + "/file", "outer"),
              "nothing changes outside");
    invariant(holds(out() + "/mine", "mine"), "no file is replaced");
    for (const std::string& name : names_in(out())) {
      if (name == "up" || name == "beside" || name == "mine") continue;
      invariant(static_cast<bool>(remove_tree(out() + "/" + name)), "all can be removed");
    }
  }

 private:
  static bool holds(const std::string& path, std::string_view text) {
    const auto content = read_file(path, 100);
    return content && *content == text;
  }

  std::string root_;
};

/// A link may lead on through one of the user's own, which is the user's business.
void check_link(const Yard& yard, const std::string& path) {
  const std::string whole = yard.out() + "/" + path;
  std::string target(FolderEntry::longest_path_bytes, '\0');
  if (::readlink(whole.c_str(), target.data(), target.size()) < 0) return;
  const std::unique_ptr<char, void (*)(void*)> end(::realpath(whole.c_str(), nullptr), std::free);
  const bool by_the_users =
      target.find("up") != std::string::npos || target.find("beside") != std::string::npos;
  invariant(
      !end || by_the_users || std::string_view{end.get()}.find("/outer/out") != std::string::npos,
      "no link leads outside");
}

void check(ByteView stream) {
  static const Yard yard;
  const auto fill = [&](Descriptor empty) {
    FolderUnpacker unpacker(std::move(empty), {"the folder", false});
    const std::size_t half = stream.size() / 2;
    Result<> done = unpacker.feed(stream.first(half));
    if (done) done = unpacker.feed(stream.subspan(half));
    return done ? unpacker.finish() : done;
  };
  const auto tell = [&](const Arrival& arrival) {
    if (arrival.fate == Arrival::Fate::written) check_link(yard, arrival.path);
  };
  UnsyncedFiles unsynced;
  static_cast<void>(OutFolder::open(yard.out(), unsynced)->take(fill, "mark", tell));
  yard.check_and_clear();
}

struct Piece {
  mode_t type = 0;
  std::string path;
  std::string body;
};

std::string stream_of(const std::vector<Piece>& pieces) {
  Bytes bytes;
  FolderEntry{.mode = S_IFDIR | 0755}.append_to(bytes);
  for (const auto& [type, path, body] : pieces) {
    FolderEntry{.mode = type | 0755U, .path_bytes = path.size(), .content_bytes = body.size()}
        .append_to(bytes);
    for (const char letter : path + body) bytes.push_back(static_cast<std::uint8_t>(letter));
  }
  FolderEntry{}.append_to(bytes);
  return std::string{as_text(bytes)};
}

}  // namespace

std::vector<std::string> seeds() {
  return {stream_of({{S_IFDIR, "d"}, {S_IFREG, "d/f", "text"}, {S_IFLNK, "d/l", "../mine"}}),
          stream_of({{S_IFREG, "mine", "theirs"}, {S_IFREG, "beside", "theirs"}}),
          stream_of({{S_IFDIR, "up"}, {S_IFREG, "up/file", "theirs"}}),
          stream_of({{S_IFLNK, "a", "."}, {S_IFLNK, "b", "a/.."}, {S_IFLNK, "c", "../file"}}),
          stream_of({{S_IFLNK, "l", "../../.."}, {S_IFREG, "l/new", "theirs"}}),
          stream_of({{S_IFREG, "../../../new", "theirs"}})};
}

}  // namespace mesh::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  mesh::fuzz::check({data, size});
  return 0;
}
