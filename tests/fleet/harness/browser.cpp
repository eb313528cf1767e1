// Speaks the few WebDriver commands that the tests of the page need.
#include "harness/browser.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "harness/kept_ports.hpp"

namespace mesh::test {
namespace {

using Body = nlohmann::json;

/// The name that the WebDriver standard gives to the field with an element's id.
const std::string element_field = "element-6066-11e4-a52e-4f735466cecf";

Site site_of(Process& driver) {
  constexpr std::string_view mark = "started successfully on port ";
  std::string said;
  eventually("chromedriver listens", [&] {
    if (!driver.running()) {
      throw std::runtime_error("chromedriver did not start; `tools/setup --tests` installs it. " +
                               driver.err());
    }
    said = driver.out();
    return said.find(mark) != std::string::npos && said.ends_with('\n');
  });
  const int port = std::stoi(said.substr(said.find(mark) + mark.size()));
  return Site(fmt::format("http://127.0.0.1:{}/#token=", port));
}

std::string capabilities(const Scratch& home) {
  Words flags{"--headless",
              "--disable-gpu",
              "--disable-quic",
              "--no-first-run",
              "--disable-background-networking",
              "--disable-component-update",
              "--disable-sync",
              "--no-proxy-server",
              "--window-size=1280,800",
              "--user-data-dir=" + home / "profile"};
  // Chromium does not start as root with its sandbox.
  if (::geteuid() == 0) flags.emplace_back("--no-sandbox");
  Body body;
  body["capabilities"]["alwaysMatch"]["goog:chromeOptions"]["args"] = flags;
  body["capabilities"]["alwaysMatch"]["goog:loggingPrefs"]["browser"] = "SEVERE";
  return body.dump();
}

/// The driver keeps the connection open, so only the stated length tells where the body ends.
std::string body_from(const Descriptor& socket) {
  std::string text;
  for (;;) {
    if (const std::size_t end = text.find("\r\n\r\n"); end != std::string::npos) {
      constexpr std::string_view header = "Content-Length:";
      const std::size_t length = std::stoul(text.substr(text.find(header) + header.size()));
      if (text.size() >= end + 4 + length) return text.substr(end + 4);
    }
    pollfd wanted{.fd = socket.get(), .events = POLLIN};
    std::array<char, 16384> block{};
    const bool ready = ::poll(&wanted, 1, static_cast<int>(to_ms(2 * patience))) == 1;
    const ssize_t got = ready ? ::read(socket.get(), block.data(), block.size()) : 0;
    if (got <= 0) throw std::runtime_error("chromedriver did not finish its answer: " + text);
    text.append(block.data(), static_cast<std::size_t>(got));
  }
}

}  // namespace

// With port 0 the driver takes one that is free for IPv6, and ends if it is not free for IPv4.
Browser::Browser()
    : driver_({.argv = {"chromedriver", "--port=" + free_port()},
               .env = {"HOME=" + home_.path(), "TMPDIR=" + home_.path()}}),
      site_(site_of(driver_)) {
  session_ += "/" + command("POST", "", capabilities(home_))["sessionId"].text();
}

Browser::~Browser() {
  try {
    command("DELETE", "", "");
  } catch (const std::exception& error) {
    fmt::print(stderr, "the browser did not close: {}\n", error.what());
  }
}

Json Browser::command(const std::string& method, const std::string& path, const std::string& body) {
  const Descriptor socket = site_.connect(
      fmt::format("{} {}{} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {}\r\n\r\n{}", method,
                  session_, path, body.size(), body));
  const Body value = Body::parse(body_from(socket)).at("value");
  if (value.is_object() && value.contains("error")) {
    throw std::runtime_error(fmt::format("{} {}: {}", path, body, value.value("message", "")));
  }
  return Json::parse(value.dump());
}

void Browser::open(const std::string& address) {
  command("POST", "/url", Body{{"url", address}}.dump());
}

Json Browser::run(const std::string& script, const Words& arguments) {
  return command("POST", "/execute/sync", Body{{"script", script}, {"args", arguments}}.dump());
}

std::string Browser::text(const std::string& selector) {
  const std::string script =
      R"(return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent).join("\n"))";
  return run(script, {selector}).text();
}

std::int64_t Browser::count(const std::string& selector) {
  return run("return document.querySelectorAll(arguments[0]).length", {selector}).number();
}

void Browser::await(const std::string& expression, const Words& arguments) {
  try {
    eventually(fmt::format("{} with {}", expression, Body(arguments).dump()),
               [&] { return run("return Boolean(" + expression + ")", arguments).flag(); });
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{}\n---- the page\n{}\n---- its console\n{}",
                                         error.what(), run("return document.body.innerText").text(),
                                         Body(complaints()).dump(1)));
  }
}

void Browser::await_text(const std::string& selector, const std::string& words) {
  await(
      "[...document.querySelectorAll(arguments[0])]"
      ".some((e) => e.textContent.includes(arguments[1]))",
      {selector, words});
}

void Browser::await_count(const std::string& selector, std::int64_t wanted) {
  await(fmt::format("document.querySelectorAll(arguments[0]).length === {}", wanted), {selector});
}

std::string Browser::element(const std::string& selector) {
  await("document.querySelector(arguments[0])", {selector});
  const Body wanted{{"using", "css selector"}, {"value", selector}};
  return "/element/" + command("POST", "/element", wanted.dump())[element_field].text();
}

void Browser::click(const std::string& selector) {
  command("POST", element(selector) + "/click", "{}");
}

void Browser::type(const std::string& selector, const std::string& keys) {
  command("POST", element(selector) + "/value", Body{{"text", keys}}.dump());
}

void Browser::set_hidden(bool hidden) {
  command("POST", hidden ? "/window/minimize" : "/window/maximize", "{}");
  await(hidden ? "document.hidden" : "!document.hidden");
}

Words Browser::complaints() {
  Words found;
  for (const Json& entry : command("POST", "/se/log", R"({"type":"browser"})").elements()) {
    // A request that fails is no fault of the page, which is meant to outlast them.
    if (entry["source"].text() != "network") found.push_back(entry["message"].text());
  }
  return found;
}

}  // namespace mesh::test
