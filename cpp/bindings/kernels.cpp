#include "bindings/arrays.hpp"
#include "kernels/families.hpp"
#include "kernels/inverse_distances.hpp"
#include "kernels/waves.hpp"
#include "linalg/finite.hpp"

namespace opkern::bindings {
namespace {

using namespace py::literals;
using Handle = KernelHandle;
using Optional = std::optional<Array>;

Table table_of(const Optional& array, const char* name, int axes = 2) {
  return array ? Table(view_of(*array, name, axes), keep(*array)) : Table();
}

Profile make_profile(const std::string& family, double shape) {
  if (family == "gaussian") return Profile(Profile::Family::kGaussian);
  if (family == "matern") return Profile(Profile::Family::kMatern, shape);
  expect(family == "rational_quadratic", "unknown radial family.");
  return Profile(Profile::Family::kRationalQuadratic, shape);
}

kernels::Field field_of(const std::string& kind) {
  if (kind == "curl_free") return kernels::Field::kCurlFree;
  if (kind == "divergence_free") return kernels::Field::kDivergenceFree;
  expect(kind == "with_gradient", "unknown kind of field.");
  return kernels::Field::kWithGradient;
}

KernelPtr distance_of(const Array& length_scale) {
  return kernels::euclidean_distance(vector_of(length_scale, "length_scale"));
}

Handle custom(py::object function, Index outputs) {
  const auto call = [function = keep(std::move(function))](ConstView x, ConstView z, View out) {
    const py::gil_scoped_acquire acquire;
    const py::object returned = (*function)(to_array(x), to_array(z));
    const Array values = Array::ensure(returned);
    if (!values || values.ndim() != 2 || values.shape(0) != out.rows ||
        values.shape(1) != out.cols) {
      throw py::value_error(
          py::str("a Custom function must return numbers of shape ({}, {}) for {} and {} points, "
                  "got {}.")
              .format(out.rows, out.cols, x.rows, z.rows,
                      values ? values.attr("shape") : py::repr(py::type::of(returned))));
    }
    expect(all_finite(values.data(), values.size()),
           "a Custom function returned NaN or inf; it must return finite numbers.");
    copy(view_of(values, "the result"), out);
  };
  return {kernels::custom(call, outputs)};
}

py::tuple descriptors(const Array& coordinates, bool with_jacobian, const Resources& resources) {
  const ConstView in = view_of(coordinates, "coordinates");
  expect(in.cols % 3 == 0, "coordinates must have three columns per atom.");
  const Index pairs = in.cols / 3 * (in.cols / 3 - 1) / 2;
  if (with_jacobian) {
    resources.run().require(8.0 * double(in.rows) * double(in.cols * pairs),
                            "The descriptors' Jacobian", "use fewer frames at a time");
  }
  Array values({in.rows, pairs}), frames({with_jacobian ? in.rows : 0, in.cols, pairs});
  const View out = view_of_result(values),
             out_frames = with_jacobian ? view_of_result(frames) : View();
  released(resources, [&](const Run& run) { inverse_distances(run, in, out, out_frames); });
  return py::make_tuple(values, with_jacobian ? py::object(frames) : py::none());
}

Array waves_of(const Array& angles, const Array& amplitudes, const Resources& resources) {
  const ConstView in = view_of(angles, "angles"), sizes = view_of(amplitudes, "amplitudes");
  expect(amplitudes.size() > 0 && in.cols == ceil_div(sizes.cols, 2),
         "amplitudes must have two columns for each of angles.");
  Array features({in.rows * sizes.rows, sizes.cols});
  const View out = view_of_result(features);
  released(resources, [&](const Run& run) { waves(run, in, sizes, out); });
  return features;
}

void bind_points(py::module_& module) {
  py::class_<PointsHandle>(module, "Points", py::module_local())
      .def(py::init([](const Array& values, const Optional& tangent, const Optional& frames,
                       const Optional& frames_tangent) {
             return PointsHandle{Points::dense(
                 table_of(values, "values"), table_of(tangent, "tangent"),
                 table_of(frames, "frames", 3), table_of(frames_tangent, "frames_tangent", 3))};
           }),
           "values"_a, py::kw_only(), "tangent"_a = py::none(), "frames"_a = py::none(),
           "frames_tangent"_a = py::none())
      .def_static(
          "sparse",
          [](const Indices& indptr, const Indices& indices, const Array& data, Index width) {
            return PointsHandle{Points::from_sparse({width,
                                                     indices_of(indptr),
                                                     indices_of(indices),
                                                     {data.data(), data.data() + data.size()}})};
          },
          "indptr"_a, "indices"_a, "data"_a, "n_columns"_a)
      .def_static(
          "periodic",
          [](const Array& values, const Array& period, const Optional& tangent) {
            return PointsHandle{kernels::periodic_points(table_of(values, "values"),
                                                         vector_of(period, "period"),
                                                         table_of(tangent, "tangent"))};
          },
          "values"_a, "period"_a, py::kw_only(), "tangent"_a = py::none())
      .def_static(
          "nested",
          [](Index size, const std::vector<PointsHandle>& handles) {
            std::vector<PointsPtr> parts;
            for (const PointsHandle& handle : handles) parts.push_back(handle.points);
            return PointsHandle{Points::nested(size, std::move(parts))};
          },
          "size"_a, "parts"_a)
      .def_property_readonly("size", [](const PointsHandle& self) { return self.points->size; })
      .def_property_readonly("pair_cost",
                             [](const PointsHandle& self) { return self.points->pair_cost(); })
      .def(
          "take",
          [](const PointsHandle& self, const Indices& indices) {
            return PointsHandle{self.points->take(indices_of(indices))};
          },
          "indices"_a);
  module.def("inverse_distances", descriptors, "coordinates"_a, "with_jacobian"_a, "run"_a);
  module.def("waves", waves_of, "angles"_a, "amplitudes"_a, "run"_a);
}

}  // namespace

void bind_kernels(py::module_& module) {
  bind_points(module);
  py::class_<Handle>(module, "Kernel", py::module_local())
      .def_property_readonly("n_outputs", [](const Handle& self) { return self.kernel->outputs(); })
      .def_property_readonly("n_parameters",
                             [](const Handle& self) { return self.kernel->parameters(); });
  py::class_<Profile>(module, "Profile", py::module_local())
      .def(py::init(&make_profile), "family"_a, "shape"_a = 0.0);

  module.def("radial", [](const Profile& profile, const Array& length_scale) {
    return Handle{kernels::radial(profile, distance_of(length_scale))};
  });
  module.def("gradient_field", [](const std::string& kind, const Profile& profile,
                                  const Array& length_scale, Index dimension) {
    return Handle{kernels::gradient_field(field_of(kind), profile,
                                          vector_of(length_scale, "length_scale"), dimension)};
  });
  module.def("entrywise", [](const Profile& profile, const Array& length_scale,
                             const Array& amplitude, const Array& rate) {
    return Handle{kernels::entrywise(profile, distance_of(length_scale),
                                     matrix_of(amplitude, "amplitude"), matrix_of(rate, "rate"))};
  });
  const Profile gaussian(Profile::Family::kGaussian);
  module.def("periodic", [gaussian](const Array& period, const Array& length_scale) {
    return Handle{kernels::radial(
        gaussian, kernels::periodic_distance(vector_of(period, "period"),
                                             vector_of(length_scale, "length_scale")))};
  });
  module.def("gaussian_of", [gaussian](const Handle& base, double length_scale) {
    return Handle{kernels::radial(gaussian, kernels::induced_distance(base.kernel, length_scale))};
  });
  module.def("dot", [] { return Handle{kernels::dot()}; });
  module.def("constant", [](double value) { return Handle{kernels::constant(value)}; });
  module.def("table", [](const Array& B) { return Handle{kernels::lookup(matrix_of(B, "B"))}; });
  module.def("same_label", [](double rho) { return Handle{kernels::same_label(rho)}; });
  module.def("custom", custom);
  module.def("scaled", [](const Handle& base, double factor) {
    return Handle{kernels::scaled(base.kernel, factor)};
  });
  module.def("separable", [](const Handle& base, const Array& B) {
    return Handle{kernels::separable(base.kernel, matrix_of(B, "B"))};
  });
  module.def("power", [](const Handle& base, Index exponent) {
    return Handle{kernels::power(base.kernel, exponent)};
  });
  module.def("sum", [](const std::vector<Handle>& handles) {
    std::vector<KernelPtr> terms;
    for (const Handle& handle : handles) terms.push_back(handle.kernel);
    return Handle{kernels::sum(std::move(terms))};
  });
  module.def("schur", [](const Handle& first, const Handle& second) {
    return Handle{kernels::schur(first.kernel, second.kernel)};
  });
  module.def("stacked", [](const Handle& base, Index outputs) {
    return Handle{kernels::stacked(base.kernel, outputs)};
  });
  module.def(
      "symmetrized",
      [](const Handle& base, bool invariant) {
        return Handle{kernels::symmetrized(base.kernel, invariant)};
      },
      "base"_a, "invariant"_a);
  module.def("scalar_reduction",
             [](const Handle& base) { return Handle{kernels::projected(base.kernel, 1)}; });
}

}  // namespace opkern::bindings
