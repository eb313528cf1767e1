// Speaks just enough HTTP/1.1, with none of the server's code.
#include "harness/web.hpp"

#include <fmt/core.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <stdexcept>

namespace mesh::test {
namespace {

/// False at the end of the connection.
bool receive(const Descriptor& socket, std::string& text) {
  pollfd wanted{.fd = socket.get(), .events = POLLIN};
  if (::poll(&wanted, 1, static_cast<int>(to_ms(patience))) != 1) {
    throw std::runtime_error("gave up waiting for the web server");
  }
  std::array<char, 16384> block{};
  const ssize_t got = ::read(socket.get(), block.data(), block.size());
  if (got > 0) text.append(block.data(), static_cast<std::size_t>(got));
  return got > 0;
}

/// The body is only as much as came with the head.
Response receive_head(const Descriptor& socket) {
  std::string text;
  while (text.find("\r\n\r\n") == std::string::npos) {
    if (!receive(socket, text)) throw std::runtime_error("the web server hung up after: " + text);
  }
  const std::size_t end = text.find("\r\n\r\n");
  return {std::stoi(text.substr(text.find(' '))), text.substr(0, end + 2), text.substr(end + 4)};
}

std::string request_text(const std::string& method, const std::string& path, Words headers) {
  const auto is_host = [](const std::string& header) { return header.starts_with("Host:"); };
  if (std::ranges::none_of(headers, is_host)) headers.emplace_back("Host: 127.0.0.1");
  std::string text = fmt::format("{} {} HTTP/1.1\r\nConnection: close\r\n", method, path);
  for (const std::string& header : headers) text += header + "\r\n";
  return text + "\r\n";
}

std::string first_line_of(Process& process) {
  eventually("`mesh web` prints its address", [&] {
    const bool ended = !process.running();
    if (process.out().ends_with('\n')) return true;
    if (ended) throw std::runtime_error("`mesh web` failed: " + process.err());
    return false;
  });
  return process.out();
}

}  // namespace

std::string Response::header(const std::string& name) const {
  const std::string opening = "\r\n" + name + ": ";
  const std::size_t found = head.find(opening);
  if (found == std::string::npos) return {};
  const std::size_t start = found + opening.size();
  return head.substr(start, head.find('\r', start) - start);
}

Site::Site(const std::string& printed) : address(printed.substr(0, printed.find('\n'))) {
  constexpr std::string_view mark = "/#token=";
  const std::size_t at = address.find(mark);
  if (at == std::string::npos) throw std::runtime_error("not an address with a token: " + printed);
  origin = address.substr(0, at);
  token = address.substr(at + mark.size());
}

Descriptor Site::connect(std::string_view bytes) const {
  const auto port = static_cast<std::uint16_t>(std::stoi(origin.substr(origin.rfind(':') + 1)));
  const sockaddr_in server{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&server), sizeof server) != 0 ||
      ::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) < 0) {
    throw std::runtime_error("cannot reach " + origin);
  }
  return socket;
}

Response Site::request(const std::string& method, const std::string& path,
                       const Words& headers) const {
  const Descriptor socket = connect(request_text(method, path, headers));
  Response response = receive_head(socket);
  while (receive(socket, response.body)) continue;
  return response;
}

Response Site::get(const std::string& path) const {
  return request("GET", path, {"Authorization: Bearer " + token});
}

Json Site::json(const std::string& path) const {
  const Response response = get(path);
  if (response.status == 200) return response.json();
  throw std::runtime_error(fmt::format("{} gave {}: {}", path, response.status, response.body));
}

Web::Web(Fleet& fleet, const std::string& via, const Words& flags)
    : Web(std::make_unique<Process>(fleet.client(Words{"web"} + flags, via))) {}

Web::Web(std::unique_ptr<Process> process)
    : Site(first_line_of(*process)), process_(std::move(process)) {}

Stream::Stream(const Site& site, const Words& routes) {
  std::string path = "/api/v1/stream?";
  for (const std::string& route : routes) {
    path += "&watch=";
    for (const char letter : route)
      path += fmt::format("%{:02x}", static_cast<std::uint8_t>(letter));
  }
  socket_ = site.connect(request_text("GET", path, {"Authorization: Bearer " + site.token}));
  Response response = receive_head(socket_);
  if (response.status != 200) throw std::runtime_error("the stream was refused: " + response.head);
  unread_ = std::move(response.body);
}

/// The server puts only whole events into a chunk.
bool Stream::take_chunk() {
  while (unread_.find("\r\n") == std::string::npos) {
    if (!receive(socket_, unread_)) return false;
  }
  const std::size_t start = unread_.find("\r\n") + 2;
  const std::size_t size = std::stoul(unread_, nullptr, 16);
  while (unread_.size() < start + size + 2) {
    if (!receive(socket_, unread_)) return false;
  }
  std::size_t watch = 0;
  for (const std::string& line : lines_of(unread_.substr(start, size))) {
    if (line.starts_with("event: ")) watch = std::stoul(line.substr(line.find(' ')));
    if (line.starts_with("data: ")) latest_[watch] = line.substr(line.find(' '));
  }
  unread_.erase(0, start + size + 2);
  return size != 0;
}

Json Stream::await(std::size_t watch, const std::function<bool(const Json&)>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!latest_.contains(watch) || (holds && !holds(Json::parse(latest_[watch])))) {
    if (std::chrono::steady_clock::now() > deadline || !take_chunk()) {
      throw std::runtime_error("the awaited event did not come; the last was: " + latest_[watch]);
    }
  }
  return Json::parse(latest_[watch]);
}

void Stream::await_end() {
  eventually("the stream ends", [this] { return !take_chunk(); });
}

}  // namespace mesh::test
