#include "inference/leave_out.hpp"

#include "bindings/arrays.hpp"
#include "operators/gram.hpp"

namespace opkern::bindings {
namespace {

using namespace py::literals;

std::vector<Index> group_starts(const Indices& given, const Problem& problem) {
  std::vector<Index> starts = indices_of(given);
  expect(starts.size() > 1 && starts.front() == 0 && starts.back() == problem.points->size &&
             std::ranges::adjacent_find(starts, std::greater_equal{}) == starts.end(),
         "starts must rise from 0 to the number of points.");
  return starts;
}

std::unique_ptr<LeaveOut> make_leave_out(const Problem& problem, const Indices& given,
                                         Index path_length, const Resources& resources) {
  const std::vector<Index> starts = group_starts(given, problem);
  return released(resources, [&](const Run& run) {
    return std::make_unique<LeaveOut>(run, problem, starts, path_length);
  });
}

py::tuple residuals_of(LeaveOut& path, const Array& given, const Array& given_weights,
                       const Resources& resources) {
  const Vector multiples = vector_of(given, "multiples");
  expect(multiples.allFinite() && (multiples.array() > 0).all(), "multiples must be positive.");
  const RowMatrix& y = path.problem().y;
  const ConstView weights = view_of(given_weights, "weights");
  expect(weights.rows == y.rows() && weights.cols == y.cols(), "weights must be shaped as y.");
  Array result({multiples.size(), y.cols(), y.rows()});
  const View out(result.mutable_data(), y.size(), multiples.size(), 1, y.size());
  const Matrix squares = released(resources, [&](const Run& run) {
    path.residuals(run, multiples, out);
    return weighted_squares(run, out, weights);
  });
  return py::make_tuple(to_array(squares), result.attr("swapaxes")(1, 2));
}

Array predictions_of(const Problem& problem, const Indices& given, const Array& given_residuals,
                     const PointsHandle& queries, const Indices& groups,
                     const Resources& resources) {
  const std::vector<Index> starts = group_starts(given, problem), group_of = indices_of(groups);
  const ConstView residuals = view_of(given_residuals, "residuals");
  expect(residuals.rows == problem.y.rows() && residuals.cols == problem.y.cols(),
         "residuals must be shaped as y.");
  check_arguments(*problem.kernel, *queries.points, *problem.points);
  expect(std::ssize(group_of) == queries.points->size && !group_of.empty() &&
             std::ranges::is_sorted(group_of) && group_of.front() >= 0 &&
             group_of.back() < std::ssize(starts) - 1,
         "groups must ascend, and name a group for each query.");
  return to_array(released(resources, [&](const Run& run) {
    return held_out_predictions(run, problem, starts, residuals, queries.points, group_of);
  }));
}

}  // namespace

void bind_leave_out(py::module_& module) {
  py::class_<LeaveOut>(module, "LeaveOut", py::module_local())
      .def(py::init(&make_leave_out), "problem"_a, "starts"_a, "path_length"_a, "run"_a)
      .def_property_readonly("cost", &LeaveOut::cost)
      .def_property_readonly("bytes", &LeaveOut::bytes)
      .def_property_readonly("low_rank", &LeaveOut::low_rank)
      .def("residuals", residuals_of, "multiples"_a, "weights"_a, "run"_a);
  module.def("held_out_predictions", predictions_of, "problem"_a, "starts"_a, "residuals"_a,
             "queries"_a, "groups"_a, "run"_a);
}

}  // namespace opkern::bindings
