#include "bindings/arrays.hpp"
#include "learners/eigenpairs.hpp"
#include "learners/one_vs_one.hpp"
#include "learners/perceptron.hpp"
#include "learners/two_sample.hpp"
#include "operators/gram.hpp"

namespace opkern::bindings {
namespace {

using namespace py::literals;
using Bytes = py::array_t<std::uint8_t, py::array::c_style | py::array::forcecast>;

void check_scalar(const KernelHandle& k, const PointsHandle& x) {
  expect(k.kernel->outputs() == 1, "the kernel must be scalar.");
  expect(x.points->size > 0, "there must be at least one point.");
  k.kernel->check(*x.points);
}

py::tuple eigenpairs_of(const KernelHandle& k, const PointsHandle& x, std::optional<Index> count,
                        bool centred, const Resources& resources) {
  check_scalar(k, x);
  expect(!count || (1 <= *count && *count <= x.points->size),
         "count must be from 1 to the number of points.");
  const Eigenpairs pairs = released(resources, [&](const Run& run) {
    return leading_eigenpairs(run, k.kernel, x.points, count, centred);
  });
  return py::make_tuple(to_vector(pairs.values), to_array(pairs.vectors),
                        to_vector(pairs.row_means));
}

py::tuple perceptron_of(const KernelHandle& k, const PointsHandle& x, const Indices& given,
                        Index classes, double offset, Index passes, const Resources& resources) {
  check_scalar(k, x);
  const std::vector<Index> labels = indices_of(given);
  expect(classes >= 2 && std::ssize(labels) == x.points->size &&
             std::ranges::all_of(labels, [&](Index c) { return 0 <= c && c < classes; }),
         "labels must give each point one of at least two classes.");
  const Perceptron fit = released(resources, [&](const Run& run) {
    return fit_perceptron(run, *k.kernel, *x.points, labels, classes, offset, passes);
  });
  return py::make_tuple(to_array(fit.coefficients), fit.passes, fit.mistakes);
}

py::tuple votes_of(const KernelHandle& k, const PointsHandle& x, const PointsHandle& support,
                   const Indices& counts, const Array& coefficients, const Array& intercepts,
                   const Resources& resources) {
  check_scalar(k, x);
  check_arguments(*k.kernel, *x.points, *support.points);
  PairMachines machines{*k.kernel,
                        *support.points,
                        {0},
                        view_of(coefficients, "coefficients").t(),
                        vector_of(intercepts, "intercepts")};
  for (const Index count : indices_of(counts)) {
    expect(0 <= count && count <= support.points->size, "counts must be numbers of points.");
    machines.starts.push_back(machines.starts.back() + count);
  }
  const Index classes = counts.size(), size = support.points->size;
  expect(classes >= 2 && machines.starts.back() == size && machines.coefficients.rows == size &&
             machines.coefficients.cols == classes - 1 &&
             machines.intercepts.size() == classes * (classes - 1) / 2,
         "counts, coefficients and intercepts must agree on the classes and the support vectors.");
  const Tally tally =
      released(resources, [&](const Run& run) { return tally_votes(run, machines, *x.points); });
  return py::make_tuple(to_array(tally.votes), to_array(tally.total_margin),
                        to_array(tally.least_margin));
}

Bytes splits_of(Index n, Index size, Index count, std::uint64_t seed, const Resources& resources) {
  expect(0 <= size && size <= n && count >= 0, "size must be from 0 to n, and count at least 0.");
  resources.run().require((double(n) + 32) * double(count), "The table of permutations",
                          "lower n_permutations");
  Bytes result({count, n});
  const Splits splits(result.mutable_data(), count, n, n, 1);
  released(resources, [&](const Run& run) { draw_splits(run, size, seed, splits); });
  return result;
}

Array discrepancies_of(const KernelHandle& k, const PointsHandle& x, const Bytes& given,
                       const Resources& resources) {
  check_scalar(k, x);
  const Index n = x.points->size;
  expect(given.ndim() == 2 && given.shape(1) == n, "splits must have one column per point.");
  const ConstSplits splits(given.data(), given.shape(0), n, n, 1);
  return to_vector(released(resources, [&](const Run& run) {
    return squared_discrepancies(run, k.kernel, x.points, splits);
  }));
}

}  // namespace

void bind_learners(py::module_& module) {
  module.def("leading_eigenpairs", eigenpairs_of, "kernel"_a, "x"_a, "count"_a, "centred"_a,
             "run"_a);
  module.def("perceptron", perceptron_of, "kernel"_a, "x"_a, "labels"_a, "n_classes"_a, "offset"_a,
             "passes"_a, "run"_a);
  module.def("one_vs_one", votes_of, "kernel"_a, "x"_a, "support"_a, "counts"_a, "coefficients"_a,
             "intercepts"_a, "run"_a);
  module.def("random_splits", splits_of, "n"_a, "size"_a, "count"_a, "seed"_a, "run"_a);
  module.def("squared_discrepancies", discrepancies_of, "kernel"_a, "x"_a, "splits"_a, "run"_a);
}

}  // namespace opkern::bindings
