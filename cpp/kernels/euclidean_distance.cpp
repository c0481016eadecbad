// r² = ‖(x − z)/ℓ‖². Coordinates are subtracted before they are scaled or squared, so that points
// far from the origin lose nothing.
#include "kernels/distance_tiles.hpp"
#include "kernels/families.hpp"
#include "kernels/sparse_products.hpp"
#include "linalg/symmetric.hpp"

namespace opkern::kernels {
namespace {

// From this many columns, and rows of z, a centred copy of z repays its making.
constexpr Index kCentredFrom = 5, kCentredRows = 96;

class EuclideanDistance final : public Kernel {
 public:
  explicit EuclideanDistance(const Vector& length_scale)
      : Kernel(1, length_scale.size()), inverse_(length_scale.cwiseInverse()) {
    expect(inverse_.size() > 0 && (length_scale.array() > 0).all() && inverse_.allFinite(),
           "length_scale must be positive.");
    // Squares of unscaled differences must stay in range.
    scale_last_ =
        (inverse_.array() == inverse_[0]).all() && 1e-100 < inverse_[0] && inverse_[0] < 1e100;
  }

  void check(const Points& points) const override {
    expect(points.values || points.sparse, "a radial kernel needs coordinates.");
    expect(inverse_.size() == 1 || inverse_.size() == points.width(),
           "length_scale must have one entry, or one per column.");
  }

  void block(Span x, Span z, View out) const override {
    if (x.derivative || z.derivative) return derivative(x, z, out);
    if (x.points->sparse) return sparse(x, z, out);
    const Index width = x.points->width();
    if (width < kWideFrom) return narrow(x, z, out);
    constexpr Index kWorthCentring = 16;  // rows that repay a centred copy of the other side
    if (std::min(x.size(), z.size()) >= kWorthCentring) return wide(x, z, out);
    const Eigen::ArrayXd inverse = per_column(width);
    for (Index j = 0; j < z.size(); ++j) {
      for (Index i = 0; i < x.size(); ++i) out(i, j) = exact(x, i, z, j, inverse);
    }
  }

  // ∂r²/∂ℓ_c = −2·((x_c − z_c)/ℓ_c)²/ℓ_c.
  void backward(Span x, Span z, ConstView weights, double* gradient) const override {
    if (inverse_.size() == 1) {
      const Scratch r2(x.size(), z.size());
      block(x, z, r2);
      gradient[0] -= 2 * inverse_[0] * inner_product(weights, r2);
    } else if (x.points->sparse) {
      for (Index e = 0; e < x.size() * z.size(); ++e) {
        const Index i = e / z.size(), j = e % z.size();
        visit_differences(x, i, z, j, [&](Index c, double difference) {
          gradient[c] -= 2 * inverse_[c] * weights(i, j) * std::pow(difference * inverse_[c], 2);
        });
      }
    } else {
      const ConstView left = x.rows(), right = z.columns();
      for (Index i = 0; i < x.size(); ++i) {
        for (Index c = 0; c < left.cols; ++c) {
          const auto squares = ((right.col(c) - left(i, c)) * inverse_[c]).square();
          gradient[c] -= 2 * inverse_[c] * (weights.row(i) * squares).sum();
        }
      }
    }
  }

 private:
  Eigen::ArrayXd per_column(Index width) const {
    return inverse_.size() == width ? inverse_ : Vector::Constant(width, inverse_[0]);
  }

  static double exact(Span x, Index i, Span z, Index j, const Eigen::ArrayXd& inverse) {
    return ((x.rows().row(i) - z.rows().row(j)) * inverse).square().sum();
  }

  void narrow(Span x, Span z, View out) const {
    const Index width = x.points->width();
    if (width >= kCentredFrom && x.size() >= 4 && z.size() >= 16 &&
        z.points->size >= kCentredRows) {
      const Table& table = z.points->values;
      const auto centre = [&] {
        return std::make_shared<CentredPoints>(table.columns(), per_column(width));
      };
      return static_cast<const CentredPoints*>(table.derived(identity_, centre))
          ->distances(x.rows(), z.range, out);
    }
    if (scale_last_ || inverse_.size() > 1)
      return exact_distances(x.rows(), z.columns(), {inverse_.data(), scale_last_}, out);
    exact_distances(x.rows(), z.columns(), {per_column(width).data(), false}, out);
  }

  // A matrix product of rows centred among z, which is the training set, never on the query.
  void wide(Span x, Span z, View out) const {
    const Index width = x.points->width(), sampled = std::min<Index>(z.size(), 16);
    const Eigen::ArrayXd inverse = per_column(width);
    const ConstView right = z.rows();
    Eigen::ArrayXd centre = right.row(0);
    for (Index k = 1; k < sampled; ++k) {
      centre += (right.row(k * z.size() / sampled) - centre) / double(k + 1);
    }
    Eigen::ArrayXd x_norms = Eigen::ArrayXd::Zero(x.size()),
                   z_norms = Eigen::ArrayXd::Zero(z.size());
    const Index slabs = ceil_div(width, 256);  // centred copies that stay in the cache
    const Partition columns{width, round_up(ceil_div(width, slabs), 8)};
    for (Index s = 0; s < columns.count(); ++s) {
      const Range cols = columns[s];
      const Scratch a(x.size(), cols.size), b(z.size(), cols.size);
      const auto centre_rows = [&](ConstView from, View to, Eigen::ArrayXd& norms) {
        for (Index i = 0; i < to.rows; ++i) {
          to.row(i) = (from.col_block(cols).row(i) - centre.segment(cols.begin, cols.size)) *
                      inverse.segment(cols.begin, cols.size);
          norms[i] += to.row(i).square().sum();
        }
      };
      centre_rows(x.rows(), a, x_norms);
      if (x.is(z)) {
        blas::syrk<double>(1, a, s == 0 ? 0 : 1, out);
      } else {
        centre_rows(right, b, z_norms);
        blas::gemm<double>(1, a, b.t(), s == 0 ? 0 : 1, out);
      }
    }
    if (x.is(z)) {
      mirror_lower(out);
      z_norms = x_norms;
    }
    from_products(x_norms, z_norms, out,
                  [&](Index i, Index j) { return exact(x, i, z, j, inverse); });
  }

  void sparse(Span x, Span z, View out) const {
    const auto inverse = [&](Index c) { return inverse_[inverse_.size() == 1 ? 0 : c]; };
    const auto norms = [&](Span span) -> Eigen::ArrayXd {
      const SparseRows& rows = *span.points->sparse;
      Eigen::ArrayXd found = Eigen::ArrayXd::Zero(span.size());
      for (Index i = 0; i < span.size(); ++i) {
        const Index first = rows.start[span.range.begin + i],
                    count = rows.start[span.range.begin + i + 1] - first;
        if (inverse_.size() == 1) {
          found[i] = (Eigen::Map<const Vector>(rows.value.data() + first, count) * inverse_[0])
                         .squaredNorm();
          continue;
        }
        for (Index e = first; e < first + count; ++e)
          found[i] += std::pow(rows.value[e] * inverse_[rows.column[e]], 2);
      }
      return found;
    };
    sparse_products(x, z, inverse_, out);
    from_products(norms(x), norms(z), out, [&](Index i, Index j) {
      double r2 = 0;
      visit_differences(x, i, z, j, [&](Index c, double d) { r2 += std::pow(d * inverse(c), 2); });
      return r2;
    });
  }

  // Turns x·z into r², and recomputes the entries that cancelled or overflowed.
  template <class Exact>
  static void from_products(const Eigen::ArrayXd& x_norms, const Eigen::ArrayXd& z_norms, View out,
                            Exact exact) {
    for (Index i = 0; i < out.rows; ++i) {
      double* line = out.at(i, 0);
      const auto lost = [&](Index j) {
        return !(line[j] >= kCancelled * (x_norms[i] + z_norms[j]));
      };
      out.row(i) = z_norms + x_norms[i] - 2 * out.row(i);
      Index count = 0;
      for (Index j = 0; j < out.cols; ++j) count += lost(j);
      for (Index j = 0; count > 0; ++j) {
        if (lost(j)) line[j] = exact(i, j), --count;
      }
    }
  }

  // With tangents u and v: 2·δ·u, −2·δ·v or −2·u·v, in units of ℓ. ℓ² may be out of range.
  void derivative(Span x, Span z, View out) const {
    out.fill(0);
    if (!x.linear_argument() || !z.linear_argument()) return;
    const Eigen::ArrayXd inverse = per_column(x.points->width());
    const ConstView left = x.rows(x.linear_argument()), right = z.columns(z.linear_argument());
    for (Index i = 0; i < x.size(); ++i) {
      for (Index c = 0; c < left.cols; ++c) {
        if (!x.derivative) {
          out.row(i) +=
              (2 * inverse[c] * right.col(c)) * ((z.columns().col(c) - left(i, c)) * inverse[c]);
        } else if (left(i, c) != 0) {
          const double origin = z.derivative ? 0 : x.rows()(i, c);
          out.row(i) += (2 * inverse[c] * left(i, c)) * ((origin - right.col(c)) * inverse[c]);
        }
      }
    }
  }

  Vector inverse_;
  bool scale_last_;
  std::shared_ptr<const void> identity_ = std::make_shared<char>();
};

}  // namespace

KernelPtr euclidean_distance(Vector length_scale) {
  return std::make_shared<EuclideanDistance>(length_scale);
}

}  // namespace opkern::kernels
