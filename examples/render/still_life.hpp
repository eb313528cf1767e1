// The scene that the example renders: a lamp in a mesh of gold, among marbles on a dark table.
#pragma once

#include "scene.hpp"

namespace render {

/// A corner of the icosahedron whose edges have length 2.
MESH_SHARED inline Vec corner(int index) {
  const float one = index % 2 == 0 ? 1.0F : -1.0F;
  const float golden = index % 4 < 2 ? 1.618034F : -1.618034F;
  if (index < 4) return {0, one, golden};
  return index < 8 ? Vec{one, golden, 0} : Vec{golden, 0, one};
}

/// Twelve nodes and the thirty links between them, standing on three of the nodes.
MESH_SHARED inline void add_mesh(Scene& scene, Vec foot) {
  constexpr float scale = 0.78F;
  constexpr float node_radius = 0.17F;
  const Material gold{Finish::metal, {1.0F, 0.72F, 0.32F}, 0.09F};
  const Material pearl{Finish::varnished, {0.85F, 0.83F, 0.80F}, 0.03F};
  const Basis face(unit(grey(1)));
  const Vec turn = on_circle(0.035F);
  const Vec centre = foot + Vec{0, 1.511523F * scale + node_radius, 0};
  const auto node = [&](int index) {
    const Vec local = face.to_local(corner(index)) * scale;
    return centre + Vec{dot(local, turn), local.z, cross(turn, local).z};
  };
  for (int one = 0; one < 12; ++one) {
    scene.add(sphere(node(one), node_radius, pearl));
    for (int other = 0; other < one; ++other) {
      if (length(corner(one) - corner(other)) < 2.1F) {
        scene.add(rod(node(one), node(other), 0.042F, gold));
      }
    }
  }
  scene.add(sphere(centre, 0.27F, {Finish::light, Vec{1.0F, 0.4F, 0.1F} * 60}));
}

MESH_SHARED inline void add_marbles(Scene& scene) {
  const auto marble = [&](float x, float z, float radius, Material material) {
    scene.add(sphere({x, radius, z}, radius, material));
  };
  const Material clear{Finish::glass, grey(1)};
  const Material chrome{Finish::metal, {0.92F, 0.93F, 0.95F}, 0.005F};
  const Material copper{Finish::metal, {0.95F, 0.55F, 0.4F}, 0.16F};
  const Material red{Finish::varnished, {0.7F, 0.03F, 0.03F}};
  const Material teal{Finish::varnished, {0.02F, 0.36F, 0.42F}};
  const Material blue{Finish::varnished, {0.03F, 0.12F, 0.55F}};
  const Material chalk{Finish::diffuse, {0.8F, 0.78F, 0.74F}};
  marble(-2.75F, 0.7F, 0.9F, clear);
  marble(3.0F, -0.6F, 1.0F, chrome);
  marble(1.95F, 1.7F, 0.42F, red);
  marble(3.4F, 1.9F, 0.36F, {Finish::glass, {0.45F, 0.8F, 0.95F}});
  marble(-1.3F, 2.3F, 0.3F, teal);
  marble(0.55F, 2.75F, 0.2F, clear);
  marble(-3.5F, 2.5F, 0.24F, copper);
  marble(4.25F, 0.7F, 0.3F, chalk);
  marble(-4.75F, -1.6F, 0.5F, blue);
  marble(-2.6F, -3.6F, 0.6F, copper);
  marble(5.6F, -4.2F, 0.55F, teal);
  marble(-5.6F, -6.5F, 0.45F, red);
}

/// A light that faces the middle of the table.
MESH_SHARED inline Shape softbox(Vec centre, float width, float height, Vec radiance) {
  const Vec along = unit(cross({0, 1, 0}, -centre));
  return rectangle(centre, along * (width / 2), unit(cross(-centre, along)) * (height / 2),
                   {Finish::light, radiance});
}

/// Into an empty scene.
MESH_SHARED inline void build_still_life(Scene& scene) {
  scene.camera = {{0, 3.9F, 12.5F}, {0, 0.98F, 0.6F}, 0.37F, 0.11F};
  scene.zenith = {0.045F, 0.06F, 0.11F};
  scene.horizon = {0.012F, 0.028F, 0.07F};
  scene.glare_limit = 7;
  scene.caustic_limit = 1.5F;
  scene.add(
      rectangle({}, {0, 0, 60}, {60, 0, 0}, {Finish::varnished, {0.2F, 0.21F, 0.24F}, 0.012F}));
  scene.add(softbox({-6, 7, 4}, 5, 3.5F, Vec{0.72F, 0.86F, 1.0F} * 6));
  scene.add(softbox({8, 4.5F, -2.5F}, 1.6F, 5, Vec{0.35F, 0.62F, 1.0F} * 9));
  add_mesh(scene, {});
  add_marbles(scene);
  scene.finish();
}

}  // namespace render
