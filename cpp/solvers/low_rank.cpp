#include "solvers/low_rank.hpp"

#include "linalg/multiply.hpp"

namespace opkern {
namespace {

// In whitened terms, gain·F·Fᵀ + I is inverted as I − F·(Fᵀ·F + ridge·I)⁻¹·Fᵀ, up to a factor. The
// remainder's mean diagonal counts as noise too.
template <class T>
class WoodburyInverse final : public Inverse {
 public:
  WoodburyInverse(const Run& run, const Shifted& family, const PivotedCholesky<T>& factor,
                  const Vector& gains, const std::vector<Index>& ranks, double largest)
      : family_(family),
        whiten_(factor.whiten()),
        factor_(factor.factor()),
        rank_(std::ranges::max(ranks)) {
    Buffer<T> gram(rank_, rank_);
    gram.fill(0);
    add_gram<T>(run, factor_.col_block({0, rank_}), gram);
    const Index shifts = gains.size();
    inner_.resize(shifts);
    scales_.resize(shifts);
    const auto factorize = [&](Index s) {
      const double least = 8 * std::numeric_limits<T>::epsilon() * largest;
      double ridge =
          std::max(1 / std::max(gains[s], 1e-30) + factor.decay().mean_remainder(ranks[s]), least);
      inner_[s] = factorize_with_ridge<T>(
          run, ranks[s], ridge, 20.0 * double(ranks[s] * ranks[s]),
          [&](Range rows, Range cols, ViewOf<T> tile) { copy(gram.block(rows, cols), tile); });
      // The columns of a rotated problem share one iteration, so their scales must be right.
      scales_[s] = 1 / (family.shifts[s].noise * std::max(gains[s], 1e-30) * ridge);
    };
    run.parallel_for(shifts, shifts >= 2 * run.threads() ? std::pow(double(rank_), 3) : 0,
                     factorize);
  }

  void solve(const Run& run, Matrix& values) const override {
    values = whiten_.asDiagonal() * values;
    const ViewOf<T> F = factor_.col_block({0, rank_});
    in_precision<T>(values, [&](MatrixOf<T>& columns) {
      MatrixOf<T> along = MatrixOf<T>::Zero(rank_, columns.cols());
      multiply_add<T>(run, 1, F.t(), columns, along);
      if (inner_.size() == 1) {
        inner_[0].solve(run, along);
      } else {
        run.parallel_for(std::ssize(inner_), 10.0 * double(rank_ * rank_), [&](Index s) {
          for (const Index k : family_.columns_of[s]) {
            inner_[s].solve(run, ViewOf<T>(along).block({0, inner_[s].size()}, {k, 1}));
            along.col(k).tail(rank_ - inner_[s].size()).setZero();
          }
        });
      }
      multiply_add<T>(run, -1, F, along, columns);
    });
    family_.for_each_shift(
        values, [&](Index s, Matrix& own) { own = scales_[s] * whiten_.asDiagonal() * own; });
  }

 private:
  const Shifted& family_;
  Vector whiten_;
  Buffer<T> factor_;
  Index rank_;
  std::vector<Triangle<T>> inner_;
  std::vector<double> scales_;
};

class Woodbury final : public LowRank {
 public:
  explicit Woodbury(const Shifted& family) : LowRank(family.observed), family_(family) {
    gains_.resize(std::ssize(family.shifts));
    for (Index s = 0; s < gains_.size(); ++s)
      gains_[s] = family.shifts[s].gain / family.shifts[s].noise;
    diagonal_ = family.diagonal;
    gains_ *= set_whitening(
        family.noise.cwiseMax(kLeastNoise * gains_.minCoeff() * diagonal_).cwiseInverse());
  }

  Expense expense(const std::vector<Index>& ranks) const override {
    const auto n = double(observed_.size()), top = double(std::ranges::max(ranks));
    Expense total{n * top * top, n * top * (50 + 4 * double(family_.columns())), top * top};
    for (const Index rank : ranks) {
      total.setup += std::pow(double(rank), 3) / 3;
      total.application += 40 * double(rank * rank);
      total.numbers += Triangle<double>::bytes(rank) / 8;
    }
    return total;
  }

  InversePtr build(const Run& run, Factor any, double level, double largest) const override {
    const auto invert = [&]<class T>(const PivotedCholesky<T>* factor) -> InversePtr {
      const std::vector<Index> used = ranks(factor->decay(), level, factor->rank());
      return std::make_shared<WoodburyInverse<T>>(run, family_, *factor, gains_, used, largest);
    };
    return constrained(run, std::visit(invert, any), family_);
  }

 private:
  const Shifted& family_;
};

}  // namespace

std::vector<Index> LowRank::ranks(const Decay& decay, double level, Index most) const {
  expect(level < kInfinity, "the kernel over alpha overflows; rescale the kernel, or raise alpha.");
  std::vector<Index> needed;
  for (const double gain : gains_) {
    const bool negligible = gain * double(observed_.size()) < level;
    needed.push_back(negligible ? 0 : std::min(decay.rank_at(level / gain), most));
  }
  return needed;
}

double LowRank::set_whitening(const Vector& precision) {
  const double top = std::max(diagonal_.cwiseProduct(precision).maxCoeff(), 1e-30);
  whiten_ = (precision / top).cwiseSqrt();
  return top;
}

std::unique_ptr<LowRank> woodbury(const Shifted& family) {
  return std::make_unique<Woodbury>(family);
}

template <class T>
Triangle<T> factorize_with_ridge(const Run& run, Index size, double& ridge, Flops work,
                                 const typename Triangle<T>::Fill& fill) {
  Triangle<T> matrix(size);
  for (int attempt = 0; attempt < 20; ++attempt, ridge *= 10) {
    matrix.assemble(run, work, fill);
    for (Index a = 0; a < size; ++a) matrix.diagonal(a) += T(ridge);
    if (matrix.factorize(run)) return matrix;
  }
  throw std::invalid_argument("the kernel's values are not finite; rescale X or the kernel.");
}

template Triangle<float> factorize_with_ridge<float>(const Run&, Index, double&, Flops,
                                                     const Triangle<float>::Fill&);
template Triangle<double> factorize_with_ridge<double>(const Run&, Index, double&, Flops,
                                                       const Triangle<double>::Fill&);

}  // namespace opkern
