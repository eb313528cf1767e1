// Each metric is its help, its type and a line for each series. Times are written in seconds.
#include "watch/metrics_text.hpp"

#include <fmt/core.h>

namespace mesh::cli {
namespace {

double in_seconds(std::uint64_t time_ns) {
  return static_cast<double>(time_ns) / 1e9;
}

}  // namespace

void MetricsText::begin(const Metric& metric, std::string_view type) {
  text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", metric.name, metric.help, type);
}

void MetricsText::gauge(const Metric& metric, std::uint64_t value) {
  begin(metric, "gauge");
  text_ += fmt::format("{} {}\n", metric.name, value);
}

void MetricsText::gauge(const Metric& metric, std::string_view label, const Labelled& values) {
  begin(metric, "gauge");
  for (const auto& [which, value] : values) {
    text_ += fmt::format("{}{{{}=\"{}\"}} {}\n", metric.name, label, which, value);
  }
}

void MetricsText::counter(const Metric& metric, std::uint64_t value) {
  begin(metric, "counter");
  text_ += fmt::format("{} {}\n", metric.name, value);
}

void MetricsText::gauge_of_time(const Metric& metric, std::uint64_t value_ns) {
  begin(metric, "gauge");
  text_ += fmt::format("{} {}\n", metric.name, in_seconds(value_ns));
}

void MetricsText::counter_of_time(const Metric& metric, std::uint64_t value_ns) {
  begin(metric, "counter");
  text_ += fmt::format("{} {}\n", metric.name, in_seconds(value_ns));
}

void MetricsText::histogram_of_time(const Metric& metric, std::span<const std::uint64_t> bounds_ns,
                                    std::span<const std::uint64_t> counts, std::uint64_t sum_ns) {
  begin(metric, "histogram");
  std::uint64_t so_far = 0;
  for (std::size_t bucket = 0; bucket < counts.size(); ++bucket) {
    so_far += counts[bucket];
    if (bucket >= bounds_ns.size()) continue;
    text_ += fmt::format("{}_bucket{{le=\"{}\"}} {}\n", metric.name, in_seconds(bounds_ns[bucket]),
                         so_far);
  }
  text_ += fmt::format("{0}_bucket{{le=\"+Inf\"}} {1}\n{0}_sum {2}\n{0}_count {1}\n", metric.name,
                       so_far, in_seconds(sum_ns));
}

}  // namespace mesh::cli
