// One of NVIDIA's shared libraries, loaded at run time.
#pragma once

#include <dlfcn.h>

#include <string>

namespace mesh::gpu {

/// Never unloaded, because these libraries start threads of their own.
class Library {
 public:
  explicit Library(const std::string& name) : handle_(::dlopen(name.c_str(), RTLD_NOW)) {
    if (handle_ == nullptr) problem_ = ::dlerror();
  }

  /// Null if there is no such function.
  template <class Function>
  void find(Function*& function, const char* symbol) const {
    function = handle_ == nullptr ? nullptr : reinterpret_cast<Function*>(::dlsym(handle_, symbol));
  }

  template <class Function>
  void require(Function*& function, const char* symbol) {
    find(function, symbol);
    if (function == nullptr && problem_.empty()) problem_ = std::string{"it lacks "} + symbol;
  }

  bool loaded() const { return handle_ != nullptr; }
  /// Empty if it is loaded, and has all that was required.
  const std::string& problem() const { return problem_; }

 private:
  void* handle_;
  std::string problem_;
};

}  // namespace mesh::gpu
