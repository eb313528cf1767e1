// Points, directions and colours.
//
// The whole tracer uses only + - * / and sqrt, which IEEE 754 defines to the last bit. Built
// without fused multiply-adds, it gives the same bytes on every CPU and GPU.
#pragma once

#include <mesh/gpu.h>

namespace render {

constexpr float pi = 3.14159265F;

MESH_SHARED inline float root(float value) {
#ifdef __CUDA_ARCH__
  return __fsqrt_rn(value);
#else
  return __builtin_sqrtf(value);
#endif
}

template <class Number>
MESH_SHARED Number lesser(Number a, Number b) {
  return a < b ? a : b;
}

template <class Number>
MESH_SHARED Number greater(Number a, Number b) {
  return a > b ? a : b;
}

/// For a square that rounding may have taken below zero.
MESH_SHARED inline float root_or_zero(float value) {
  return root(greater(value, 0.0F));
}

struct Vec {
  float x = 0;
  float y = 0;
  float z = 0;

  MESH_SHARED Vec operator+(Vec other) const { return {x + other.x, y + other.y, z + other.z}; }
  MESH_SHARED Vec operator-(Vec other) const { return {x - other.x, y - other.y, z - other.z}; }
  MESH_SHARED Vec operator*(Vec other) const { return {x * other.x, y * other.y, z * other.z}; }
  MESH_SHARED Vec operator*(float scale) const { return {x * scale, y * scale, z * scale}; }
  MESH_SHARED Vec operator-() const { return {-x, -y, -z}; }
  MESH_SHARED float largest() const { return greater(x, greater(y, z)); }
  MESH_SHARED float smallest() const { return lesser(x, lesser(y, z)); }
};

MESH_SHARED inline Vec grey(float value) {
  return {value, value, value};
}

MESH_SHARED inline Vec lesser(Vec a, Vec b) {
  return {lesser(a.x, b.x), lesser(a.y, b.y), lesser(a.z, b.z)};
}

MESH_SHARED inline Vec greater(Vec a, Vec b) {
  return {greater(a.x, b.x), greater(a.y, b.y), greater(a.z, b.z)};
}

MESH_SHARED inline float dot(Vec a, Vec b) {
  return a.x * b.x + a.y * b.y + a.z * b.z;
}

MESH_SHARED inline Vec cross(Vec a, Vec b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

MESH_SHARED inline float length(Vec vector) {
  return root(dot(vector, vector));
}

MESH_SHARED inline Vec unit(Vec vector) {
  return vector * (1 / length(vector));
}

MESH_SHARED inline Vec mix(Vec from, Vec to, float share) {
  return from + (to - from) * share;
}

/// The cosine and sine, in x and y, of a fraction of a whole turn that is not negative.
MESH_SHARED inline Vec on_circle(float turns) {
  const int quarter = static_cast<int>(turns * 8 + 1) / 2;
  const float angle = (turns * 4 - static_cast<float>(quarter)) * (pi / 2);
  // Within an eighth of a turn, these terms of Taylor's series are as exact as a float.
  const float square = angle * angle;
  const float sine =
      angle * (1 - square * (1.0F / 6 - square * (1.0F / 120 - square * (1.0F / 5040))));
  const float cosine =
      1 - square * (0.5F - square * (1.0F / 24 - square * (1.0F / 720 - square * (1.0F / 40320))));
  const Vec turned = quarter % 2 == 0 ? Vec{cosine, sine, 0} : Vec{-sine, cosine, 0};
  return quarter % 4 < 2 ? turned : -turned;
}

/// Three axes at right angles, of which z is given.
struct Basis {
  Vec x;
  Vec y;
  Vec z;

  MESH_SHARED explicit Basis(Vec up) : z(up) {
    const float sign = up.z < 0 ? -1.0F : 1.0F;
    const float scale = -1 / (sign + up.z);
    const float both = up.x * up.y * scale;
    x = {1 + sign * up.x * up.x * scale, sign * both, -sign * up.x};
    y = {both, sign + up.y * up.y * scale, -up.y};
  }

  MESH_SHARED Vec to_local(Vec world) const {
    return {dot(world, x), dot(world, y), dot(world, z)};
  }
  MESH_SHARED Vec to_world(Vec local) const { return x * local.x + y * local.y + z * local.z; }
};

}  // namespace render
