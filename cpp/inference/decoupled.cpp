#include "inference/decoupled.hpp"

#include <Eigen/LU>

#include "inference/decoupling.hpp"
#include "linalg/multiply.hpp"
#include "operators/gram.hpp"

namespace opkern {
namespace {

ConstView transposed(const Matrix& matrix) { return ConstView(matrix).t(); }

class DecoupledPosterior final : public ExactPosterior {
 public:
  DecoupledPosterior(const Run& run, EvidencePtr evidence, const Components& components,
                     std::unique_ptr<ComponentInverses> inverses)
      : ExactPosterior(run, std::move(evidence)),
        shifted_(components.shifted),
        bytes_(components.cost(run).bytes),
        inverses_(std::move(inverses)),
        parts_(run, components, *inverses_, evidence_->reduction().intercept_basis()) {
    const Matrix& V = parts_.V;
    const Index n = parts_.scalar.size(), T = V.rows();
    const Matrix all = observed().spread(centred_);
    Matrix y = multiply(run, {all.data(), n, T, T, 1}, V);
    const Vector moments = parts_.H.cwiseProduct(y).colwise().sum();
    const Matrix along = multiply(run, transposed(parts_.levels), moments);
    y.rowwise() -= multiply(run, parts_.levels, along).col(0).transpose();
    C_ = inverses_->solve_each(run, y);

    const double of_basis = V.partialPivLu().matrixLU().diagonal().array().abs().log().sum();
    const double log_determinant = inverses_->log_determinant() - 2 * double(n) * of_basis;
    set_fit(by_observation(multiply(run, V, transposed(C_))),
            multiply(run, parts_.intercept.root, along),
            C_.cwiseProduct(y).sum() + log_determinant + parts_.intercept.log_determinant);
  }

  double patience() const override { return inverses_->patience(); }
  const ComponentInverses* inverses() const { return inverses_.get(); }

  // Between components j and l, ∂ log likelihood/∂A = ½·(c_j·c_lᵀ + Γ_jl·h_j·h_lᵀ − δ_jl·A_j⁻¹),
  // with Γ = levels·levelsᵀ.
  Gradient gradient(const Run& run) && override {
    const ComponentInverses::Slopes slopes = std::move(*inverses_).determinant_gradient(run);
    const Observed& scalar = parts_.scalar;
    const Matrix &V = parts_.V, &H = parts_.H, &levels = parts_.levels;
    const Index n = scalar.size(), T = V.rows();
    const Matrix gamma = multiply(run, levels, transposed(levels));
    Matrix both(n, 2 * T);
    both << C_, H;

    const Matrix images = scalar.apply(run, both);
    const auto form = [&](Range half) {
      return multiply(run, transposed(both).row_block(half), ConstView(images).col_block(half));
    };
    Matrix rotated = (form({0, T}) + gamma.cwiseProduct(form({T, T}))) / 2;
    rotated.diagonal() += slopes.gains;
    const Matrix by_coupling = multiply(run, multiply(run, V, rotated), transposed(V));

    Vector shares(2 * T);
    shares << parts_.gains, parts_.gains.cwiseProduct(gamma.diagonal());
    const Matrix root = both * shares.cwiseSqrt().asDiagonal();
    const Points& points = *scalar.points();
    const Vector by_scalar =
        gram_gradient(run, *scalar.kernel(), points, points, true, [&](Range x, Range z, View w) {
          blas::gemm<double>(0.5, ConstView(root).row_block(x), transposed(root).col_block(z), 0,
                             w);
        });

    Matrix own = slopes.noise;  // what each component adds alone
    if (parts_.independent()) own += H.cwiseAbs2() * (gamma.diagonal() / 2).asDiagonal();
    Matrix by_noise = multiply(run, Matrix(V.cwiseAbs2()), transposed(own));
    for (Index k = 0; !parts_.independent() && k < levels.cols(); ++k) {
      const Matrix mixed = V * levels.col(k).asDiagonal();
      by_noise += multiply(run, mixed, transposed(H)).cwiseAbs2() / 2;
    }
    Gradient found{Vector(T * T + by_scalar.size()),
                   by_observation(by_noise) + coefficients_.cwiseAbs2() / 2};
    found.kernel << by_coupling.reshaped(), by_scalar + slopes.kernel;
    return found;
  }

 private:
  const Observed& observed() const { return evidence_->system().observed; }
  Method method() const override { return shifted_ ? Method::kSpectral : Method::kCholesky; }

  // From a matrix with one column per point.
  Matrix by_observation(const Matrix& values) const {
    return observed().select({values.data(), values.size(), 1, 1, values.size()});
  }

  Batches batches(const Run& run, Index outputs) const override {
    return direct_batches(run, std::max(parts_.scalar.size(), outputs * (parts_.levels.cols() + 1)),
                          1, bytes_);
  }
  void explain(const Run& run, const Query& query, Range range, View out) const override {
    parts_.explain(run, query, range, out);
  }
  const Decoupling* decoupling() const override { return &parts_; }

  bool shifted_;
  double bytes_;
  std::unique_ptr<ComponentInverses> inverses_;
  Decoupling parts_;
  Matrix C_;  // c_j, as columns
};

}  // namespace

std::unique_ptr<ExactPosterior> decoupled_posterior(const Run& run, EvidencePtr evidence,
                                                    const Components& components, Purpose purpose,
                                                    const ExactPosterior* earlier) {
  const auto* before = dynamic_cast<const DecoupledPosterior*>(earlier);
  auto inverses =
      ComponentInverses::of(run, components, purpose, before ? before->inverses() : nullptr);
  if (!inverses) return nullptr;
  return std::make_unique<DecoupledPosterior>(run, std::move(evidence), components,
                                              std::move(inverses));
}

}  // namespace opkern
