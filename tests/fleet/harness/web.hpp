// Plain HTTP to a mesh-web on loopback: requests, streams of events, and `mesh web` itself.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "harness/fleet.hpp"

namespace mesh::test {

struct Response {
  int status = 0;
  /// The status line and the headers.
  std::string head;
  std::string body;

  /// Empty if there is none such.
  std::string header(const std::string& name) const;
  Json json() const { return Json::parse(body); }
};

class Site {
 public:
  /// As `mesh web` prints it.
  explicit Site(const std::string& printed);

  /// With the token.
  Response get(const std::string& path) const;
  /// Of an answer that must be 200.
  Json json(const std::string& path) const;
  /// With no token. Each header is "Name: value", and a Host among them replaces the usual one.
  Response request(const std::string& method, const std::string& path,
                   const Words& headers = {}) const;
  /// A connection on which these bytes have been sent.
  Descriptor connect(std::string_view bytes = {}) const;

  std::string address;
  /// As in http://127.0.0.1:8080.
  std::string origin;
  std::string token;
};

/// Runs `mesh web` until this object ends, which must be before the fleet does.
class Web : public Site {
 public:
  explicit Web(Fleet& fleet, const std::string& via = {}, const Words& flags = {});

  Process& process() { return *process_; }

 private:
  explicit Web(std::unique_ptr<Process> process);

  std::unique_ptr<Process> process_;
};

class Stream {
 public:
  /// The routes are not yet encoded, as in "jobs?limit=5".
  Stream(const Site& site, const Words& routes);

  /// The latest event of that watch, once there is one for which `holds` does.
  Json await(std::size_t watch, const std::function<bool(const Json&)>& holds = {});
  /// Waits until the server has ended the stream.
  void await_end();

 private:
  /// False at the end of the stream.
  bool take_chunk();

  Descriptor socket_;
  std::string unread_;
  std::map<std::size_t, std::string> latest_;
};

}  // namespace mesh::test
