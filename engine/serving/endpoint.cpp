#include "engine/serving/endpoint.h"

#include <curl/curl.h>

#include <algorithm>

#include "base/build_info.h"
#include "base/folders.h"
#include "base/json.h"
#include "base/quick_json.h"
#include "base/text.h"
#include "engine/serving/reply_reader.h"

namespace nightbench {
namespace {

struct Reception {
  std::string& body;
  size_t most_bytes;
};

size_t keep_answer(char* data, size_t /*one*/, size_t size, void* reception) {
  const auto& [body, most_bytes] = *static_cast<Reception*>(reception);
  return body.append(data, size).size() <= most_bytes ? size : 0;
}

int is_cancelled(void* cancel, curl_off_t /*unused*/, curl_off_t /*unused*/, curl_off_t /*unused*/,
                 curl_off_t /*unused*/) {
  return static_cast<const Wakeup*>(cancel)->raised() ? 1 : 0;
}

}  // namespace

std::string HttpAnswer::describe() const {
  return failure.value_or(fmt::format("HTTP {}: {}", status, excerpt_of(body)));
}

Endpoint::Endpoint(std::string root, const std::optional<std::string>& key) : root_(std::move(root)) {
  // With an empty Expect, libcurl sends a long prompt without first waiting for the server's leave.
  std::vector<std::string> lines = {"Content-Type: application/json",
                                    "Expect:", fmt::format("User-Agent: nightbench/{}", build_info::version)};
  if (key) {
    if (printable(trim(*key)) != trim(*key)) throw input_error("the API key has a control character in it");
    lines.push_back(fmt::format("Authorization: Bearer {}", trim(*key)));
  }
  curl_slist* list = nullptr;
  for (const std::string& line : lines) list = curl_slist_append(list, line.c_str());
  headers_ = std::shared_ptr<curl_slist>(list, curl_slist_free_all);
}

void Endpoint::aim(void* curl, const std::string& path) const {
  curl_easy_setopt(curl, CURLOPT_URL, (root_ + path).c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers_.get());
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  // HTTP/2 would put all streams on one connection, behind the server's limit for that.
  curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  curl_easy_setopt(curl, CURLOPT_DNS_CACHE_TIMEOUT, -1L);
  static const auto certificates = certificates_file();
  if (certificates) curl_easy_setopt(curl, CURLOPT_CAINFO, certificates->c_str());
}

HttpAnswer Endpoint::ask(const std::string& path, Seconds timeout, const Wakeup& cancel,
                         const std::optional<std::string>& json, size_t most_bytes) const {
  const std::unique_ptr<CURL, void (*)(CURL*)> owner(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = owner.get();
  if (curl == nullptr) throw environment_error("libcurl could not start");
  HttpAnswer answer;
  aim(curl, path);
  if (json) curl_easy_setopt(curl, CURLOPT_POSTFIELDS, json->c_str());
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(std::clamp(1000 * timeout, 1.0, 1e9)));
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_answer);
  Reception reception{answer.body, most_bytes};
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reception);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_cancelled);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &cancel);
  if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK)
    answer.failure = code == CURLE_WRITE_ERROR
                         ? fmt::format("the answer is longer than {} MiB", most_bytes >> 20)
                         : curl_easy_strerror(code);
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  answer.status = status;
  return answer;
}

std::optional<std::string> text_in_json(const std::string& json, const std::string& key) {
  const Json object = parse_json_quickly(json).value_or(Json());
  if (!object.contains(key) || !object.at(key).is_string()) return std::nullopt;
  return shorten(object.at(key).get<std::string>(), 200);
}

}  // namespace nightbench
