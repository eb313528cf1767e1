// An answer to a request, and the status that each kind of error gets.
#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"

namespace mesh::web {

enum class Status {
  ok = 200,
  bad_request = 400,
  unauthorised = 401,
  forbidden = 403,
  not_found = 404,
  method_not_allowed = 405,
  too_many = 429,
  failed = 500,
  unavailable = 503
};

constexpr std::string_view json_type = "application/json";

struct Reply {
  Status status = Status::ok;
  std::string body;
  std::string_view type = json_type;
};

Reply refusal(Status status, std::string message);
Reply refusal(const Error& error);

}  // namespace mesh::web
