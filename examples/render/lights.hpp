// Aims rays at a scene's area lights, and says how likely each such ray was.
#pragma once

#include "scene.hpp"

namespace render {

/// One minus the cosine of the angle from a sphere's centre to its edge, as a point sees it.
MESH_SHARED inline float cap_height(const Shape& ball, Vec point) {
  const Vec away = ball.centre - point;
  const float sine_square = lesser(ball.radius * ball.radius / dot(away, away), 1.0F);
  return sine_square / (1 + root(1 - sine_square));
}

/// Roughly how much of a light reaches a point. It is 0 only behind a rectangle.
MESH_SHARED inline float importance(const Shape& light, Vec point) {
  const float brightness = dot(light.material.colour, grey(1));
  if (light.form == Form::sphere) return brightness * 2 * pi * cap_height(light, point);
  const Vec away = point - light.centre;
  const float facing = 4 * dot(cross(light.along, light.across), away);
  const float square = dot(away, away) + dot(light.along, light.along);
  return brightness * greater(facing, 0.0F) / (square * root(square));
}

/// Chooses among the lights for one point, by their importance there.
class Lighting {
 public:
  MESH_SHARED Lighting(const Scene& scene, Vec point) : scene_(scene), point_(point) {
    for (int index = 0; index < scene.light_count(); ++index) {
      total_ += importance(scene.light(index), point);
    }
  }

  /// Null if none shines this way.
  MESH_SHARED const Shape* choose(float random) const {
    float sum = 0;
    for (int index = 0; index < scene_.light_count(); ++index) {
      sum += importance(scene_.light(index), point_);
      if (random * total_ < sum) return &scene_.light(index);
    }
    return nullptr;
  }

  /// Evenly over a rectangle's area, or over the directions in which a sphere is seen.
  MESH_SHARED Vec aim(const Shape& light, Pair random) const {
    const Vec away = light.centre - point_;
    if (light.form == Form::rectangle) {
      return unit(away + light.along * (2 * random.u - 1) + light.across * (2 * random.v - 1));
    }
    const float drop = random.v * cap_height(light, point_);
    const Vec local = on_circle(random.u) * root(drop * (2 - drop)) + Vec{0, 0, 1 - drop};
    return Basis(unit(away)).to_world(local);
  }

  /// How likely `choose` and `aim` are to give a direction that meets this light, per steradian.
  MESH_SHARED float density(const Shape& light, Vec direction, float distance) const {
    if (total_ == 0) return 0;
    const float chance = importance(light, point_) / total_;
    if (light.form == Form::sphere) return chance / (2 * pi * cap_height(light, point_));
    const float seen_area = -4 * dot(cross(light.along, light.across), direction);
    return chance * distance * distance / greater(seen_area, 1e-9F);
  }

 private:
  const Scene& scene_;
  Vec point_;
  float total_ = 0;
};

}  // namespace render
