// Headless Chromium, driven by WebDriver through a chromedriver on loopback. Both come from PATH.
#pragma once

#include <string>

#include "harness/web.hpp"

namespace mesh::test {

/// Selectors are CSS. A dialog that a page opens makes the next call throw. It must end before the
/// fleet does.
class Browser {
 public:
  Browser();
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;
  ~Browser();

  void open(const std::string& address);
  /// What the body of a JavaScript function returns.
  Json run(const std::string& script, const Words& arguments = {});
  /// The text of everything that matches, one to a line.
  std::string text(const std::string& selector);
  std::int64_t count(const std::string& selector);

  /// Waits until the expression is true. Like the next two, it fails with what the page then says.
  void await(const std::string& expression, const Words& arguments = {});
  void await_text(const std::string& selector, const std::string& words);
  void await_count(const std::string& selector, std::int64_t wanted);

  /// With the mouse and the keyboard, once there is such an element.
  void click(const std::string& selector);
  void type(const std::string& selector, const std::string& keys);

  /// Minimizes the window, or brings it back.
  void set_hidden(bool hidden);
  /// What scripts threw and what the content security policy refused, since the last call.
  Words complaints();

 private:
  Json command(const std::string& method, const std::string& path, const std::string& body);
  std::string element(const std::string& selector);

  Scratch home_;
  Process driver_;
  Site site_;
  std::string session_ = "/session";
};

}  // namespace mesh::test
