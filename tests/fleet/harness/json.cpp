// The one file of the harness that includes the JSON library.
#include "harness/json.hpp"

#include <nlohmann/json.hpp>
#include <stdexcept>

#include "harness/process.hpp"

namespace mesh::test {
namespace {

const nlohmann::json& expect(const nlohmann::json* value, bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error("expected " + what + ", and found " + value->dump());
  return *value;
}

}  // namespace

Json Json::parse(std::string_view text) {
  auto value = std::make_shared<const nlohmann::json>(nlohmann::json::parse(text, nullptr, false));
  if (value->is_discarded()) {
    throw std::runtime_error("this is not JSON: " + std::string{text.substr(0, 1000)});
  }
  return Json{std::move(value)};
}

std::vector<Json> Json::parse_lines(std::string_view text) {
  std::vector<Json> values;
  for (const std::string& line : lines_of(text)) values.push_back(parse(line));
  return values;
}

bool Json::has(const std::string& field) const {
  return value_->contains(field);
}

Json Json::operator[](const std::string& field) const {
  return Json{{value_, &expect(value_.get(), has(field), "the field " + field).at(field)}};
}

std::vector<Json> Json::elements() const {
  std::vector<Json> values;
  for (const nlohmann::json& value : expect(value_.get(), value_->is_array(), "an array")) {
    values.push_back(Json{{value_, &value}});
  }
  return values;
}

bool Json::is_null() const {
  return value_->is_null();
}

bool Json::flag() const {
  return expect(value_.get(), value_->is_boolean(), "true or false").get<bool>();
}

std::int64_t Json::number() const {
  return expect(value_.get(), value_->is_number_integer(), "an integer").get<std::int64_t>();
}

double Json::real() const {
  return expect(value_.get(), value_->is_number(), "a number").get<double>();
}

std::string Json::text() const {
  return expect(value_.get(), value_->is_string(), "a string").get<std::string>();
}

std::string Json::dump() const {
  return value_->dump();
}

}  // namespace mesh::test
