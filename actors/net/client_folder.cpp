// Reads and writes a client's two files.
#include "net/client_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <sstream>

#include "base/files.hpp"
#include "base/formats.hpp"
#include "base/payload.hpp"

namespace mesh {
namespace {

constexpr std::uint32_t client_format = 1;
constexpr std::size_t max_file_bytes = std::size_t{64} << 10U;
/// Twice what a member tells of, which leaves room for some that were written by hand.
constexpr std::size_t max_addresses = 64;

}  // namespace

bool ClientFolder::is_logged_in() const {
  return ::access(identity().c_str(), F_OK) == 0;
}

Result<msg::ClientIdentity> ClientFolder::load() const {
  const auto content = read_file(identity(), max_file_bytes);
  if (!content) return content.error();
  auto client = decode<msg::ClientIdentity>(as_bytes(*content));
  if (client && client->format > client_format) {
    return newer_format(identity(), client->format, client_format);
  }
  if (!client || client->format == 0) {
    return failure("{} is damaged; run `mesh logout`, and `mesh login` with a new token",
                   identity());
  }
  return std::move(*client);
}

Result<> ClientFolder::save(msg::ClientIdentity client) const {
  client.format = client_format;
  return replace_file(identity(), encode(client).bytes());
}

Result<> ClientFolder::remove() const {
  for (const std::string& path : {identity(), addresses()}) {
    if (::unlink(path.c_str()) != 0 && errno != ENOENT) {
      return system_failure("cannot remove " + path);
    }
  }
  return sync_folder(folder.root);
}

Result<std::vector<std::string>> ClientFolder::load_addresses() const {
  const auto content = read_file(addresses(), max_file_bytes);
  std::istringstream words(content ? *content : "");
  std::vector<std::string> list;
  for (std::string word; list.size() < max_addresses && words >> word;) list.push_back(word);
  if (!list.empty()) return list;
  return failure("{}; write a member's HOST:PORT there",
                 content ? addresses() + " is empty" : content.error().message);
}

Result<> ClientFolder::save_addresses(const std::vector<std::string>& list) const {
  std::string text;
  for (const std::string& address : list) text += address + "\n";
  return replace_file(addresses(), as_bytes(text));
}

void ClientFolder::refresh_addresses(const std::vector<std::string>& list) const {
  const auto lock = open_file(identity(), O_RDONLY);
  if (!lock || ::flock(lock->get(), LOCK_EX | LOCK_NB) != 0) return;
  // In a folder that cannot be written, the old list goes on serving.
  static_cast<void>(save_addresses(list));
}

}  // namespace mesh
