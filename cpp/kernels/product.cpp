// Entrywise (Schur) products and powers.
#include "kernels/families.hpp"
#include "kernels/monomials.hpp"
#include "linalg/simd.hpp"

namespace opkern::kernels {
namespace {

// base^exponent, by repeated squaring, for P packs side by side of which `count` numbers are
// wanted.
template <int P>
OPKERN_INLINE void raise_packs(const double* base, Index exponent, double* out, Index count) {
  simd::Pack square[P], result[P];
  for (int p = 0; p < P; ++p) {
    square[p] = simd::load(base + p * simd::kLanes, count);
    result[p] = exponent & 1 ? square[p] : simd::broadcast(1.0);
  }
  for (Index rest = exponent >> 1; rest > 0; rest >>= 1) {
    for (int p = 0; p < P; ++p) square[p] *= square[p];
    if (!(rest & 1)) continue;
    for (int p = 0; p < P; ++p) result[p] *= square[p];
  }
  for (int p = 0; p < P; ++p) simd::store(out + p * simd::kLanes, result[p], count);
}

void raise(ConstView base, Index exponent, View out) {
  constexpr Index kWide = 4 * simd::kLanes;
  for (Index i = 0; i < base.rows; ++i) {
    const double* from = base.at(i, 0);
    double* to = out.at(i, 0);
    Index j = 0;
    for (; j + kWide <= base.cols; j += kWide) raise_packs<4>(from + j, exponent, to + j, kWide);
    for (; j < base.cols; j += simd::kLanes)
      raise_packs<1>(from + j, exponent, to + j, base.cols - j);
  }
}

class Schur final : public Kernel {
 public:
  Schur(KernelPtr first, KernelPtr second)
      : Kernel(std::max(first->outputs(), second->outputs()), 0, {first, second}),
        factors_{std::move(first), std::move(second)} {
    for (const KernelPtr& factor : factors_) {
      expect(factor->outputs() == 1 || factor->outputs() == outputs(),
             "the factors of a product must be scalar, or have the same outputs.");
    }
  }

  void check(const Points& points) const override {
    expect(points.parts.size() == 2, "a product needs nested points with two parts.");
    for (const Index k : {0, 1}) {
      expect(points.parts[k]->size == points.size, "a product's parts must match its points.");
      factors_[k]->check(*points.parts[k]);
    }
  }

  void block(Span x, Span z, View out) const override {
    const Scratch second(out.rows, out.cols);
    const auto multiply = [&](Span first_x, Span first_z, View to) {
      full_block(0, first_x, first_z, to);
      full_block(1, complement(x, first_x), complement(z, first_z), second);
      for (Index i = 0; i < to.rows; ++i) to.row(i) *= second.row(i);
    };
    if (!x.derivative && !z.derivative) return multiply(x, z, out);
    const Scratch term(out.rows, out.cols);
    out.fill(0);
    share_derivatives(x, z, [&](Span first_x, Span first_z) {
      multiply(first_x, first_z, term);
      for (Index i = 0; i < out.rows; ++i) out.row(i) += term.row(i);
    });
  }

  void backward(Span x, Span z, ConstView weights, double* gradient) const override {
    const Scratch passed(weights.rows, weights.cols);
    for (Index k = 0; k < 2; gradient += factors_[k++]->parameters()) {
      if (factors_[k]->parameters() == 0) continue;
      full_block(1 - k, x, z, passed);
      for (Index i = 0; i < passed.rows; ++i) passed.row(i) *= weights.row(i);
      if (factors_[k]->outputs() == outputs()) {
        factors_[k]->backward(x.part(k), z.part(k), passed, gradient);
        continue;
      }
      const Index T = outputs();
      const Scratch summed(x.size(), z.size());
      summed.fill(0);
      for (Index a = 0; a < passed.rows; ++a) {
        for (Index j = 0; j < z.size(); ++j)
          summed(a / T, j) += passed.row(a).segment(j * T, T).sum();
      }
      factors_[k]->backward(x.part(k), z.part(k), summed, gradient);
    }
  }

 private:
  // A factor's block, with a scalar one repeated in every entry.
  void full_block(Index k, Span x, Span z, View out) const {
    if (factors_[k]->outputs() == outputs()) return factors_[k]->block(x.part(k), z.part(k), out);
    const Index T = outputs();
    const Scratch plane(x.size(), z.size());
    factors_[k]->block(x.part(k), z.part(k), plane);
    for (Index i = 0; i < x.size(); ++i) {
      for (Index q = 0; q < T; ++q) {
        for (Index j = 0; j < z.size(); ++j) out(i * T, j * T + q) = plane(i, j);
      }
      for (Index p = 1; p < T; ++p) out.row(i * T + p) = out.row(i * T);
    }
  }

  // (G·A) ∘ (H·B) = (G·H)·(A ∘ B), for every pair of terms.
  std::vector<Term> matrix_terms(const PointsPtr& points) const override {
    constexpr std::size_t kMostTerms = 64;
    const auto left = factors_[0]->terms(points->parts[0]),
               right = factors_[1]->terms(points->parts[1]);
    if (left.size() * right.size() > kMostTerms) return {};
    const auto full = [&](const Matrix& B) -> Matrix {
      return B.size() == 1 ? Matrix::Constant(outputs(), outputs(), B(0, 0)) : B;
    };
    std::vector<Term> found;
    for (const Term& a : left) {
      for (const Term& b : right) {
        if (!a.separable() || !b.separable()) return {};
        found.push_back({schur(a.kernel, b.kernel),
                         Points::nested(points->size, {a.points, b.points}),
                         full(a.coupling).cwiseProduct(full(b.coupling))});
      }
    }
    return found;
  }

  KernelPtr factors_[2];
};

class Power final : public Kernel {
 public:
  Power(KernelPtr base, Index exponent)
      : Kernel(base->outputs(), 0, {base}), base_(std::move(base)), exponent_(exponent) {
    expect(exponent >= 1, "an exponent must be at least 1.");
  }

  void check(const Points& points) const override { base_->check(points); }

  void block(Span x, Span z, View out) const override {
    if (x.derivative || z.derivative) {
      return chain_rule(*base_, x, z, out, [&](ConstView value, View first, View second) {
        slope(value, 1, first);
        slope(value, 2, second);
      });
    }
    base_->block(x, z, out);
    raise(out, exponent_, out);
  }

  void own_blocks(Span x, View out) const override {
    base_->own_blocks(x, out);
    raise(out, exponent_, out);
  }

  void backward(Span x, Span z, ConstView weights, double* gradient) const override {
    const Scratch passed(weights.rows, weights.cols);
    base_->block(x, z, passed);
    slope(passed, 1, passed);
    for (Index i = 0; i < passed.rows; ++i) passed.row(i) *= weights.row(i);
    base_->backward(x, z, passed, gradient);
  }

  Index feature_count(const Points& points) const override {
    if (outputs() > 1) return kNoFeatures;
    return monomial_count(base_->feature_count(points), exponent_).value_or(kNoFeatures);
  }

  void features(Span x, View out) const override {
    const Index count = base_->feature_count(*x.points);
    const Scratch values(x.size(), count), tangent(x.derivative ? x.size() : 0, count);
    base_->features(x.plain(), values);
    if (x.derivative) base_->features(x, tangent);
    monomials(values, x.derivative ? View(tangent) : View(), exponent_, out);
  }

  // Making a monomial costs several times what reading one does.
  double feature_entries(const Points& points) const override {
    return 4 * double(feature_count(points));
  }

 private:
  // The first or second derivative of the power.
  void slope(ConstView value, Index order, View out) const {
    const double factor = double(exponent_) * double(order == 2 ? exponent_ - 1 : 1);
    raise(value, exponent_ - order, out);
    for (Index i = 0; i < out.rows; ++i) out.row(i) *= factor;
  }

  std::vector<Term> matrix_terms(const PointsPtr& points) const override {
    std::vector<Term> found = base_->terms(points);
    if (found.size() != 1) return {};
    found[0].kernel = power(found[0].kernel, exponent_);
    const View coupling = View(found[0].coupling).t();
    raise(coupling, exponent_, coupling);
    return found;
  }

  KernelPtr base_;
  Index exponent_;
};

}  // namespace

KernelPtr schur(KernelPtr first, KernelPtr second) {
  return std::make_shared<Schur>(std::move(first), std::move(second));
}

KernelPtr power(KernelPtr base, Index exponent) {
  return std::make_shared<Power>(std::move(base), exponent);
}

}  // namespace opkern::kernels
