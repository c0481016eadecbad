#include "bindings/arrays.hpp"
#include "linalg/multiply.hpp"
#include "operators/expansion.hpp"
#include "operators/gram.hpp"

namespace opkern::bindings {
namespace {

using namespace py::literals;
using Other = std::optional<PointsHandle>;

Array gram_of(const KernelHandle& k, const PointsHandle& x, const Other& other,
              const Resources& resources, std::pair<bool, bool> derivative) {
  const Points &left = *x.points, &right = *other.value_or(x).points;
  check_arguments(*k.kernel, left, right);
  const Index rows = left.size * k.kernel->outputs(), cols = right.size * k.kernel->outputs();
  resources.run().require(
      8.0 * double(rows) * double(cols),
      "A Gram matrix of " + std::to_string(rows) + " by " + std::to_string(cols),
      "use the kernel's apply or operator, which do not store it");
  Array result({rows, cols});
  const View out = view_of_result(result);
  released(resources, [&](const Run& run) {
    gram(run, *k.kernel, Span(left).differentiated(derivative.first),
         Span(right).differentiated(derivative.second), out);
  });
  return result;
}

Array diagonal_of(const KernelHandle& k, const PointsHandle& x, const Resources& resources) {
  k.kernel->check(*x.points);
  return to_vector(
      released(resources, [&](const Run& run) { return diagonal(run, *k.kernel, x.points); }));
}

Array product_of(const KernelHandle& k, const PointsHandle& x, const Other& other,
                 const Array& coefficients, const Resources& resources, bool derivative,
                 std::pair<Index, Index> part) {
  const Share share{part.first, part.second};
  expect(0 <= share.index && share.index < share.count && share.count < (1 << 30),
         "share must be (i, count), with i < count.");
  const PointsPtr z = other.value_or(x).points;
  check_arguments(*k.kernel, *x.points, *z);
  const ConstView given = view_of(coefficients, "coefficients");
  expect(given.rows == z->size * k.kernel->outputs(),
         "coefficients must have one row per output of each point.");
  return to_array(released(resources, [&](const Run& run) {
    // A scalar kernel hands many columns to the BLAS, which reads either order.
    if (given.by_columns() || (k.kernel->outputs() == 1 && given.cols > kThinColumns))
      return product(run, *k.kernel, x.points, z, given, derivative, share);
    const Buffer<double> by_columns(given.rows, given.cols);
    copy(given, View(by_columns));
    return product(run, *k.kernel, x.points, z, by_columns, derivative, share);
  }));
}

Expansion expansion_of(const KernelHandle& k, const PointsHandle& z, const Array& coefficients,
                       const Resources& resources) {
  k.kernel->check(*z.points);
  const ConstView given = view_of(coefficients, "coefficients");
  expect(given.rows == z.points->size &&
             (k.kernel->outputs() == 1 || given.cols == k.kernel->outputs()),
         "coefficients must have one row per point, and one column per output.");
  return released(resources,
                  [&](const Run& run) { return Expansion(run, k.kernel, z.points, given); });
}

Array values_of(const Expansion& function, const PointsHandle& x, const Resources& resources,
                bool derivative) {
  check_arguments(function.kernel(), *x.points, function.points());
  Array values({x.points->size, function.outputs()});
  const View out = view_of_result(values);
  released(resources, [&](const Run& run) { function.evaluate(run, x.points, derivative, out); });
  return values;
}

Array gradient_of(const KernelHandle& k, const PointsHandle& x, const PointsHandle& z,
                  const Array& weights, const Resources& resources) {
  check_arguments(*k.kernel, *x.points, *z.points);
  const ConstView W = view_of(weights, "weights");
  const Index T = k.kernel->outputs();
  expect(W.rows == x.points->size * T && W.cols == z.points->size * T,
         "weights must be shaped as the Gram matrix.");
  return to_vector(released(resources, [&](const Run& run) {
    return gram_gradient(run, *k.kernel, *x.points, *z.points, false,
                         [&](Range rows, Range cols, View tile) {
                           copy(W.block(entries(rows, T), entries(cols, T)), tile);
                         });
  }));
}

}  // namespace

void bind_operators(py::module_& module) {
  module.def("gram", gram_of, "kernel"_a, "x"_a, "z"_a, "run"_a,
             "derivative"_a = std::pair(false, false));
  module.def("diagonal", diagonal_of, "kernel"_a, "x"_a, "run"_a);
  module.def("product", product_of, "kernel"_a, "x"_a, "z"_a, "coefficients"_a, "run"_a,
             "derivative"_a = false, "share"_a = std::pair(0, 1));
  py::class_<Expansion>(module, "Expansion", py::module_local())
      .def(py::init(&expansion_of), "kernel"_a, "z"_a, "coefficients"_a, "run"_a)
      .def("evaluate", values_of, "x"_a, "run"_a, "derivative"_a = false);
  module.def("gram_gradient", gradient_of, "kernel"_a, "x"_a, "z"_a, "weights"_a, "run"_a);
}

}  // namespace opkern::bindings
