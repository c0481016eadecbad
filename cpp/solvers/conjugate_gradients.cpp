#include "solvers/conjugate_gradients.hpp"

#include "linalg/multiply.hpp"
#include "linalg/random.hpp"
#include "solvers/recurrence.hpp"

namespace opkern {
namespace {

// A system's residuals. U's least-squares fit comes off y first, so that a large mean costs no
// digits, and each column is scaled by a power of two, so that its units cannot overflow.
class Residuals {
 public:
  Residuals(const Run& run, const System& system, const Multiplier& multiplier)
      : run_(run),
        system_(system),
        multiplier_(multiplier),
        y_(system.y),
        noise_(system.of_columns(y_.cols()).second) {
    mean_ = system.intercept.remove_from(run, y_);
    mean_ += system.intercept.remove_from(run, y_);
    unit_ = y_.cwiseAbs().colwise().maxCoeff().unaryExpr(
        [](double top) { return top > 1e-300 ? std::exp2(std::ilogb(top)) : 1; });
    for (Index k = 0; k < y_.cols(); ++k) y_.col(k) *= 1 / unit_[k];
    set_norms();
  }

  const Matrix& y() const { return y_; }

  Matrix times(const Matrix& c) const {
    Matrix image = multiplier_(c);
    for (Index k = 0; k < c.cols(); ++k)
      image.col(k) += noise_[k] * system_.noise.cwiseProduct(c.col(k));
    return image;
  }

  // Takes U's fit off the residual, and returns each column's relative size.
  Row measure(Matrix& residual) {
    left_in_residual_ = system_.intercept.remove_from(run_, residual);
    Row sizes(residual.cols());
    for (Index k = 0; k < sizes.size(); ++k)
      sizes[k] = weights_.cwiseProduct(residual.col(k)).norm();
    return sizes / norms_;
  }

  // The same for the true residual of c, from a product with only two columns, where one matrix A
  // serves them all. The residuals are added up with random signs, which shows the largest of them,
  // and Uᵀ·W·(y − A·c) needs only A·W·U.
  Row measure_together(const Matrix& c) {
    const Intercept& intercept = system_.intercept;
    std::mt19937_64 random(0);
    Vector mix(c.cols());
    for (Index k = 0; k < mix.size(); ++k)
      mix[k] = norms_[k] > 1e-100 ? (random() & 1 ? 1 : -1) * (1 + uniform(random)) / norms_[k] : 0;
    Matrix probes(c.rows(), 1 + intercept.size());
    probes.col(0) = multiply(run_, c, mix);
    probes.rightCols(intercept.size()) = intercept.weighted();
    const Matrix image = times(probes);
    Matrix residual = multiply(run_, y_, mix) - image.col(0);
    intercept.remove_from(run_, residual);
    // U's fit to y is already off it.
    left_in_residual_ = intercept.solve_normal(
        run_, -multiply(run_, ConstView(image).col_block({1, intercept.size()}).t(), c));
    return Row::Constant(1, weights_.cwiseProduct(residual.col(0)).norm());
  }

  // The fit for coefficients whose true residual was the last one measured.
  Fit fit(Matrix c, const Row& sizes) const {
    Fit fit;
    fit.coefficients = std::move(c);
    for (Index k = 0; k < unit_.size(); ++k) fit.coefficients.col(k) *= unit_[k];
    fit.intercept = mean_ + left_in_residual_ * unit_.matrix().asDiagonal();
    fit.residual = sizes.allFinite() ? sizes.maxCoeff() : kInfinity;
    return fit;
  }

 private:
  // Each output counts in units of its own diagonal, against y less its mean.
  void set_norms() {
    const Observed& observed = system_.observed;
    const Index T = observed.kernel()->outputs();
    const auto by_output = [&](const Vector& values) { return observed.output_totals(values); };
    const Eigen::ArrayXd count = by_output(Vector::Ones(y_.rows())),
                         level = by_output(system_.diagonal);
    weights_ = T == 1 ? Vector::Ones(y_.rows())
                      : observed.for_each_output(
                            (count / (level > 0).select(level, by_output(system_.noise))).sqrt());
    norms_.resize(y_.cols());
    for (Index k = 0; k < y_.cols(); ++k) {
      const Vector means = observed.for_each_output(by_output(y_.col(k)) / count.max(1.0));
      const double whole = weights_.cwiseProduct(y_.col(k)).norm(),
                   varying = weights_.cwiseProduct(y_.col(k) - means).norm();
      norms_[k] = std::max(varying > 1e-12 * whole ? varying : whole, 1e-300);
    }
  }

  const Run& run_;
  const System& system_;
  const Multiplier& multiplier_;
  Matrix y_, mean_, left_in_residual_;
  Row noise_, unit_, norms_;
  Vector weights_;
};

}  // namespace

Fit solve_once(const Run& run, const System& system, const Multiplier& multiplier,
               const Inverse& inverse) {
  Residuals residuals(run, system, multiplier);
  Matrix c = residuals.y();
  inverse.solve(run, c);
  constexpr Index kManyColumns = 16;
  Row sizes;
  if (c.cols() >= kManyColumns && system.shifts.size() == 1) {
    sizes = residuals.measure_together(c);
  } else {
    Matrix residual = residuals.y() - residuals.times(c);
    sizes = residuals.measure(residual);
  }
  Fit fit = residuals.fit(std::move(c), sizes);
  fit.iterations = 1;
  return fit;
}

Fit conjugate_gradients(const Run& run, const System& system, const Multiplier& multiplier,
                        const Inverse& inverse, const Stopping& stopping) {
  constexpr double kDiverged = 1e8;  // as the residual does where there is no solution
  const Stage stage(run, "solving");
  Residuals residuals(run, system, multiplier);
  const double target = std::max(stopping.tolerance, kEpsilon);
  Matrix residual = residuals.y(), c = Matrix::Zero(residual.rows(), residual.cols());
  Row sizes = residuals.measure(residual);
  Index iterations = 0;
  bool broke_down = false;

  // The recursive residual drifts from the true one, so each round starts again from the latter.
  for (double before = kInfinity; sizes.maxCoeff() > target && sizes.maxCoeff() < before / 2 &&
                                  iterations < stopping.max_iterations;) {
    before = sizes.maxCoeff();
    Recurrence recurrence(c.cols(), /*coupled=*/false);
    recurrence.continue_only(sizes > target);
    // The residual need not fall at every step, so each column keeps its best iterate.
    Matrix best = c;
    Row least = sizes;
    for (; recurrence.running() && iterations < stopping.max_iterations; ++iterations) {
      Matrix z = residual;
      inverse.solve(run, z);
      recurrence.turn(residual, std::move(z));
      recurrence.step(residuals.times(recurrence.direction()), c, residual);
      sizes = residuals.measure(residual);
      recurrence.continue_only(sizes > target && sizes < kDiverged);
      for (Index k = 0; k < c.cols(); ++k) {
        if (sizes[k] < least[k]) {
          least[k] = sizes[k];
          best.col(k) = c.col(k);
        }
      }
      stage.advance(std::clamp(std::log(least.maxCoeff()) / std::log(target), 0.0, 1.0),
                    least.maxCoeff());
    }
    c = std::move(best);
    broke_down |= recurrence.broke_down();
    const bool recursion_converged = least.maxCoeff() <= target;
    residual = residuals.y() - residuals.times(c);
    sizes = residuals.measure(residual);
    if (!stopping.insist) {
      Fit fit = residuals.fit(c, sizes);
      fit.iterations = iterations;
      fit.converged = recursion_converged;
      return fit;
    }
  }
  Fit fit = residuals.fit(c, sizes);
  fit.iterations = std::max<Index>(iterations, 1);
  fit.converged = fit.residual <= stopping.tolerance;
  fit.broke_down = broke_down && !fit.converged;
  return fit;
}

}  // namespace opkern
