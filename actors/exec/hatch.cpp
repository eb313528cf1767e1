// Each packet is an errno and, if that is 0, a descriptor.
#include "exec/hatch.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace mesh {
namespace {

struct Packet {
  Packet() = default;
  Packet(const Packet&) = delete;
  Packet& operator=(const Packet&) = delete;

  int error = 0;
  iovec part{&error, sizeof error};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &part,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

}  // namespace

HandedFile open_to_hand_over(const std::string& path) {
  constexpr mode_t readable = 0644;
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  // Only once, since a blob that has changed in any way is hashed again.
  if (!file || ::fstat(file.get(), &status) != 0 ||
      ((status.st_mode & ALLPERMS) != readable && ::fchmod(file.get(), readable) != 0)) {
    return {.error = errno};
  }
  return {.file = std::move(file)};
}

bool hand_over(int hatch, const HandedFile& handed) {
  Packet packet;
  packet.error = handed.error;
  if (handed.file) {
    cmsghdr* rights = CMSG_FIRSTHDR(&packet.header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof(int));
    const int number = handed.file.get();
    std::memcpy(CMSG_DATA(rights), &number, sizeof number);
  } else {
    packet.header.msg_controllen = 0;
  }
  return ::sendmsg(hatch, &packet.header, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

HandedFile take_from(int hatch) {
  Packet packet;
  ssize_t got = 0;
  do {
    got = ::recvmsg(hatch, &packet.header, MSG_CMSG_CLOEXEC);
  } while (got < 0 && errno == EINTR);
  if (got <= 0) return {.error = EPIPE};
  if (packet.error != 0) return {.error = packet.error};
  const cmsghdr* rights = CMSG_FIRSTHDR(&packet.header);
  if (rights == nullptr) return {.error = EMFILE};
  int number = -1;
  std::memcpy(&number, CMSG_DATA(rights), sizeof number);
  return {.file = Descriptor{number}};
}

}  // namespace mesh
