// A scene as plain data of a fixed size, with a tree of boxes that finds what a ray meets.
#pragma once

#include "shape.hpp"

// NOLINTBEGIN(modernize-avoid-c-arrays): a GPU has no std::array.
namespace render {

struct Camera {
  Vec position;
  /// The middle of the picture, which is in focus.
  Vec target;
  /// Half of the picture's width, over its distance.
  float spread = 1;
  float lens_radius = 0;
};

struct Hit {
  const Shape* shape = nullptr;
  float distance = nowhere;
};

class Scene {
 public:
  static constexpr int max_shapes = 192;
  static constexpr int max_lights = 8;

  Camera camera;
  /// The light from far away, straight up and at the horizon.
  Vec zenith;
  Vec horizon;
  /// The most that a path may bring from one light, and the most in a caustic: after a diffuse
  /// bounce and one more. Limits dim what is brightest a little, and spare the picture its specks.
  float glare_limit = nowhere;
  float caustic_limit = nowhere;

  /// False if there is no room. A light is a sphere or a rectangle.
  MESH_SHARED bool add(const Shape& shape) {
    const bool shines = shape.material.finish == Finish::light;
    if (shape_count_ == max_shapes || (shines && light_count_ == max_lights)) return false;
    if (shines) lights_[light_count_++] = shape_count_;
    order_[shape_count_] = shape_count_;
    shapes_[shape_count_++] = shape;
    return true;
  }

  /// Builds the tree. Call it after the last `add`.
  MESH_SHARED void finish() {
    node_count_ = greater(2 * shape_count_ - 1, 0);
    nodes_[0] = {{}, {}, 0, shape_count_};
    for (int index = 0; index < node_count_; ++index) {
      Node& node = nodes_[index];
      node = around(node.first, node.count);
      if (node.count == 1) continue;
      const int left = divide(node);
      nodes_[index + 1] = {{}, {}, node.first, left};
      nodes_[index + 2 * left] = {{}, {}, node.first + left, node.count - left};
    }
  }

  MESH_SHARED int light_count() const { return light_count_; }
  MESH_SHARED const Shape& light(int index) const { return shapes_[lights_[index]]; }

  /// The nearest shape within `reach`; with `any`, the first that is found.
  MESH_SHARED Hit trace(const Ray& ray, float reach = nowhere, bool any = false) const {
    const Vec slowness{inverse(ray.direction.x), inverse(ray.direction.y),
                       inverse(ray.direction.z)};
    Hit hit{nullptr, reach};
    for (int index = 0; index < node_count_;) {
      const Node& node = nodes_[index];
      const Vec to_low = (node.low - ray.origin) * slowness;
      const Vec to_high = (node.high - ray.origin) * slowness;
      const bool crosses = greater(lesser(to_low, to_high).largest(), 0.0F) <=
                           lesser(greater(to_low, to_high).smallest(), hit.distance);
      index += crosses ? 1 : 2 * node.count - 1;
      if (!crosses || node.count > 1) continue;
      const Shape& shape = shapes_[order_[node.first]];
      const float distance = shape.distance(ray);
      if (distance >= hit.distance) continue;
      hit = {&shape, distance};
      if (any) break;
    }
    return hit;
  }

 private:
  /// A box around `count` shapes of `order_`. Its 2 * count - 2 descendants follow it, so a walk
  /// needs no stack.
  struct Node {
    Vec low = grey(nowhere);
    Vec high = grey(-nowhere);
    int first = 0;
    int count = 0;

    MESH_SHARED void take(const Shape& shape) {
      // Even a flat shape's box has some depth.
      const Vec extent = shape.extent() + grey(1e-3F);
      low = lesser(low, shape.centre - extent);
      high = greater(high, shape.centre + extent);
      ++count;
    }

    /// Rays cross a box as often as its area is large.
    MESH_SHARED float cost() const {
      const Vec size = high - low;
      return dot(size, {size.y, size.z, size.x}) * static_cast<float>(count);
    }
  };

  MESH_SHARED static float inverse(float value) {
    return value < 1e-20F && value > -1e-20F ? 1e20F : 1 / value;
  }

  MESH_SHARED Node around(int first, int count) const {
    Node node;
    node.first = first;
    while (node.count < count) node.take(shapes_[order_[first + node.count]]);
    return node;
  }

  /// By place along one of the three axes, or else by size, which sets floors and walls apart.
  MESH_SHARED void sort(const Node& node, int way) {
    const auto key = [&](int shape) {
      const Vec centre = shapes_[shape].centre;
      const float keys[] = {centre.x, centre.y, centre.z, shapes_[shape].extent().largest()};
      return keys[way];
    };
    for (int next = node.first + 1; next < node.first + node.count; ++next) {
      const int shape = order_[next];
      int place = next;
      for (; place > node.first && key(order_[place - 1]) > key(shape); --place) {
        order_[place] = order_[place - 1];
      }
      order_[place] = shape;
    }
  }

  /// Orders a node's shapes for the cheapest division, and returns how many go to the left.
  MESH_SHARED int divide(const Node& node) {
    float cheapest = nowhere;
    int best_way = 0;
    int best_left = 1;
    for (int way = 0; way < 4; ++way) {
      sort(node, way);
      float right_costs[max_shapes];
      for (Node right; right.count < node.count - 1;) {
        right.take(shapes_[order_[node.first + node.count - 1 - right.count]]);
        right_costs[right.count] = right.cost();
      }
      for (Node left; left.count < node.count - 1;) {
        left.take(shapes_[order_[node.first + left.count]]);
        const float cost = left.cost() + right_costs[node.count - left.count];
        if (cost >= cheapest) continue;
        cheapest = cost;
        best_way = way;
        best_left = left.count;
      }
    }
    sort(node, best_way);
    return best_left;
  }

  int shape_count_ = 0;
  int light_count_ = 0;
  int node_count_ = 0;
  Shape shapes_[max_shapes];
  int order_[max_shapes] = {};
  int lights_[max_lights] = {};
  Node nodes_[2 * max_shapes];
};

}  // namespace render
// NOLINTEND(modernize-avoid-c-arrays)
