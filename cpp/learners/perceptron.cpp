#include "learners/perceptron.hpp"

#include <numeric>

#include "operators/gram.hpp"

namespace opkern {
namespace {

// Rows of the Gram matrix, computed in batches and kept while there is room.
class RowCache {
 public:
  static constexpr Index kBatch = 32;

  RowCache(const Run& run, const Kernel& kernel, const Points& points)
      : run_(run), kernel_(kernel), points_(points), slot_(points.size, kAbsent) {
    constexpr double kMostBytes = 1e9;
    const double row_bytes = 8 * double(points.size);
    run.require(row_bytes * kBatch, "The perceptron's kernel rows", "raise max_memory");
    const auto room = Index(std::min(run.max_memory(), kMostBytes) / row_bytes);
    rows_ = Buffer<double>(points.size, std::clamp(room, kBatch, points.size + kBatch));
  }

  bool holds(Index i) const { return slot_[i] != kAbsent; }
  auto operator[](Index i) const { return rows_.col(slot_[i]); }

  // Computes up to kBatch rows. In a full cache, they replace the latest.
  void load(const std::vector<Index>& batch) {
    if (whole_matrix_pays()) return load_all();
    for (; std::ssize(held_) + std::ssize(batch) > rows_.cols; held_.pop_back()) {
      slot_[held_.back()] = kAbsent;
    }
    const View out = rows_.col_block({std::ssize(held_), std::ssize(batch)}).t();
    const PointsPtr chosen = points_.take(batch);
    const Partition cols{points_.size, kernel_.tile_points(points_)};
    const Flops work = double(out.rows) * double(out.cols) * kernel_.block_cost(points_);
    run_.parallel_for(cols.count(), kernel_.parallel_work(work), [&](Index j) {
      kernel_.block(*chosen, Span(points_, cols[j]), out.col_block(cols[j]));
    });
    for (const Index i : batch) {
      slot_[i] = std::ssize(held_);
      held_.push_back(i);
    }
  }

 private:
  // Batches compute every pair twice, and read all the points for a few rows. Where values are
  // costly, a fit that has needed this many rows will gain from the whole matrix.
  bool whole_matrix_pays() const {
    constexpr Flops kCostly = 200;
    return 8 * std::ssize(held_) > points_.size && rows_.cols >= points_.size &&
           kernel_.block_cost(points_) > kCostly;
  }

  void load_all() {
    gram(run_, kernel_, points_, points_, rows_.col_block({0, points_.size}).t());
    std::iota(slot_.begin(), slot_.end(), 0);
  }

  static constexpr Index kAbsent = -1;
  const Run& run_;
  const Kernel& kernel_;
  const Points& points_;
  std::vector<Index> slot_, held_;
  Buffer<double> rows_;
};

constexpr Index kNoRival = -1;

// The best other class, if it scores at least as high at point i as the right one does.
Index rival_at(const Matrix& scores, Index i, Index label) {
  if (scores.cols() == 1) return (label ? scores(i, 0) : -scores(i, 0)) > 0 ? kNoRival : 1 - label;
  Index rival = label == 0;
  for (Index c = rival + 1; c < scores.cols(); ++c) {
    if (c != label && scores(i, c) > scores(i, rival)) rival = c;
  }
  return scores(i, label) > scores(i, rival) ? kNoRival : rival;
}

}  // namespace

Perceptron fit_perceptron(const Run& run, const Kernel& kernel, const Points& points,
                          const std::vector<Index>& labels, Index classes, double offset,
                          Index passes) {
  const Stage stage(run, "training");
  const Index n = points.size, columns = classes == 2 ? 1 : classes;
  run.require(16 * double(n) * double(columns), "One score per row and class", "use fewer classes");
  RowCache cache(run, kernel, points);
  // Every point's scores are kept current, so only a mistake costs kernel values.
  Matrix scores = Matrix::Zero(n, columns);
  Perceptron fit{Matrix::Zero(n, columns)};

  // The points that are wrong now are the likeliest to be needed soon.
  const auto load_from = [&](Index first) {
    std::vector<Index> batch;
    for (Index i = first; i < n && std::ssize(batch) < RowCache::kBatch; ++i) {
      if (!cache.holds(i) && rival_at(scores, i, labels[i]) != kNoRival) batch.push_back(i);
    }
    cache.load(batch);
  };

  do {
    fit.mistakes = 0;
    for (Index i = 0; i < n; ++i) {
      const Index rival = rival_at(scores, i, labels[i]);
      if (rival == kNoRival) continue;
      if (!cache.holds(i)) load_from(i);
      // A change counts in the average for the share of all steps that it lasts.
      const double done = (double(fit.passes) + double(i) / double(n)) / double(passes);
      const auto add = [&](Index column, double sign) {
        scores.col(column).array() += sign * (cache[i] + offset);
        fit.coefficients(i, column) += sign * (1 - done);
      };
      if (columns == 1) {
        add(0, labels[i] ? 1 : -1);
      } else {
        add(labels[i], 1);
        add(rival, -1);
      }
      if (++fit.mistakes % 16 == 1) stage.advance(done);
    }
  } while (++fit.passes < passes && fit.mistakes > 0);
  return fit;
}

}  // namespace opkern
