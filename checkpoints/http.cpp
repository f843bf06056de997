#include "checkpoints/http.h"

#include <curl/curl.h>

#include <exception>
#include <memory>

#include "base/build_info.h"
#include "base/error.h"
#include "base/folders.h"
#include "base/text.h"

namespace nightbench {
namespace {

struct Exchange {
  const HttpRequest& request;
  CURL* curl;
  HttpResponse response{};
  std::exception_ptr thrown{};

  int64_t status() const {
    long code = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
    return code;
  }

  static size_t on_header(const char* data, size_t /*one*/, size_t size, Exchange* self) {
    const std::string_view line(data, size);
    if (line.starts_with("HTTP/")) self->response.headers.clear();
    if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      self->response.headers[lowercase(line.substr(0, colon))] = trim(line.substr(colon + 1));
    }
    return size;
  }

  static size_t on_body(const char* data, size_t /*one*/, size_t size, Exchange* self) {
    try {
      const int64_t status = self->status();
      if (self->request.receive && (status == 200 || status == 206))
        self->request.receive(status, {data, size});
      return size;
    } catch (...) {
      self->thrown = std::current_exception();  // it must not unwind through libcurl
      return 0;
    }
  }
};

}  // namespace

HttpResponse http_exchange(const HttpRequest& request) {
  const std::unique_ptr<CURL, void (*)(CURL*)> owner(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = owner.get();
  if (curl == nullptr) throw environment_error("libcurl could not start");
  Exchange exchange{request, curl};
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, (std::string("nightbench/") + build_info::version).c_str());
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> json_type(
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all);
  if (request.json_body) {
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, json_type.get());
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.json_body->c_str());
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, 30L);
  } else {
    curl_easy_setopt(curl, request.receive ? CURLOPT_FOLLOWLOCATION : CURLOPT_NOBODY, 1L);
  }
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 20L);
  // Gives up after a minute with no byte.
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, 60L);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, &Exchange::on_header);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &exchange);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Exchange::on_body);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exchange);
  if (request.offset > 0) curl_easy_setopt(curl, CURLOPT_RANGE, fmt::format("{}-", request.offset).c_str());
  if (request.bearer_token) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, request.bearer_token->c_str());
  }
  const auto certificates = certificates_file();
  if (certificates) curl_easy_setopt(curl, CURLOPT_CAINFO, certificates->c_str());
  const CURLcode code = curl_easy_perform(curl);
  if (exchange.thrown) std::rethrow_exception(exchange.thrown);
  exchange.response.status = exchange.status();
  curl_off_t retry_after = 0;
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
  exchange.response.retry_after = retry_after;
  if (code != CURLE_OK) exchange.response.failure = curl_easy_strerror(code);
  return std::move(exchange.response);
}

}  // namespace nightbench
