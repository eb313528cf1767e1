// Read-only JSON, behind a header that is quick to compile.
#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace mesh::test {

/// Text that is not JSON in UTF-8, a missing field and a value of another type all throw.
class Json {
 public:
  static Json parse(std::string_view text);
  static std::vector<Json> parse_lines(std::string_view text);

  bool has(const std::string& field) const;
  Json operator[](const std::string& field) const;
  std::vector<Json> elements() const;

  bool is_null() const;
  bool flag() const;
  std::int64_t number() const;
  double real() const;
  std::string text() const;
  std::string dump() const;

 private:
  explicit Json(std::shared_ptr<const nlohmann::json> value) : value_(std::move(value)) {}

  std::shared_ptr<const nlohmann::json> value_;
};

}  // namespace mesh::test
