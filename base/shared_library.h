#pragma once

#include <dlfcn.h>

#include <memory>
#include <string>

namespace nightbench {

// A library that a machine may lack, so that the program cannot be linked to it. It is never unloaded.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& name)
      : handle_(::dlopen(name.c_str(), RTLD_NOW | RTLD_NODELETE), ::dlclose) {}

  explicit operator bool() const { return handle_ != nullptr; }
  // From it or the libraries that it uses. Null if there is none.
  template <class Function>
  Function* find(const char* name) const {
    return handle_ != nullptr ? reinterpret_cast<Function*>(::dlsym(handle_.get(), name)) : nullptr;
  }

 private:
  std::unique_ptr<void, int (*)(void*)> handle_;
};

}  // namespace nightbench
