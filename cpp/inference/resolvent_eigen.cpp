// Resolvents of the form G = Q·diag(d)·Qᵀ + e·I, where only d and e depend on the shift.
#include "inference/resolvent.hpp"
#include "linalg/eigensystem.hpp"
#include "linalg/multiply.hpp"

namespace opkern {
namespace {

// A square Q holds the matrix's eigenvectors. A thin one has orthogonal columns, and Q·Qᵀ is the
// matrix; `values` are then their squared norms.
class DiagonalResolvent final : public Resolvent {
 public:
  DiagonalResolvent(const Run& run, Matrix basis, Vector values, const Groups& groups,
                    const Matrix& rhs)
      : basis_(std::move(basis)),
        values_(std::move(values)),
        groups_(groups),
        rhs_(rhs),
        rotated_(multiply(run, ConstView(basis_).t(), rhs)) {}

  void evaluate(const Run& run, std::span<const Request> requests, Answer& answer) const override {
    const Stage stage(run, "leaving out");
    const Index count = std::ssize(requests);
    const bool thin = basis_.cols() < basis_.rows();
    Matrix d = Matrix::Zero(basis_.cols(), count), solved(basis_.cols(), answer.solved.cols);
    run.parallel_for(count, 20 * double(basis_.rows() * solved.cols()), [&](Index r) {
      const auto& [shift, columns, place] = requests[r];
      const Eigen::ArrayXd shifted = shift.gain * values_.array() + shift.noise;
      answer.singular[r] =
          d.rows() > 0 && !(shifted.minCoeff() > 8 * kEpsilon * shifted.maxCoeff());
      if (!answer.singular[r]) d.col(r) = (thin ? -shift.gain / shift.noise : 1) / shifted;
      const double e = thin ? 1 / shift.noise : 0;
      for (Index k = 0; k < place.size; ++k) {
        solved.col(place.begin + k) = d.col(r).cwiseProduct(rotated_.col(columns[k]));
        answer.solved.col(place.begin + k) = e * rhs_.col(columns[k]);
      }
    });
    multiply_add<double>(run, 1, basis_, solved, answer.solved);
    if (d.rows() > 0) add_blocks(run, stage, d, answer.blocks);
    for (Index r = 0; thin && r < count; ++r) {
      const double e = 1 / requests[r].shift.noise;
      for (Index g = 0; g < groups_.count(); ++g) {
        const View block = groups_.block(&answer.blocks(0, r), g);
        for (Index a = 0; a < block.rows; ++a) {
          // At a leverage of 1 the two terms cancel.
          answer.singular[r] |= (block(a, a) += e) < 1e4 * kEpsilon * e;
        }
      }
    }
  }

 private:
  void add_blocks(const Run& run, const Stage& stage, const Matrix& d, Matrix& blocks) const {
    const std::vector<Range> panels = groups_.panels(96);
    const Flops work = 2.0 * double(groups_.block_numbers()) * double(d.size());
    run.parallel_for(std::ssize(panels), work, [&](Index p) {
      stage.advance(double(p) / double(panels.size()));
      const Range own = groups_.observations(panels[p]);
      const Matrix q = basis_.middleRows(own.begin, own.size);
      if (groups_.singletons()) {
        return blas::gemm<double>(1, Matrix(q.cwiseAbs2()), d, 0, View(blocks).row_block(own));
      }
      for (Index r = 0; r < d.cols(); ++r) {
        const Matrix scaled = q * d.col(r).asDiagonal();
        for (Index g = panels[p].begin; g < panels[p].end(); ++g) {
          const Range rows{groups_[g].begin - own.begin, groups_[g].size};
          blas::gemm<double>(1, ConstView(scaled).row_block(rows), ConstView(q).row_block(rows).t(),
                             0, groups_.block(&blocks(0, r), g));
        }
        run.poll();
      }
    });
  }

  Matrix basis_;
  Vector values_;
  const Groups& groups_;
  const Matrix& rhs_;
  Matrix rotated_;  // Qᵀ·rhs
};

// The features of each observation, less the intercept's fit to them, which changes no prediction.
Matrix centred_features(const Run& run, const Shifted& family) {
  const Observed& observed = family.observed;
  const Kernel& kernel = *observed.kernel();
  const Index T = kernel.outputs(), count = kernel.feature_count(*observed.points());
  Matrix F(family.size(), count);
  const Partition panels{F.rows(), 256};
  run.parallel_for(panels.count(), kernel.parallel_work(20.0 * double(F.size())), [&](Index p) {
    const Range rows = panels[p];
    const Index first = observed.point(rows.begin);
    const Span points(*observed.points(), {first, observed.point(rows.end() - 1) + 1 - first});
    const Scratch all(points.size() * T, count);
    kernel.features(points, all);
    for (Index a = rows.begin; a < rows.end(); ++a)
      F.row(a) = all.row(observed.entry(a) - first * T).transpose();
  });
  family.intercept.remove_from(run, F);
  return F;
}

}  // namespace

std::unique_ptr<Resolvent> eigen_resolvent(const Run& run, const Shifted& family,
                                           const Groups& groups, const Matrix& rhs) {
  const Eigen::ArrayXd whiten = family.noise.array().rsqrt();
  Matrix a(family.size(), family.size());
  family.observed.cross(run, family.observed, a);
  for (Index j = 0; j < a.cols(); ++j) a.col(j).array() *= whiten * whiten[j];
  Eigensystem eigen = eigensystem(run, std::move(a));
  return std::make_unique<DiagonalResolvent>(run, std::move(eigen.vectors), std::move(eigen.values),
                                             groups, rhs);
}

std::unique_ptr<Resolvent> feature_resolvent(const Run& run, const Shifted& family,
                                             const Groups& groups, const Matrix& rhs) {
  Matrix F = centred_features(run, family), normal = Matrix::Zero(F.cols(), F.cols());
  F.array().colwise() *= family.noise.array().rsqrt();
  add_gram<double>(run, F, normal);
  F = multiply(run, F, eigensystem(run, std::move(normal)).vectors);
  Vector norms = F.colwise().squaredNorm();
  return std::make_unique<DiagonalResolvent>(run, std::move(F), std::move(norms), groups, rhs);
}

}  // namespace opkern
