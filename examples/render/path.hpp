// Follows one path from the eye through a scene, and adds up the light that it meets.
//
// At each surface it aims one ray at a light and bounces another. Either may find the same light,
// so each counts by how much likelier it was to do so (multiple importance sampling).
#pragma once

#include "lights.hpp"

namespace render {

class Path {
 public:
  MESH_SHARED Path(const Scene& scene, Ray ray, Sampler sampler)
      : scene_(scene), ray_(ray), sampler_(sampler) {}

  /// The radiance that arrives against the ray.
  MESH_SHARED Vec follow() {
    for (int bounce = 0; bounce < max_bounces && meet(scene_.trace(ray_)); ++bounce) {
      if (bounce < sure_bounces) continue;
      // A dim path mostly ends here, and counts for those that did when it goes on.
      const float chance = lesser(4 * carried_.largest(), 1.0F);
      if (sampler_.next().u >= chance) break;
      carried_ = carried_ * (1 / chance);
    }
    return gathered_;
  }

 private:
  static constexpr int max_bounces = 24;
  static constexpr int sure_bounces = 3;
  /// How far from its surface a ray starts, so that rounding cannot make it meet that again.
  static constexpr float clearance = 2e-4F;

  MESH_SHARED static float share(float own_density, float other_density) {
    const float ratio = other_density / own_density;
    return 1 / (1 + ratio * ratio);
  }

  MESH_SHARED void gather(Vec radiance) {
    const Vec light = carried_ * radiance;
    const float limit = since_diffuse_ > 1 ? scene_.caustic_limit : scene_.glare_limit;
    gathered_ = gathered_ + (light.largest() > limit ? light * (limit / light.largest()) : light);
  }

  /// False when the path has ended.
  MESH_SHARED bool meet(const Hit& hit) {
    if (hit.shape == nullptr) {
      gather(mix(scene_.horizon, scene_.zenith, greater(ray_.direction.y, 0.0F)));
      return false;
    }
    const Material& material = hit.shape->material;
    const Vec point = ray_.at(hit.distance);
    const Vec normal = hit.shape->normal(point);
    const bool outside = dot(normal, ray_.direction) < 0;
    if (material.finish == Finish::light) {
      if (outside) see_light(hit);
      return false;
    }
    if (since_diffuse_ > 0) ++since_diffuse_;
    if (material.finish == Finish::glass) {
      pass_glass(material, point, outside ? normal : -normal, outside);
      return true;
    }
    return reflect(material, point, outside ? normal : -normal);
  }

  MESH_SHARED void see_light(const Hit& hit) {
    float weight = 1;
    if (bounce_density_ > 0) {
      const Lighting lighting(scene_, ray_.origin);
      weight = share(bounce_density_, lighting.density(*hit.shape, ray_.direction, hit.distance));
    }
    gather(hit.shape->material.colour * weight);
  }

  MESH_SHARED void pass_glass(const Material& material, Vec point, Vec normal, bool entering) {
    const float ratio = entering ? glass_index : 1 / glass_index;
    const float cosine = -dot(normal, ray_.direction);
    const Refraction refraction = fresnel(cosine, ratio);
    bounce_density_ = 0;
    const float chance = entering ? chance_to_reflect(refraction.reflected) : refraction.reflected;
    if (sampler_.next().u < chance) {
      carried_ = carried_ * (refraction.reflected / chance);
      ray_ = {point + normal * clearance, unit(ray_.direction + normal * (2 * cosine))};
      return;
    }
    const Vec sideways = (ray_.direction + normal * cosine) * (1 / ratio);
    ray_ = {point - normal * clearance, unit(sideways - normal * refraction.cosine)};
    if (entering)
      carried_ = carried_ * material.colour * ((1 - refraction.reflected) / (1 - chance));
  }

  MESH_SHARED bool reflect(const Material& material, Vec point, Vec normal) {
    const Basis basis(normal);
    const Surface surface(material, basis.to_local(-ray_.direction));
    const Pair choice = sampler_.next();
    const bool gloss = surface.chooses_gloss(choice.u);
    if (!gloss && since_diffuse_ == 0) since_diffuse_ = 1;
    ray_.origin = point + normal * clearance;
    aim_at_light(surface, basis, choice.v);

    const Vec onward = surface.sample(gloss, sampler_.next());
    const Lobe::Value value = surface.towards(onward);
    if (!(value.density > 0)) return false;
    carried_ = carried_ * value.reflected * (1 / value.density);
    bounce_density_ = value.density;
    ray_.direction = unit(basis.to_world(onward));
    return true;
  }

  MESH_SHARED void aim_at_light(const Surface& surface, const Basis& basis, float choice) {
    const Pair random = sampler_.next();
    const Lighting lighting(scene_, ray_.origin);
    const Shape* light = lighting.choose(choice);
    if (light == nullptr) return;
    const Ray ray{ray_.origin, lighting.aim(*light, random)};
    const Lobe::Value value = surface.towards(basis.to_local(ray.direction));
    if (!(value.density > 0)) return;
    const float distance = light->distance(ray);
    if (distance == nowhere || scene_.trace(ray, distance, true).shape != nullptr) return;
    const float density = lighting.density(*light, ray.direction, distance);
    gather(light->material.colour * value.reflected * (share(density, value.density) / density));
  }

  const Scene& scene_;
  Ray ray_;
  Sampler sampler_;
  /// The share of the light along `ray_` that reaches the eye.
  Vec carried_ = grey(1);
  Vec gathered_;
  /// How likely the last bounce was; 0 if no ray was aimed at a light from there.
  float bounce_density_ = 0;
  /// Surfaces from the first diffuse one on.
  int since_diffuse_ = 0;
};

}  // namespace render
