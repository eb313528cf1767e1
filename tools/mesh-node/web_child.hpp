// The member's web server: the program mesh-web, kept running as a child on a port that is held
// here.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <thread>

#include "base/bytes.hpp"
#include "base/state_folder.hpp"
#include "options.hpp"
#include "schema/web.hpp"

namespace mesh {

/// The child ends with this object, or with this process.
class WebChild {
 public:
  /// Nothing for a member without --http. Flags that were given must work, and are then remembered;
  /// if remembered ones do not, the member goes on without.
  static Result<std::unique_ptr<WebChild>> start(const StateFolder& folder,
                                                 const NodeOptions& options);

  WebChild(StateFolder folder, msg::WebSetup setup);
  WebChild(const WebChild&) = delete;
  WebChild& operator=(const WebChild&) = delete;
  ~WebChild();

  const std::string& origin() const { return origin_; }
  const Bytes& secret() const { return setup_.secret; }

 private:
  Result<> open(const std::string& last_listen);
  /// Returns the child's origin, once it serves.
  Result<std::string> launch();
  Result<> spawn(int line);
  void keep_running();
  void bury();

  StateFolder folder_;
  msg::WebSetup setup_;
  std::string origin_;
  Descriptor listener_;
  /// The child's stdin. It gets the setup and says one line, and closes when the child dies.
  Descriptor line_;
  Descriptor stop_;
  pid_t child_ = 0;
  std::thread keeper_;
};

}  // namespace mesh
