// With the matrix reduced to Q·B·Qᵀ, and a shift of B factorised as L·Lᵀ, G = Wᵀ·W for W = L⁻¹·Qᵀ.
// A shift costs 2n² operations for each diagonal of B, and W is never stored.
#include "inference/resolvent.hpp"
#include "linalg/multiply.hpp"
#include "linalg/simd.hpp"
#include "solvers/direct.hpp"

namespace opkern {
namespace {

// Substitution keeps kRows rows of W in registers, at kPacks packs each.
constexpr Index kRows = 4, kPacks = 3, kColumns = kPacks * simd::kLanes;
constexpr Index kPanel = 48;   // columns of W whose latest rows stay in the first-level cache
constexpr Index kChunk = 192;  // rows of W that are held at once

// A column for each kRows rows of L, which lists them from `width` columns before the first one's
// diagonal. The diagonal is inverted.
Matrix packed_rows(const Matrix& factor) {
  const Index width = factor.rows() - 1, n = factor.cols();
  Matrix packed = Matrix::Zero((width + kRows) * kRows, ceil_div(n, kRows));
  for (Index i = 0; i < n; ++i) {
    const Index r = i % kRows;
    double* diagonal = &packed((width + r) * kRows + r, i / kRows);
    *diagonal = 1 / factor(0, i);
    for (Index k = 1; k <= std::min(width, i); ++k) diagonal[-k * kRows] = factor(k, i - k);
  }
  return packed;
}

// One block of W from its right-hand side q. `w` starts `width` rows above the block.
OPKERN_INLINE void substitute(const double* l, Index width, const double* q, Index q_step,
                              double* w, Index w_step) {
  simd::Pack x[kRows][kPacks];
  for (Index r = 0; r < kRows; ++r) {
    for (Index p = 0; p < kPacks; ++p) x[r][p] = simd::load(q + r * q_step + p * simd::kLanes);
  }
  for (Index k = 0; k < width; ++k, l += kRows, w += w_step) {
    simd::Pack known[kPacks];
    for (Index p = 0; p < kPacks; ++p) known[p] = simd::load(w + p * simd::kLanes);
    for (Index r = 0; r < kRows; ++r) {
      for (Index p = 0; p < kPacks; ++p) x[r][p] -= l[r] * known[p];
    }
  }
#pragma GCC unroll 4
  for (Index k = 0; k < kRows; ++k, l += kRows, w += w_step) {
    for (Index p = 0; p < kPacks; ++p) {
      x[k][p] *= l[k];
      simd::store(w + p * simd::kLanes, x[k][p]);
      for (Index r = k + 1; r < kRows; ++r) x[r][p] -= l[r] * x[k][p];
    }
  }
}

class BandResolvent final : public Resolvent {
 public:
  BandResolvent(const Run& run, BandReduction reduction, const Groups& groups, const Matrix& rhs)
      : groups_(groups),
        band_(reduction.band()),
        basis_(reduction.take_basis(run)),
        rotated_(multiply(run, basis_.t(), rhs)) {}

  void evaluate(const Run& run, std::span<const Request> requests, Answer& answer) const override {
    const Stage stage(run, "leaving out");
    const Index n = basis_.rows, count = std::ssize(requests);
    const Buffer<double> solved(n, answer.solved.cols);
    std::vector<Matrix> factors(count);
    const Flops work = double(band_.size()) * double(100 * count + 10 * solved.cols);
    run.parallel_for(count, work, [&](Index r) {
      const Request& request = requests[r];
      const View own = solved.col_block(request.solved);
      for (Index k = 0; k < own.cols; ++k) own.col(k) = rotated_.col(request.columns[k]);
      answer.solved.col_block(request.solved).fill(0);
      const std::optional<Matrix> factor =
          solve_shifted(band_, request.shift.gain, request.shift.noise, own);
      if (!(answer.singular[r] = !factor)) factors[r] = packed_rows(*factor);
    });
    multiply_add<double>(run, 1, basis_, solved, answer.solved);

    // Where there are few panels, threads share each one's shifts.
    const std::vector<Range> panels = groups_.panels(kPanel);
    const Index shares = std::min(count, ceil_div(4 * run.threads(), std::ssize(panels)));
    const Index tasks = std::ssize(panels) * shares;
    run.parallel_for(tasks, 2.0 * double(count * n) * double(band_.size()), [&](Index task) {
      const Range panel = panels[task / shares], own = groups_.observations(panel);
      const Buffer<double> columns(round_up(own.size, kColumns), round_up(n, kRows));
      columns.fill(0);
      copy(basis_.row_block(own), columns.block({0, own.size}, {0, n}));
      for (Index r = task % shares; r < count; r += shares) {
        if (!answer.singular[r])
          add_blocks(run, factors[r], panel, columns.t(), &answer.blocks(0, r));
      }
      stage.advance(double(task) / double(tasks));
    });
  }

 private:
  // `q` holds the panel's columns of Qᵀ, padded with zeros to whole blocks.
  void add_blocks(const Run& run, const Matrix& factor, Range panel, ConstView q,
                  double* blocks) const {
    const Index width = band_.rows() - 1, size = groups_.observations(panel).size;
    const Scratch w(width + kChunk, q.cols);
    const View carried = w.row_block({0, width});
    carried.fill(0);
    const Partition chunks{q.rows, kChunk}, strips{q.cols, kPanel};
    for (Index c = 0; c < chunks.count(); ++c) {
      const Range rows = chunks[c];
      if (c > 0) copy(w.row_block({kChunk, width}), carried);
      for (Index s = 0; s < strips.count(); ++s) {
        for (Index i = 0; i < rows.size; i += kRows) {
          for (Index j = strips[s].begin; j < strips[s].end(); j += kColumns) {
            substitute(&factor(0, (rows.begin + i) / kRows), width, q.at(rows.begin + i, j),
                       q.row_step, w.at(i, j), w.row_step);
          }
        }
      }
      groups_.add_grams(panel, w.block({width, rows.size}, {0, size}), blocks);
      if (size > kPanel) run.poll();
    }
  }

  const Groups& groups_;
  Matrix band_;
  Buffer<double> basis_;
  Matrix rotated_;  // Qᵀ times the right-hand side
};

}  // namespace

std::unique_ptr<Resolvent> band_resolvent(const Run& run, const Shifted& family,
                                          const Groups& groups, const Matrix& rhs) {
  return std::make_unique<BandResolvent>(run, reduce_to_band(run, family), groups, rhs);
}

}  // namespace opkern
