// The preconditioner for k·B with gaps or uneven weights.
//
// Write an entry's precision as a_i·b_p·ω_ip, where ω is near 1, and 0 in a gap. Factor the
// whitened k as F·Fᵀ and the whitened B as L·Lᵀ, by its eigenvectors. The whitened matrix is then
// Φ·Φᵀ, with Φ[(i, p), (j, l)] = √ω_ip·L_pj·F_il, of which each j keeps its leading columns l.
// Woodbury's inner matrix has the blocks Σ_p L_pj·L_pj′·Fᵀ·diag(ω_·p)·F, so Φ is never formed.
// Inverting the complete problem instead takes some thirty times the iterations.
#include "linalg/eigensystem.hpp"
#include "linalg/multiply.hpp"
#include "linalg/symmetric.hpp"
#include "solvers/low_rank.hpp"

namespace opkern {
namespace {

struct Layout {
  Vector whiten;      // of each observation
  Matrix root_omega;  // points × outputs
  Matrix L;           // scaled so that the largest eigenvalue is 1
};

template <class T>
class KroneckerInverse final : public Inverse {
 public:
  KroneckerInverse(const Run& run, const Observed& observed, Layout layout, const Buffer<T>& factor,
                   const std::vector<Index>& ranks, double ridge)
      : observed_(observed),
        layout_(std::move(layout)),
        factor_(factor),
        rank_(std::ranges::max(ranks)) {
    Index size = 0;
    for (const Index rank : ranks) {
      blocks_.push_back({size, rank});
      size += rank;
    }
    const std::vector<Buffer<T>> grams = output_grams(run);
    inner_ = factorize_with_ridge<T>(run, size, ridge, 20.0 * double(size * size),
                                     [&](Range rows, Range cols, ViewOf<T> tile) {
                                       tile.fill(0);
                                       for (Index j = 0; j < std::ssize(blocks_); ++j) {
                                         for (Index k = 0; k <= j; ++k)
                                           add_block(grams, j, k, rows, cols, tile);
                                       }
                                     });
  }

  void solve(const Run& run, Matrix& values) const override {
    const Index n = factor_.rows, outputs = layout_.L.rows();
    const ViewOf<T> F = factor_.col_block({0, rank_});
    Matrix all = observed_.spread(Matrix(layout_.whiten.asDiagonal() * values));
    for (Index k = 0; k < all.cols(); ++k) {
      Eigen::Map<RowMatrix> by_point(&all(0, k), n, outputs);
      Matrix mixed = multiply(run, Matrix(by_point.cwiseProduct(layout_.root_omega)), layout_.L);
      const double scale = std::max(mixed.cwiseAbs().maxCoeff(), 1e-300);
      MatrixOf<T> narrow = (mixed / scale).template cast<T>();
      MatrixOf<T> along = MatrixOf<T>::Zero(rank_, outputs), kept(inner_.size(), 1);
      multiply_add<T>(run, 1, F.t(), narrow, along);
      for (Index j = 0; j < outputs; ++j)
        kept.middleRows(blocks_[j].begin, blocks_[j].size) = along.col(j).head(blocks_[j].size);
      inner_.solve(run, kept);
      along.setZero();
      narrow.setZero();
      for (Index j = 0; j < outputs; ++j)
        along.col(j).head(blocks_[j].size) = kept.middleRows(blocks_[j].begin, blocks_[j].size);
      multiply_add<T>(run, 1, F, along, narrow);
      mixed = narrow.template cast<double>() * scale;
      by_point -= multiply(run, mixed, ConstView(layout_.L).t()).cwiseProduct(layout_.root_omega);
    }
    values = layout_.whiten.asDiagonal() * observed_.select(all);
  }

 private:
  // Fᵀ·diag(ω_·p)·F for each output, in full.
  std::vector<Buffer<T>> output_grams(const Run& run) const {
    const Index outputs = layout_.L.rows();
    std::vector<Buffer<T>> grams(outputs);
    run.parallel_for(outputs, double(observed_.size()) * double(rank_ * rank_), [&](Index p) {
      std::vector<Index> seen;
      for (Index i = 0; i < factor_.rows; ++i) {
        if (layout_.root_omega(i, p) > 0) seen.push_back(i);
      }
      const ViewOf<T> gram = grams[p] = Buffer<T>(rank_, rank_);
      gram.fill(0);
      const Partition chunks{std::ssize(seen), 512};
      const Buffer<T> weighted(chunks.step, rank_);
      for (Index c = 0; c < chunks.count(); ++c) {
        const Index* rows = &seen[chunks[c].begin];
        for (Index l = 0; l < rank_; ++l) {
          for (Index a = 0; a < chunks[c].size; ++a)
            weighted(a, l) = T(layout_.root_omega(rows[a], p)) * factor_(rows[a], l);
        }
        blas::syrk<T>(1, weighted.row_block({0, chunks[c].size}).t(), 1, gram);
        run.poll();
      }
      mirror_lower(gram);
    });
    return grams;
  }

  // Adds the part of block (j, k) of the inner matrix that lies in a tile.
  void add_block(const std::vector<Buffer<T>>& grams, Index j, Index k, Range rows, Range cols,
                 ViewOf<T> tile) const {
    const Index top = std::max(rows.begin, blocks_[j].begin),
                height = std::min(rows.end(), blocks_[j].end()) - top;
    if (height <= 0) return;
    for (Index c = std::max(cols.begin, blocks_[k].begin);
         c < std::min(cols.end(), blocks_[k].end()); ++c) {
      auto line = tile.col(c - cols.begin).segment(top - rows.begin, height);
      for (Index p = 0; p < std::ssize(grams); ++p) {
        line += T(layout_.L(p, j) * layout_.L(p, k)) *
                grams[p].col(c - blocks_[k].begin).segment(top - blocks_[j].begin, height);
      }
    }
  }

  const Observed& observed_;
  Layout layout_;
  Buffer<T> factor_;
  Index rank_;
  std::vector<Range> blocks_;  // of the inner matrix, one for each j
  Triangle<T> inner_;
};

class KroneckerWoodbury final : public LowRank {
 public:
  KroneckerWoodbury(const Run& run, const Shifted& family)
      : LowRank(family.observed.scalar_factor()), family_(family) {
    const Observed& observed = family.observed;
    const Vector precision = family.noise.cwiseMax(kLeastNoise * family.diagonal).cwiseInverse();
    const Index n = observed_.size(), outputs = observed.kernel()->outputs();
    Matrix omega = Eigen::Map<const RowMatrix>(observed.spread(precision).data(), n, outputs);
    const Vector by_output = omega.colwise().mean().cwiseMax(1e-300);
    omega = omega * by_output.cwiseInverse().asDiagonal();
    const Vector by_point = omega.rowwise().mean().cwiseMax(1e-100);
    layout_.whiten = precision.cwiseSqrt();
    layout_.root_omega = (by_point.cwiseInverse().asDiagonal() * omega).cwiseSqrt();

    const Vector whiten = by_output.cwiseSqrt();
    const Eigensystem B =
        eigensystem(run, whiten.asDiagonal() * observed.terms()[0].coupling * whiten.asDiagonal());
    diagonal_ = observed_.diagonal(run);
    gains_ = B.values.cwiseMax(1e-300) * set_whitening(by_point);
    layout_.L = B.vectors * (gains_ / top_gain()).cwiseSqrt().asDiagonal();
  }

  Expense expense(const std::vector<Index>& ranks) const override {
    const auto n = double(observed_.size()), top = double(std::ranges::max(ranks)),
               outputs = double(gains_.size());
    double size = 0;
    for (const Index rank : ranks) size += double(rank);
    return {double(family_.size()) * top * top + size * size * (size / 3 + 40 + 4 * outputs),
            n * top * (50 + 4 * outputs) + 40 * size * size,
            outputs * top * top + Triangle<double>::bytes(Index(size)) / 8};
  }

  InversePtr build(const Run& run, Factor any, double level, double largest) const override {
    const auto invert = [&]<class T>(const PivotedCholesky<T>* factor) -> InversePtr {
      const std::vector<Index> used = ranks(factor->decay(), level, factor->rank());
      double remainder = 0;
      for (Index j = 0; j < gains_.size(); ++j)
        remainder += gains_[j] * factor->decay().mean_remainder(used[j]) / double(gains_.size());
      const double ridge = std::max((1 + remainder) / std::max(top_gain(), 1e-30),
                                    8 * std::numeric_limits<T>::epsilon() * largest);
      return std::make_shared<KroneckerInverse<T>>(run, family_.observed, layout_, factor->factor(),
                                                   used, ridge);
    };
    return constrained(run, std::visit(invert, any), family_);
  }

 private:
  const Shifted& family_;
  Layout layout_;
};

}  // namespace

std::unique_ptr<LowRank> kronecker_woodbury(const Run& run, const Shifted& family) {
  return std::make_unique<KroneckerWoodbury>(run, family);
}

}  // namespace opkern
