// Monomials are listed by their last variable. Those of degree k that end in variable j are then
// φ_j times a leading run of those of degree k − 1.
#include "kernels/monomials.hpp"

#include <vector>

#include "linalg/memory.hpp"

namespace opkern {
namespace {

struct Step {
  Index variable;
  Range
      run;  // where the products go; their other factors are the first run.size of the last degree
};

// The steps of each degree from 1 up, and the last degree's weights.
std::pair<std::vector<std::vector<Step>>, Eigen::ArrayXd> plan(Index variables, Index degree) {
  std::vector<std::vector<Step>> steps(degree);
  std::vector<double> coefficient{1}, repeats{0};  // of each monomial, and of its last variable
  for (Index k = 0; k < degree; ++k) {
    std::vector<double> next_coefficient, next_repeats;
    for (Index j = 0; j < variables; ++j) {
      const Range ending_alike = k == 0 ? Range{0, 1} : steps[k - 1][j].run;
      steps[k].push_back({j, {std::ssize(next_repeats), ending_alike.end()}});
      for (Index e = 0; e < ending_alike.end(); ++e) {
        next_repeats.push_back(e < ending_alike.begin ? 1 : repeats[e] + 1);
        next_coefficient.push_back(coefficient[e] * double(k + 1) / next_repeats.back());
      }
    }
    coefficient = std::move(next_coefficient), repeats = std::move(next_repeats);
  }
  return {steps, Eigen::Map<Eigen::ArrayXd>(coefficient.data(), std::ssize(coefficient)).sqrt()};
}

}  // namespace

std::optional<Index> monomial_count(Index variables, Index degree) {
  constexpr Index kMost = 8192, kHighestDegree = 30;
  if (variables < 1 || variables > kMost || degree > kHighestDegree) return {};
  Index count = 1;
  for (Index k = 1; k <= degree && count <= kMost; ++k) count = count * (variables + k - 1) / k;
  return count <= kMost ? std::optional(count) : std::nullopt;
}

void monomials(ConstView values, ConstView tangent, Index degree, View out) {
  const auto [steps, weights] = plan(values.cols, degree);
  const Scratch products(2, out.cols), slopes(2, out.cols);  // of even and odd degrees
  for (Index i = 0; i < out.rows; ++i) {
    products(0, 0) = 1;
    slopes(0, 0) = 0;
    for (Index k = 0; k < degree; ++k) {
      for (const auto& [j, run] : steps[k]) {
        const double* __restrict lower = products.at(k % 2, 0);
        double* __restrict higher = products.at(1 - k % 2, run.begin);
        const double value = values(i, j);
        for (Index e = 0; e < run.size; ++e) higher[e] = value * lower[e];
        for (Index e = 0; tangent && e < run.size; ++e)
          slopes(1 - k % 2, run.begin + e) = value * slopes(k % 2, e) + tangent(i, j) * lower[e];
      }
    }
    out.row(i) = (tangent ? slopes : products).row(degree % 2) * weights;
  }
}

}  // namespace opkern
