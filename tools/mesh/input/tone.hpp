// The options that ask for a picture, and say how its light is shown.
#pragma once

#include <string>

#include "input/arguments.hpp"
#include "schema/work.hpp"

namespace mesh::cli {

constexpr Option image_option{"image", "FILE.png", "Assemble the items' tiles into this picture"};
constexpr Option exposure_option{"exposure", "STOPS",
                                 "Double the picture's light this many times (default 0)"};
constexpr Option curve_option{"curve", "NAME",
                              "The picture's tone curve: aces (default), reinhard or linear"};

Result<double> parse_exposure(const std::string& text);
Result<msg::ToneCurve> parse_curve(const std::string& text);

/// Reads those three options, once the spec has its mode.
Result<> read_image(const Arguments& arguments, msg::JobSpec& spec);

}  // namespace mesh::cli
