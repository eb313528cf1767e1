// How surfaces scatter light. Directions are in a basis whose z is the normal, and point away.
#pragma once

#include "sampler.hpp"
#include "vector.hpp"

namespace render {

/// `varnished` is diffuse under a clear coat. A `light` shines with its colour, and reflects
/// nothing.
enum class Finish { diffuse, varnished, metal, glass, light };

struct Material {
  Finish finish = Finish::diffuse;
  Vec colour;
  /// Of metal and varnish: the usual slope of the surface's facets, above 0.
  float roughness = 0.01F;
};

constexpr float glass_index = 1.5F;

/// What becomes of light at a smooth boundary.
struct Refraction {
  float reflected = 1;
  /// Of the angle on the far side.
  float cosine = 0;
};

/// Fresnel's equations, unpolarised. `ratio` is the far side's refractive index over the near
/// one's.
MESH_SHARED inline Refraction fresnel(float cosine, float ratio) {
  const float far_square = 1 - (1 - cosine * cosine) / (ratio * ratio);
  if (far_square <= 0) return {};
  const float far = root(far_square);
  const float across = (cosine - ratio * far) / (cosine + ratio * far);
  const float along = (ratio * cosine - far) / (ratio * cosine + far);
  return {(across * across + along * along) / 2, far};
}

/// One way to reflect: Lambert's if `slope` is 0, or else off facets with the GGX distribution.
struct Lobe {
  Vec colour;
  float slope = 0;

  struct Value {
    /// The BRDF, times the cosine of the direction to the light.
    Vec reflected;
    /// How likely `sample` is to choose that direction, per steradian.
    float density = 0;
  };

  MESH_SHARED Value towards(Vec eye, Vec light) const {
    if (light.z <= 0 || eye.z <= 0) return {};
    if (slope == 0) return {colour * (light.z / pi), light.z / pi};
    const Vec facet = unit(eye + light);
    const float square = slope * slope;
    const float spread = facet.x * facet.x + facet.y * facet.y + square * facet.z * facet.z;
    const float density = square / (pi * spread * spread) * unmasked(eye) / (4 * eye.z);
    // Schlick's approximation: every metal is white at a glancing angle.
    const float glance = 1 - dot(eye, facet);
    const Vec tint = mix(colour, grey(1), glance * glance * glance * glance * glance);
    return {tint * (density * unmasked(light)), density};
  }

  MESH_SHARED Vec sample(Vec eye, Pair random) const {
    const Vec around = on_circle(random.u);
    if (slope == 0) return around * root(random.v) + Vec{0, 0, root(1 - random.v)};
    // Stretched to a slope of 1, the facets that the eye sees mirror it into a spherical cap.
    const Vec stretched = unit({eye.x * slope, eye.y * slope, eye.z});
    const float height = 1 - random.v * (1 + stretched.z);
    const Vec half = around * root_or_zero(1 - height * height) + Vec{0, 0, height} + stretched;
    const Vec facet = unit({half.x * slope, half.y * slope, greater(half.z, 1e-6F)});
    return facet * (2 * dot(eye, facet)) - eye;
  }

  /// The share of the facets that others do not hide from this direction, after Smith.
  MESH_SHARED float unmasked(Vec direction) const {
    const float square = slope * slope;
    return 2 * direction.z /
           (direction.z + root(square + (1 - square) * direction.z * direction.z));
  }
};

/// How often to follow a reflection that carries this share of the light. A faint one of a bright
/// light still shows, and would be grainy if it were followed as seldom as it is faint.
MESH_SHARED inline float chance_to_reflect(float reflected) {
  return greater(reflected, 0.3F);
}

/// The two lobes of a material that is neither glass nor a light, as one eye sees them.
class Surface {
 public:
  MESH_SHARED Surface(const Material& material, Vec eye)
      : eye_(eye), matte_{material.colour, 0}, gloss_{material.colour, material.roughness} {
    if (material.finish == Finish::metal) gloss_share_ = gloss_chance_ = 1;
    if (material.finish != Finish::varnished) return;
    gloss_.colour = grey(1);
    gloss_share_ = fresnel(eye.z, glass_index).reflected;
    gloss_chance_ = chance_to_reflect(gloss_share_);
  }

  MESH_SHARED bool chooses_gloss(float random) const { return random < gloss_chance_; }

  MESH_SHARED Vec sample(bool gloss, Pair random) const {
    return (gloss ? gloss_ : matte_).sample(eye_, random);
  }

  MESH_SHARED Lobe::Value towards(Vec light) const {
    const Lobe::Value matte = matte_.towards(eye_, light);
    if (gloss_chance_ == 0) return matte;
    const Lobe::Value gloss = gloss_.towards(eye_, light);
    return {matte.reflected * (1 - gloss_share_) + gloss.reflected * gloss_share_,
            matte.density * (1 - gloss_chance_) + gloss.density * gloss_chance_};
  }

 private:
  Vec eye_;
  Lobe matte_;
  Lobe gloss_;
  float gloss_share_ = 0;
  float gloss_chance_ = 0;
};

}  // namespace render
