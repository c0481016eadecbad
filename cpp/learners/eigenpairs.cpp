#include "learners/eigenpairs.hpp"

#include "kernels/families.hpp"
#include "learners/lanczos.hpp"
#include "operators/gram.hpp"

namespace opkern {
namespace {

// X·(Xᵀ·in) for sparse rows, in time proportional to their entries.
Matrix sparse_gram_product(const Run& run, const SparseRows& rows, ConstView in) {
  constexpr Index kColumns = 4;
  using Lines = Eigen::Matrix<double, Eigen::Dynamic, kColumns, Eigen::RowMajor>;
  Matrix out(in.rows, in.cols);
  const Partition groups{in.cols, kColumns};
  run.parallel_for(groups.count(), 40 * double(rows.value.size() * in.cols), [&](Index g) {
    Lines by_row = Lines::Zero(in.rows, kColumns), by_column = Lines::Zero(rows.width, kColumns);
    const View lines = View(by_row).col_block({0, groups[g].size});
    copy(in.col_block(groups[g]), lines);
    for (Index i = 0; i < in.rows; ++i) {
      for (Index e = rows.start[i]; e < rows.start[i + 1]; ++e) {
        by_column.row(rows.column[e]) += rows.value[e] * by_row.row(i);
      }
    }
    for (Index i = 0; i < in.rows; ++i) {
      Eigen::Matrix<double, 1, kColumns> sum = Eigen::Matrix<double, 1, kColumns>::Zero();
      for (Index e = rows.start[i]; e < rows.start[i + 1]; ++e) {
        sum += rows.value[e] * by_column.row(rows.column[e]);
      }
      by_row.row(i) = sum;
    }
    copy(lines, View(out).col_block(groups[g]));
  });
  return out;
}

Multiplier quickest_multiplier(const Run& run, const Observed& observed, Index block,
                               double spare_bytes) {
  const KernelPtr linear = kernels::dot();
  const Kernel &kernel = *observed.kernel(), &dot = *linear;
  const auto& sparse = observed.points()->sparse;
  if (sparse && typeid(kernel) == typeid(dot)) {
    return [&run, sparse](ConstView in) { return sparse_gram_product(run, *sparse, in); };
  }
  const Index features = kernel.feature_count(*observed.points());
  if (features != Kernel::kNoFeatures && 8 * features < observed.size()) {
    return matrix_free(run, observed);
  }
  // A large matrix has to repay its memory as well as its assembly.
  constexpr double kProducts = 20, kLargeBytes = 2.5e8;
  const StoragePlan plan = storage_plan(observed, block);
  const double gain = plan.bytes > kLargeBytes ? 2 : 1;
  const bool pays = gain * (plan.assembly / kProducts + plan.product) < observed.apply_cost(block);
  return pays && plan.bytes <= spare_bytes ? stored(run, observed) : matrix_free(run, observed);
}

Eigensystem dense_pairs(const Run& run, const Observed& observed, bool centred, Vector& row_means) {
  const Index n = observed.size();
  run.require(Eigensystem::bytes(n), "This many components of " + std::to_string(n) + " rows",
              "lower n_components");
  Matrix K(n, n);
  gram(run, *observed.kernel(), *observed.points(), *observed.points(), View(K).t());
  if (centred) {
    row_means = K.colwise().mean();
    const Vector offsets = row_means.array() - row_means.mean();
    for (Index j = 0; j < n; ++j) K.col(j).array() -= offsets.array() + row_means[j];
  }
  return eigensystem(run, std::move(K));
}

// Whether `block` of the ascending values coincide while a smaller one was taken too, which may
// then stand in the place of a copy that the iteration could not see.
bool may_hide_copies(const Vector& values, Index block, double null) {
  for (Index k = 1; k + block <= values.size(); ++k) {
    const double close = 1e-8 * values[k] + null;
    if (values[k + block - 1] - values[k] <= close && values[k] - values[0] > close) return true;
  }
  return false;
}

Eigensystem ascending_pairs(const Run& run, const Observed& observed, Index count, bool centred,
                            double trace, Vector& row_means) {
  const Index n = observed.size();
  // Narrow blocks converge in fewer columns; wide ones share the cost of reading the matrix.
  const Index first_block = n > 8000 || count > 64 ? 8 : n > 600 || count > 16 ? 4 : 2;
  for (LanczosPlan plan{n, count, first_block}; 4 * plan.capacity() < 3 * n; plan.block *= 2) {
    const double bytes = 8 * double(n) * 1.5 * double(plan.capacity() + 4 * plan.block);
    run.require(bytes, "The search for " + std::to_string(count) + " components",
                "lower n_components");
    const Multiplier times =
        quickest_multiplier(run, observed, plan.block, run.max_memory() - bytes);
    if (centred) row_means = times(Matrix(Matrix::Constant(n, 1, 1 / double(n))));
    // The iteration squares its numbers, so it works at a trace of 1.
    const Multiplier scaled = [&](ConstView in) { return Matrix(times(in) / trace); };
    Eigensystem found = lanczos(run, scaled, plan, centred, 8 * kEpsilon);
    const bool complete = !may_hide_copies(found.values, plan.block, null_share(n));
    found.values *= trace;
    if (complete) return found;
  }
  return dense_pairs(run, observed, centred, row_means);
}

}  // namespace

Eigenpairs leading_eigenpairs(const Run& run, const KernelPtr& kernel, const PointsPtr& points,
                              std::optional<Index> count, bool centred) {
  const Observed observed(kernel, points);
  const Index n = observed.size(), features = kernel->feature_count(*points);
  const Index rank = features == Kernel::kNoFeatures ? n : std::clamp<Index>(features, 1, n);
  const Index sought = std::min(count.value_or(n), rank);
  const double trace = observed.diagonal(run).cwiseAbs().sum();
  expect(std::isfinite(trace), "The kernel overflows on these rows; scale the inputs down.");
  Vector row_means = Vector::Zero(centred ? n : 0);
  Eigensystem found;
  Index nonzero = 0;
  if (trace > 0) {
    found = ascending_pairs(run, observed, sought, centred, trace, row_means);
    // Rounding follows the size of K before it was centred.
    const double null = null_share(n) * (found.values.maxCoeff() + std::abs(row_means.sum()));
    nonzero = std::min((found.values.array() > null).count(), sought);
  }

  const Index last = found.values.size() - 1, size = count.value_or(std::max<Index>(nonzero, 1));
  Eigenpairs pairs{Vector::Zero(size), Matrix::Zero(n, size), row_means};
  for (Index k = 0; k < nonzero; ++k) {
    auto vector = pairs.vectors.col(k);
    pairs.values[k] = found.values[last - k];
    vector = found.vectors.col(last - k);
    if (centred) vector.array() -= vector.mean();
    if (vector.maxCoeff() < -vector.minCoeff()) vector *= -1;
  }
  return pairs;
}

}  // namespace opkern
