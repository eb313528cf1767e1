// The path tracer against answers that optics and geometry give in closed form.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <numbers>
#include <set>
#include <vector>

#include "render/path.hpp"
#include "render/still_life.hpp"

namespace render {
namespace {

constexpr double exact_pi = std::numbers::pi;

doctest::Approx near(double value, double share) {
  return doctest::Approx(value).epsilon(share).scale(0);
}

struct Laboratory {
  std::unique_ptr<Scene> scene = std::make_unique<Scene>();

  void add_floor(Material material) const {
    scene->add(rectangle({}, {0, 0, 100}, {100, 0, 0}, material));
  }

  /// The mean radiance from `to` towards `from`.
  double look(Vec from, Vec to) const {
    constexpr unsigned paths = 16384;
    scene->finish();
    double sum = 0;
    for (unsigned path = 0; path < paths; ++path) {
      sum += Path(*scene, {from, unit(to - from)}, Sampler(7, path)).follow().x;
    }
    return sum / paths;
  }
};

/// The irradiance under the corner of a parallel rectangle of radiance 1, at height 1.
double under_corner(double a, double b) {
  const double over_a = std::hypot(1, a);
  const double over_b = std::hypot(1, b);
  return (a / over_a * std::atan(b / over_a) + b / over_b * std::atan(a / over_b)) / 2;
}

TEST_CASE("sines and cosines are as exact as floats") {
  double worst = 0;
  for (int step = 0; step < 4096; ++step) {
    const Vec point = on_circle(static_cast<float>(step) / 4096);
    const double angle = 2 * exact_pi * step / 4096;
    worst = std::max(worst, std::hypot(point.x - std::cos(angle), point.y - std::sin(angle)));
  }
  CHECK(worst < 5e-7);
}

TEST_CASE("a pixel's 256 samples fall one into each of 256 cells, in every pair of dimensions") {
  for (const int columns : {1, 4, 16, 256}) {
    std::set<std::array<int, 3>> cells;
    for (unsigned sample = 0; sample < 256; ++sample) {
      Sampler sampler(5, sample);
      for (int pair = 0; pair < 4; ++pair) {
        const Pair point = sampler.next();
        cells.insert({pair, static_cast<int>(double{point.u} * columns),
                      static_cast<int>(double{point.v} * 256 / columns)});
      }
    }
    CHECK(cells.size() == 4 * 256);
  }
  CHECK(Sampler(5, 0).next().u != Sampler(6, 0).next().u);
  CHECK(Sampler(5, 0).next().u != Sampler(5, 1ULL << 32U).next().u);
}

TEST_CASE("glass reflects as Fresnel's equations say") {
  CHECK(fresnel(1, 1.5F).reflected == near(0.04, 1e-5));
  for (const double angle : {0.3, std::atan(1.5), 1.4}) {
    const double bent = std::asin(std::sin(angle) / 1.5);
    const double across = std::sin(angle - bent) / std::sin(angle + bent);
    const double along = std::tan(angle - bent) / std::tan(angle + bent);
    const Refraction found = fresnel(static_cast<float>(std::cos(angle)), 1.5F);
    CHECK(found.reflected == near((across * across + along * along) / 2, 1e-4));
    CHECK(found.cosine == near(std::cos(bent), 1e-5));
  }
  // The critical angle is 0.7297.
  CHECK(fresnel(std::cos(0.73F), 1 / 1.5F).reflected == 1);
  CHECK(fresnel(std::cos(0.72F), 1 / 1.5F).reflected < 1);
}

TEST_CASE_FIXTURE(Laboratory, "in a white furnace, what absorbs nothing cannot be seen") {
  for (const Finish finish : {Finish::diffuse, Finish::varnished, Finish::metal, Finish::glass}) {
    scene = std::make_unique<Scene>();
    scene->zenith = scene->horizon = grey(1);
    // Between the two, light bounces more than once.
    scene->add(sphere({-1.05F, 0, 0}, 1, {finish, grey(1)}));
    scene->add(sphere({1.05F, 0, 0}, 1, {finish, grey(1)}));
    CHECK(look({0, 0, 5}, {0.3F, 0, 0}) == near(1, 0.01));
  }
}

TEST_CASE_FIXTURE(Laboratory, "a box of lights is as good a furnace as the sky") {
  const auto both_ways = [&](const Material& material) {
    scene = std::make_unique<Scene>();
    scene->zenith = scene->horizon = grey(1);
    scene->add(sphere({}, 1, material));
    const double under_sky = look({0, 0, 1.9F}, {0.7F, 0, 0});
    scene->zenith = scene->horizon = {};
    for (const Vec axis : {Vec{2, 0, 0}, Vec{0, 2, 0}, Vec{0, 0, 2}}) {
      const Vec next{axis.z, axis.x, axis.y};
      const Vec last{axis.y, axis.z, axis.x};
      scene->add(rectangle(axis, last, next, {Finish::light, grey(1)}));
      scene->add(rectangle(-axis, next, last, {Finish::light, grey(1)}));
    }
    CHECK(look({0, 0, 1.9F}, {0.7F, 0, 0}) == near(under_sky, 0.01));
    return under_sky;
  };
  CHECK(both_ways({Finish::diffuse, grey(0.4F)}) == near(0.4, 1e-4));
  CHECK(both_ways({Finish::metal, grey(1), 0.4F}) < 1);
  CHECK(both_ways({Finish::varnished, grey(0.4F), 0.2F}) > 0.4);
}

TEST_CASE_FIXTURE(Laboratory, "a floor under area lights has the irradiance that Lambert found") {
  add_floor({Finish::diffuse, grey(0.5F)});
  const double to_radiance = 0.5 / exact_pi;
  const auto add_panel = [&] {
    scene->add(rectangle({0.5F, 2, 1}, {0.5F, 0, 0}, {0, 0, 1}, {Finish::light, grey(3)}));
    return 3 * under_corner(0.5, 1);
  };
  const auto add_ball = [&] {
    scene->add(sphere({-3, 4, 0}, 1, {Finish::light, grey(10)}));
    return 10 * exact_pi * (1.0 / 25) * (4.0 / 5);
  };
  double irradiance = 0;
  SUBCASE("a rectangle") {
    irradiance = add_panel();
  }
  SUBCASE("a sphere") {
    irradiance = add_ball();
  }
  SUBCASE("both") {
    irradiance = add_panel() + add_ball();
  }
  SUBCASE("a rectangle, half of it behind a black board") {
    irradiance = add_panel() - 3 * under_corner(0.5, 0.5);
    scene->add(rectangle({0, 1, 0}, {1, 0, 0}, {0, 0, 0.5F}, {Finish::diffuse, {}}));
  }
  CHECK(look({0, 0.5F, -2}, {}) == near(irradiance * to_radiance, 0.005));
}

TEST_CASE_FIXTURE(Laboratory, "a light does not shine from its back") {
  add_floor({Finish::diffuse, grey(0.5F)});
  scene->add(rectangle({0, 2, 0}, {0, 0, 1}, {1, 0, 0}, {Finish::light, grey(3)}));
  CHECK(look({0, 0.5F, -2}, {}) == 0);
}

TEST_CASE_FIXTURE(Laboratory, "a glass ball is a lens with its focus at one and a half radii") {
  scene->add(sphere({}, 1, {Finish::glass, grey(1)}));
  scene->add(rectangle({0, 0, -1.5F}, {0.004F, 0, 0}, {0, 0.004F, 0}, {Finish::light, grey(1)}));
  CHECK(look({0.1F, 0, 5}, {0.1F, 0, 0}) == near(0.96 * 0.96, 0.01));
}

TEST_CASE("a rod is met at its side, and not beyond its ends") {
  const Shape shape = rod({0, -1, 0}, {0, 1, 0}, 0.5F, {});
  CHECK(shape.distance({{0.3F, 0.9F, 5}, {0, 0, -1}}) == near(4.6, 1e-5));
  CHECK(shape.normal({0.3F, 0.9F, 0.4F}).z == near(0.8, 1e-5));
  CHECK(shape.distance({{0.3F, 1.1F, 5}, {0, 0, -1}}) == nowhere);
}

TEST_CASE_FIXTURE(Laboratory, "the tree of boxes finds what a look at every shape finds") {
  std::vector<Shape> shapes;
  Sampler random(1, 1);
  const auto point = [&] { return Vec{random.next().u, random.next().u, random.next().u} * 10; };
  while (shapes.size() < Scene::max_shapes) {
    const Vec at = point();
    shapes.push_back(sphere(at, 0.4F, {}));
    shapes.push_back(rod(at, mix(at, point(), 0.3F), 0.1F, {}));
    shapes.push_back(softbox(point(), 1, 0.5F, {}));
    shapes.back().material = {};
  }
  for (const Shape& shape : shapes) REQUIRE(scene->add(shape));
  CHECK(!scene->add(shapes.front()));
  scene->finish();
  int same = 0;
  int met = 0;
  for (int count = 0; count < 2000; ++count) {
    const Ray ray{point(), count % 10 == 0 ? Vec{0, 1, 0} : unit(point() - grey(5))};
    float nearest = nowhere;
    for (const Shape& shape : shapes) nearest = std::min(nearest, shape.distance(ray));
    same += scene->trace(ray).distance == nearest ? 1 : 0;
    met += nearest != nowhere ? 1 : 0;
  }
  CHECK(same == 2000);
  CHECK(met > 400);
}

}  // namespace
}  // namespace render
