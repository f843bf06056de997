#pragma once

#include <dlfcn.h>

#include <memory>
#include <string>

namespace nightbench {

// A library loaded with dlopen, since a machine may lack it. It is never unloaded.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& name)
      : handle_(::dlopen(name.c_str(), RTLD_NOW | RTLD_NODELETE), ::dlclose) {}

  explicit operator bool() const { return handle_ != nullptr; }
  // Looks up a function in the library or its dependencies. Returns null if there is none.
  template <class Function>
  Function* find(const char* name) const {
    return handle_ != nullptr ? reinterpret_cast<Function*>(::dlsym(handle_.get(), name)) : nullptr;
  }

 private:
  std::unique_ptr<void, int (*)(void*)> handle_;
};

}  // namespace nightbench
