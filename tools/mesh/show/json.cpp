// Renders records as JSON.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "show/escapes.hpp"
#include "show/record.hpp"

namespace mesh::cli {
namespace {

using Json = nlohmann::ordered_json;

Json object_of(const Record& record);

struct Converter {
  Json operator()(std::monostate /*nothing*/) const { return nullptr; }

  Json operator()(const Records& records) const {
    Json array = Json::array();
    for (const Record& record : records) array.push_back(object_of(record));
    return array;
  }

  template <class Plain>
  Json operator()(const Plain& value) const {
    return value;
  }
};

Json object_of(const Record& record) {
  Json object = Json::object();
  for (const Field& field : record) object[field.name] = std::visit(Converter{}, field.value);
  return object;
}

std::string text_of(const Json& json) {
  return with_unicode_escapes(json.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace

std::string to_json(const Record& record) {
  return text_of(object_of(record)) + "\n";
}

std::string to_json(const Records& records) {
  return text_of(Converter{}(records)) + "\n";
}

void append_json_string(std::string& line, std::string_view text) {
  const auto plain = [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
  };
  if (!std::all_of(text.begin(), text.end(), plain)) {
    line += text_of(std::string{text});
    return;
  }
  line += '"';
  line += text;
  line += '"';
}

}  // namespace mesh::cli
