#include "inference/resolvent.hpp"

#include "linalg/blas.hpp"
#include "linalg/eigensystem.hpp"
#include "linalg/inverse.hpp"
#include "solvers/direct.hpp"

namespace opkern {
namespace {

// One factorisation for each shift. With A = E⁻¹·L·Lᵀ·E⁻¹, G = Wᵀ·W for W = L⁻¹·E·S^½.
class CholeskyResolvent final : public Resolvent {
 public:
  CholeskyResolvent(const Shifted& family, const Groups& groups, const Matrix& rhs)
      : family_(family), groups_(groups), rhs_(rhs) {}

  void evaluate(const Run& run, std::span<const Request> requests, Answer& answer) const override {
    const Vector root = family_.noise.cwiseSqrt();
    for (Index r = 0; r < std::ssize(requests); ++r) {
      const Request& request = requests[r];
      auto cholesky = CholeskyFactor<double>::of(run, family_, request.shift);
      if ((answer.singular[r] = !cholesky)) continue;
      Matrix own(rhs_.rows(), request.solved.size);
      for (Index k = 0; k < own.cols(); ++k)
        own.col(k) = rhs_.col(request.columns[k]).cwiseProduct(root);
      cholesky->solve(run, own);
      for (Index k = 0; k < own.cols(); ++k)
        answer.solved.col(request.solved.begin + k) = own.col(k).cwiseProduct(root);
      invert_factor(run, cholesky->factor);
      add_blocks(run, cholesky->factor, cholesky->scale.cwiseProduct(root), &answer.blocks(0, r));
    }
  }

 private:
  void add_blocks(const Run& run, const Triangle<double>& inverse, const Vector& scale,
                  double* blocks) const {
    const std::vector<Range> panels = groups_.panels(96);
    const Partition& tiles = inverse.tiles();
    const Flops work = double(inverse.size()) * double(groups_.block_numbers()) * 4;
    run.parallel_for(std::ssize(panels), work, [&](Index p) {
      const Range own = groups_.observations(panels[p]);
      for (Index i = own.begin / tiles.step; i < tiles.count(); ++i) {
        const Scratch w(tiles[i].size, own.size);
        const Index stored = std::min(own.end(), tiles[i].end()) - own.begin;
        w.col_block({stored, own.size - stored}).fill(0);
        copy(inverse.strip(i).col_block({own.begin, stored}), w.col_block({0, stored}));
        for (Index a = 0; a < w.rows; ++a) w.row(a) *= scale.segment(own.begin, own.size).array();
        groups_.add_grams(panels[p], w, blocks);
        run.poll();
      }
    });
  }

  const Shifted& family_;
  const Groups& groups_;
  const Matrix& rhs_;
};

std::unique_ptr<Resolvent> cholesky_resolvent(const Run&, const Shifted& family,
                                              const Groups& groups, const Matrix& rhs) {
  return std::make_unique<CholeskyResolvent>(family, groups, rhs);
}

// An orthogonal reduction rounds every entry at the size of the largest, while a Cholesky factor
// keeps each row's own digits.
bool is_graded(const Shifted& family) {
  const Eigen::ArrayXd sizes = family.diagonal.array().abs() / family.noise.array();
  return (sizes > 0 && sizes < 1e-7 * sizes.maxCoeff()).count() * 20 > sizes.size();
}

}  // namespace

Groups::Groups(std::vector<Index> starts) : starts_(std::move(starts)), offsets_{0} {
  for (Index g = 0; g < count(); ++g)
    offsets_.push_back(offsets_.back() + (*this)[g].size * (*this)[g].size);
}

std::vector<Range> Groups::panels(Index width) const {
  std::vector<Range> all;
  for (Index g = 0; g < count(); ++g) {
    if (all.empty() || starts_[g + 1] - starts_[all.back().begin] > width) all.push_back({g, 0});
    ++all.back().size;
  }
  return all;
}

void Groups::add_grams(Range panel, ConstView w, double* blocks) const {
  if (w.cols == panel.size) {
    Eigen::Map<Eigen::ArrayXd> squares(blocks + offsets_[panel.begin], panel.size);
    for (Index a = 0; a < w.rows; ++a) squares += w.row(a).square();
    return;
  }
  for (Index g = panel.begin; g < panel.end(); ++g) {
    const Range own{starts_[g] - starts_[panel.begin], (*this)[g].size};
    blas::syrk<double>(1, w.col_block(own).t(), 1, block(blocks, g));
  }
}

ResolventPlan plan_resolvent(const Run& run, const Shifted& family, const Groups& groups,
                             Index shifts, double memory) {
  const auto n = double(family.size()), count = double(shifts);
  const Flops cube = n * n * n, assembly = n * n / 2 * family.observed.entry_cost();
  const auto numbers = double(groups.block_numbers());
  const Flops grams = n * numbers;
  std::vector<ResolventPlan> plans{{cholesky_resolvent,
                                    count * (assembly + 0.7 * cube + grams / 2 + 60 * n * n),
                                    Triangle<double>::bytes(family.size())}};
  if (!is_graded(family)) {
    const auto width = double(BandReduction::width(family.size()));
    plans.push_back({band_resolvent,
                     assembly + 3.3 * cube + count * (grams + 2.5 * n * n * (width + 8)),
                     8 * n * (n + 512)});
    // LAPACK's eigensolver is slow and serial, but leaves the least to do for each shift.
    const Flops decomposition = run.threads() * (5.5 * cube + 3000 * n * n);
    plans.push_back({eigen_resolvent, assembly + decomposition + count * (2 * grams + 4 * n * n),
                     Eigensystem::bytes(family.size())});
  }
  const Index features = family.observed.kernel()->feature_count(*family.observed.points());
  if (features != Kernel::kNoFeatures && 2 * features <= family.size()) {
    const auto W = double(features);
    const ResolventPlan plan{feature_resolvent, W * (3 * n * W + 11 * W * W + 6 * count * numbers),
                             8 * W * (2 * n + 4 * W), true};
    // It stays accurate at any noise, which a matrix of low rank does not.
    if (plan.bytes <= memory) return plan;
    plans.push_back(plan);
  }
  return std::ranges::min(plans, {}, [&](const ResolventPlan& plan) {
    return std::pair(std::max(plan.bytes, memory), plan.cost);
  });
}

}  // namespace opkern
