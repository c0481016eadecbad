#include "bindings/solvers.hpp"
#include "inference/inducing.hpp"
#include "inference/iterative.hpp"
#include "inference/likelihood.hpp"
#include "inference/partials.hpp"

namespace opkern::bindings {
namespace {

using namespace py::literals;

py::tuple likelihood_of(const Problem& problem, const std::vector<Indices>& blocks,
                        const Resources& resources, bool decouple, bool with_gradient) {
  std::vector<std::vector<Index>> rows;
  for (const Indices& block : blocks) rows.push_back(indices_of(block));
  const Likelihood found = released(resources, [&](const Run& run) {
    return likelihood(run, problem, rows, decouple, with_gradient);
  });
  return py::make_tuple(found.value, to_vector(found.by_kernel), to_array(found.by_noise));
}

Array answer(const Posterior& posterior, const Query& query, const Resources& resources) {
  const Index m = query.points->size, rows = m * query.kernel->outputs(), group = query.group;
  expect(group == 0 || (group > 0 && m % group == 0), "group must divide the number of points.");
  resources.run().require(
      8.0 * double(rows) * double(query.width()),
      "A covariance of " + std::to_string(rows) + " by " + std::to_string(query.width()),
      "ask for return_std or return_cov=\"blocks\", or for fewer points");
  Array result({rows, query.width()});
  const View out = view_of_result(result);
  released(resources, [&](const Run& run) { posterior.covariance(run, query, out); });
  return result;
}

Array covariance_of(const Posterior& posterior, const KernelHandle& kernel,
                    const PointsHandle& training, const PointsHandle& points,
                    const Resources& resources, Index group, bool derivative, bool with_intercept) {
  return answer(posterior,
                {kernel.kernel, training.points, points.points, derivative, with_intercept, group},
                resources);
}

Array gradient_covariance_of(const Posterior& posterior, const Profile& profile,
                             const Array& length_scale, const Array& B,
                             const PointsHandle& training, const PointsHandle& points,
                             const Resources& resources, bool blocks) {
  return answer(posterior,
                gradient_query(profile, vector_of(length_scale, "length_scale"), matrix_of(B, "B"),
                               training.points, *points.points, blocks),
                resources);
}

py::object sources_of(const Posterior& posterior, const KernelHandle& kernel,
                      const PointsHandle& training, const PointsHandle& points,
                      const Resources& resources) {
  const Query query{kernel.kernel, training.points,    points.points, false,
                    true,          points.points->size};
  const auto found =
      released(resources, [&](const Run& run) { return posterior.sources(run, query); });
  if (!found) return py::none();
  return py::make_tuple(to_array(found->mixing), to_array(ConstView(found->covariances).t()),
                        to_array(ConstView(found->shared).t()));
}

// Python holds moments by rows, so the core's lower triangle is its upper one.
void bind_inducing(py::module_& module) {
  using Features = std::shared_ptr<InducingFeatures>;
  py::class_<InducingFeatures, Features>(module, "InducingFeatures", py::module_local())
      .def(py::init([](const KernelHandle& kernel, const PointsHandle& centres, const Array& basis,
                       const Resources& resources) {
             const Matrix intercept_basis = matrix_of(basis, "intercept_basis");
             return released(resources, [&](const Run& run) {
               return std::make_shared<InducingFeatures>(run, kernel.kernel, centres.points,
                                                         intercept_basis);
             });
           }),
           "kernel"_a, "centres"_a, "intercept_basis"_a, "run"_a)
      .def_property_readonly("moments_size", &InducingFeatures::moments_size)
      .def(
          "add_moments",
          [](const InducingFeatures& features, const Problem& problem, Array moments,
             const Resources& resources) {
            const View sums = view_of_result(moments).t();
            released(resources, [&](const Run& run) { features.add_moments(run, problem, sums); });
          },
          "problem"_a, "moments"_a.noconvert(), "run"_a);
  py::class_<InducingPosterior, Posterior>(module, "InducingPosterior", py::module_local())
      .def(py::init([](const Features& features, const Array& moments, const Resources& resources) {
             const ConstView sums = view_of(moments, "moments").t();
             return released(resources, [&](const Run& run) {
               return std::make_unique<InducingPosterior>(run, features, sums);
             });
           }),
           "features"_a.none(false), "moments"_a, "run"_a)
      .def_property_readonly("solution", [](const InducingPosterior& p) { return p.solution(); })
      .def_property_readonly("partial_log_likelihood", &InducingPosterior::partial_log_likelihood);
}

}  // namespace

void bind_inference(py::module_& module) {
  py::class_<Posterior>(module, "Posterior", py::module_local())
      .def("covariance", covariance_of, "kernel"_a, "training"_a, "points"_a, "run"_a, "group"_a,
           "derivative"_a, "with_intercept"_a)
      .def("gradient_covariance", gradient_covariance_of, "profile"_a, "length_scale"_a, "B"_a,
           "training"_a, "points"_a, "run"_a, "blocks"_a)
      .def("sources", sources_of, "kernel"_a, "training"_a, "points"_a, "run"_a);
  py::class_<ExactPosterior, Posterior>(module, "ExactPosterior", py::module_local())
      .def_property_readonly("log_likelihood", &ExactPosterior::log_likelihood)
      .def_property_readonly("patience", &ExactPosterior::patience)
      .def(
          "solution",
          [](const ExactPosterior& posterior, const Resources& resources) {
            return released(resources, [&](const Run& run) { return posterior.solution(run); });
          },
          "run"_a);
  module.def(
      "exact_posterior",
      [](const Problem& problem, const Resources& resources, const ExactPosterior* earlier,
         bool for_queries) {
        const Purpose purpose = for_queries ? Purpose::kMuchUse : Purpose::kFit;
        return released(resources, [&](const Run& run) {
          return ExactPosterior::of(run, problem, purpose, true, earlier);
        });
      },
      "problem"_a, "run"_a, "earlier"_a = py::none(), "for_queries"_a = false);
  module.def(
      "iterative_posterior",
      [](const Problem& problem, const Resources& resources, double tol,
         std::optional<Index> max_iter, std::uint64_t seed, const py::object& neighbours) {
        const Options options{Method::kAuto, tol, max_iter, seed, neighbour_search(neighbours)};
        return released(resources,
                        [&](const Run& run) { return iterative_posterior(run, problem, options); });
      },
      "problem"_a, "run"_a, "tol"_a, "max_iter"_a, "seed"_a, "neighbours"_a);
  module.def(
      "exact_cost",
      [](const Problem& problem, const Resources& resources) {
        const Cost cost =
            released(resources, [&](const Run& run) { return ExactPosterior::cost(run, problem); });
        return std::tuple(cost.factorization, cost.bytes, cost.query);
      },
      "problem"_a, "run"_a);
  module.def("likelihood", likelihood_of, "problem"_a, "blocks"_a, "run"_a, "decouple"_a,
             "with_gradient"_a);
  bind_inducing(module);
}

}  // namespace opkern::bindings
