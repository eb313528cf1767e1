// Spheres, rods and rectangles, and where a ray meets them.
#pragma once

#include "material.hpp"
#include "vector.hpp"

namespace render {

/// Farther than anything in a scene.
constexpr float nowhere = 1e30F;

/// `direction` has length 1.
struct Ray {
  Vec origin;
  Vec direction;

  MESH_SHARED Vec at(float distance) const { return origin + direction * distance; }
};

enum class Form { sphere, rod, rectangle };

struct Shape {
  Form form = Form::sphere;
  Vec centre;
  /// From the centre to a rod's end, which is open, or to the middles of two sides of a rectangle.
  Vec along;
  Vec across;
  float radius = 0;
  Material material;

  /// To the first meeting ahead, or `nowhere`.
  MESH_SHARED float distance(const Ray& ray) const {
    const Vec from = ray.origin - centre;
    if (form == Form::rectangle) return to_rectangle(from, ray.direction);
    if (form == Form::sphere) return to_round(from, ray.direction);
    const float reach = to_round(off_axis(from), off_axis(ray.direction));
    return reach != nowhere && within(from + ray.direction * reach, along) ? reach : nowhere;
  }

  /// Outwards. A rectangle faces along `along` x `across`.
  MESH_SHARED Vec normal(Vec point) const {
    if (form == Form::rectangle) return unit(cross(along, across));
    return unit(form == Form::sphere ? point - centre : off_axis(point - centre));
  }

  /// From the centre to a corner of a box around it.
  MESH_SHARED Vec extent() const {
    return greater(along, -along) + greater(across, -across) + grey(radius);
  }

  MESH_SHARED static bool within(Vec offset, Vec half) {
    return greater(dot(offset, half), -dot(offset, half)) <= dot(half, half);
  }

  MESH_SHARED Vec off_axis(Vec vector) const {
    return vector - along * (dot(vector, along) / dot(along, along));
  }

  MESH_SHARED float to_rectangle(Vec from, Vec direction) const {
    const Vec facing = cross(along, across);
    const float height = dot(from, facing);
    const float speed = dot(direction, facing);
    if (height * speed >= 0) return nowhere;
    const float reach = -height / speed;
    const Vec point = from + direction * reach;
    return within(point, along) && within(point, across) ? reach : nowhere;
  }

  /// Works from the closest approach, which stays exact for a small shape that is far away.
  MESH_SHARED float to_round(Vec from, Vec direction) const {
    const float slowness = 1 / greater(dot(direction, direction), 1e-12F);
    const float closest = -dot(from, direction) * slowness;
    const Vec miss = from + direction * closest;
    const float inside = radius * radius - dot(miss, miss);
    if (inside <= 0) return nowhere;
    const float half_chord = root(inside * slowness);
    if (closest > half_chord) return closest - half_chord;
    return closest + half_chord > 0 ? closest + half_chord : nowhere;
  }
};

MESH_SHARED inline Shape sphere(Vec centre, float radius, Material material) {
  return {Form::sphere, centre, {}, {}, radius, material};
}

MESH_SHARED inline Shape rod(Vec from, Vec to, float radius, Material material) {
  return {Form::rod, mix(from, to, 0.5F), (to - from) * 0.5F, {}, radius, material};
}

/// `along` and `across` must be at right angles.
MESH_SHARED inline Shape rectangle(Vec centre, Vec along, Vec across, Material material) {
  return {Form::rectangle, centre, along, across, 0, material};
}

}  // namespace render
