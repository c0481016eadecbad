#include "inference/dense.hpp"

#include "linalg/multiply.hpp"

namespace opkern {
namespace {

class DensePosterior final : public ExactPosterior {
 public:
  DensePosterior(const Run& run, EvidencePtr evidence, const DensePosterior* earlier)
      : ExactPosterior(run, std::move(evidence)) {
    const System& system = evidence_->system();
    factor_ =
        Factor::of(run, system.observed, 1, system.noise, earlier ? &*earlier->factor_ : nullptr);
    if (!factor_) return;
    // Once whitened, b is an ordinary least-squares fit, and cᵀ·y is its residual's square.
    const Index q = system.intercept.size();
    solved_.resize(system.size(), 1 + q);
    solved_.col(0) = centred_;
    solved_.rightCols(q) = system.intercept.dense();
    factor_->whiten(run, solved_);
    const View y = View(solved_).col_block({0, 1}), U = View(solved_).col_block({1, q});
    intercept_ = InterceptPosterior::of(run, evidence_->reduction().intercept_basis(),
                                        multiply(run, U.t(), U));
    solved_.rightCols(q) = multiply(run, U, intercept_.root);
    const Matrix along = multiply(run, U.t(), y);
    solved_.col(0) -= multiply(run, U, along);
    const double deviance = solved_.col(0).squaredNorm() + factor_->log_determinant();
    factor_->whiten_transposed(run, solved_);
    set_fit(solved_.col(0), multiply(run, intercept_.root, along),
            deviance + intercept_.log_determinant);
  }

  // ∂ log likelihood/∂A = ½·(c·cᵀ + A⁻¹·U·root·(A⁻¹·U·root)ᵀ − A⁻¹).
  Gradient gradient(const Run& run) && override {
    return std::move(*factor_).gradient(run, *evidence_->system().observed.kernel(), solved_);
  }

 private:
  Method method() const override { return Method::kCholesky; }

  Batches batches(const Run& run, Index outputs) const override {
    return direct_batches(run, factor_->size(), outputs, dense_cost(*evidence_).bytes);
  }

  void explain(const Run& run, const Query& query, Range range, View out) const override {
    const Buffer<double> k = evidence_->cross(run, query, range);
    const ConstView solved = ConstView(solved_).col_block({1, solved_.cols() - 1});
    intercept_.add_covariance(run, query, multiply(run, solved.t(), k), out);
    factor_->whiten(run, k);
    add_products(run, -1, k, k, out);
  }

  std::optional<Factor> factor_;
  InterceptPosterior intercept_;
  Matrix solved_;  // c, then A⁻¹·U·root
};

}  // namespace

Cost dense_cost(const Evidence& evidence) {
  const System& system = evidence.system();
  const auto n = double(system.size());
  return {n * n * (n / 3 + system.observed.entry_cost() / 2),
          Triangle<double>::bytes(system.size()) + 24 * n * double(system.intercept.size() + 4),
          n * n * double(evidence.problem().kernel->outputs())};
}

std::unique_ptr<ExactPosterior> dense_posterior(const Run& run, EvidencePtr evidence,
                                                const ExactPosterior* earlier) {
  return std::make_unique<DensePosterior>(run, std::move(evidence),
                                          dynamic_cast<const DensePosterior*>(earlier));
}

}  // namespace opkern
