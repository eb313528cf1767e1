// Writes Prometheus' text format, version 0.0.4.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace mesh::cli {

/// Names, help and labels are written as they are, so none may come from a user.
class MetricsText {
 public:
  struct Metric {
    std::string_view name;
    std::string_view help;
  };
  using Labelled = std::vector<std::pair<std::string_view, std::uint64_t>>;

  void gauge(const Metric& metric, std::uint64_t value);
  void gauge(const Metric& metric, std::string_view label, const Labelled& values);
  void counter(const Metric& metric, std::uint64_t value);
  void gauge_of_time(const Metric& metric, std::uint64_t value_ns);
  void counter_of_time(const Metric& metric, std::uint64_t value_ns);
  /// `counts` are of single buckets, and those past the bounds have no bound.
  void histogram_of_time(const Metric& metric, std::span<const std::uint64_t> bounds_ns,
                         std::span<const std::uint64_t> counts, std::uint64_t sum_ns);

  const std::string& text() const { return text_; }

 private:
  void begin(const Metric& metric, std::string_view type);

  std::string text_;
};

}  // namespace mesh::cli
