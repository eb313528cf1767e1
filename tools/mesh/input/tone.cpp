// Refuses at the submit what would keep a picture from being written at the end.
#include "input/tone.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cmath>

#include "images/picture.hpp"
#include "input/job_draft.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

Result<std::string> picture_path(const std::string& text) {
  if (!text.ends_with(".png") && !text.ends_with(".PNG")) {
    return bad_input("'{}' does not end in .png, and a picture is written as PNG; rename it", text);
  }
  auto path = absolute_path(text);
  if (!path) return path;
  const std::string folder = path->substr(0, path->rfind('/') + 1);
  if (::access(folder.c_str(), W_OK | X_OK) != 0) {
    const int cause = errno;
    return bad_input("cannot write in {}: {}; {}", folder, errno_text(cause),
                     cause == ENOENT ? "make that folder first" : "choose another folder");
  }
  struct stat about {};
  if (::stat(path->c_str(), &about) == 0) {
    if (!S_ISREG(about.st_mode)) return bad_input("{} is not a plain file; choose another", *path);
  } else if (errno == ENAMETOOLONG) {
    return bad_input("the name '{}' is too long; choose another", shortened(text, 60));
  }
  return path;
}

}  // namespace

Result<double> parse_exposure(const std::string& text) {
  const std::string_view digits = std::string_view{text}.substr(text.starts_with('+') ? 1 : 0);
  double stops = 0;
  const auto parsed = std::from_chars(digits.begin(), digits.end(), stops);
  if (parsed.ec != std::errc{} || parsed.ptr != digits.end() ||
      !(std::abs(stops) <= Tone::max_stops)) {
    return bad_input("'{0}' is not an exposure; give stops from -{1} to {1}, such as 1.5 or -2",
                     shortened(text, 60), Tone::max_stops);
  }
  return stops;
}

Result<msg::ToneCurve> parse_curve(const std::string& text) {
  for (const msg::ToneCurve curve : wire::EnumValuesToneCurve()) {
    if (text == wire::EnumNameToneCurve(curve)) return curve;
  }
  return bad_input("'{}' is not a curve; choose aces, reinhard or linear", shortened(text, 60));
}

Result<> read_image(const Arguments& arguments, msg::JobSpec& spec) {
  if (!arguments.has("image")) {
    if (!arguments.has("exposure") && !arguments.has("curve")) return {};
    return bad_input("--exposure and --curve are for a picture; add --image or leave them out");
  }
  if (!arguments.has("program")) {
    return bad_input("--image is for a program whose payloads are tiles; add --program");
  }
  if (arguments.has("out")) {
    return bad_input("--image takes the items' payloads, so --out would get none; keep one");
  }
  auto path = picture_path(arguments.text("image"));
  if (!path) return in_option("image", path.error());
  spec.image = std::move(*path);
  if (!arguments.has("mode")) spec.keep = msg::Keep::count;
  if (arguments.has("exposure")) {
    const auto stops = parse_exposure(arguments.text("exposure"));
    if (!stops) return in_option("exposure", stops.error());
    spec.exposure = *stops;
  }
  if (arguments.has("curve")) {
    const auto curve = parse_curve(arguments.text("curve"));
    if (!curve) return in_option("curve", curve.error());
    spec.curve = *curve;
  }
  return {};
}

}  // namespace mesh::cli
