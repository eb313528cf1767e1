// The user names that a client's certificate can carry.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "base/error.hpp"

namespace mesh {

constexpr std::size_t max_client_name_bytes = 64;

inline Result<> check_client_name(std::string_view user) {
  const bool plain = std::all_of(user.begin(), user.end(), [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
           (letter >= '0' && letter <= '9') || letter == '.' || letter == '_' || letter == '-' ||
           letter == '@';
  });
  // Digits alone could be taken for a user's number.
  const bool named = user.find_first_not_of("0123456789") != std::string_view::npos;
  if (plain && named && user.size() <= max_client_name_bytes && user.front() != '-') return {};
  return bad_input(
      "that cannot name a user; give the login name on the fleet's hosts, of at most {} letters, "
      "digits, '.', '_', '-' and '@', that is not a number and does not start with '-'",
      max_client_name_bytes);
}

}  // namespace mesh
