// Puts a picture in its file's place, so that a reader finds the old one or all of the new.
#pragma once

#include <functional>
#include <string>

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace mesh {

/// Hands the picture's bytes, in order, to the function that it is given.
using PictureSource = std::function<Result<>(const std::function<Result<>(ByteView)>&)>;

Result<> replace_picture(const std::string& path, const PictureSource& source);

}  // namespace mesh
