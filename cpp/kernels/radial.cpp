// Kernels that are a profile of a squared distance: one for all outputs, or one for each entry.
#include "kernels/families.hpp"
#include "linalg/multiply.hpp"

namespace opkern::kernels {
namespace {

void scale_rows(ConstView from, double factor, View to) {
  for (Index i = 0; i < to.rows; ++i) to.row(i) = factor * from.row(i);
}

// out = the derivative of φ(rate·r²) that x and z ask for.
void differentiate(const Profile& profile, const Kernel& distance, double rate, Span x, Span z,
                   View out) {
  chain_rule(distance, x, z, out, [&](ConstView r2, View first, View second) {
    scale_rows(r2, rate, out);
    profile.evaluate<3>(out, {out, first, second});
    scale_rows(first, rate / 2, first);
    scale_rows(second, rate * rate / 4, second);
  });
}

class Radial final : public Kernel {
 public:
  Radial(Profile profile, KernelPtr distance)
      : Kernel(1, profile.parameters(), {distance}),
        profile_(profile),
        distance_(std::move(distance)) {}

  void check(const Points& points) const override { distance_->check(points); }

  void block(Span x, Span z, View out) const override {
    if (x.derivative || z.derivative) return differentiate(profile_, *distance_, 1, x, z, out);
    // A few rows at a time stay in the first-level cache between the two steps.
    const Partition strips{x.size(),
                           tile_points(*z.points) > 256 ? std::max<Index>(x.size(), 1) : 16};
    for (Index s = 0; s < strips.count(); ++s) {
      const View strip = out.row_block(strips[s]);
      distance_->block(x.slice(strips[s]), z, strip);
      profile_.evaluate<1>(strip, {strip});
    }
  }

  void own_blocks(Span, View out) const override { out.fill(1); }

  void backward(Span x, Span z, ConstView weights, double* gradient) const override {
    const Scratch r2(x.size(), z.size()), value(x.size(), z.size()), slope(x.size(), z.size());
    distance_->block(x, z, r2);
    profile_.evaluate<2>(r2, {value, slope});
    for (Index i = 0; i < x.size(); ++i) slope.row(i) *= weights.row(i) / 2;
    distance_->backward(x, z, slope, gradient);
    if (profile_.parameters() == 0) return;
    profile_.shape_slope(0, r2, slope);
    for (Index i = 0; i < x.size(); ++i) slope.row(i) *= value.row(i);
    gradient[distance_->parameters()] += inner_product(weights, slope);
  }

 private:
  Profile profile_;
  KernelPtr distance_;
};

class Entrywise final : public Kernel {
 public:
  Entrywise(Profile profile, KernelPtr distance, Matrix amplitude, Matrix rate)
      : Kernel(amplitude.rows(), 2 * amplitude.size(), {distance}),
        profile_(profile),
        distance_(std::move(distance)),
        amplitude_(std::move(amplitude)),
        rate_(std::move(rate)) {
    const Index T = outputs();
    expect(amplitude_.cols() == T && rate_.rows() == T && rate_.cols() == T,
           "amplitude and rate must be square, and of one size.");
  }

  void check(const Points& points) const override { distance_->check(points); }

  void block(Span x, Span z, View out) const override {
    const Index T = outputs();
    visit_planes(x, z, [&](Index p, Index q, ConstView plane) {
      for (Index i = 0; i < x.size(); ++i) {
        double* __restrict line = out.at(i * T + p, q);
        const double *values = plane.at(i, 0), amplitude = amplitude_(p, q);
#pragma GCC unroll 4
        for (Index j = 0; j < plane.cols; ++j) line[j * T] = amplitude * values[j];
      }
    });
  }

  void backward(Span x, Span z, ConstView weights, double* gradient) const override {
    const Index T = outputs(), n = x.size(), m = z.size();
    const Scratch r2(n, m), value(n, m), slope(n, m), entry(n, m), by_r2(n, m);
    distance_->block(x, z, r2);
    by_r2.fill(0);
    double* by_amplitude = gradient + distance_->parameters();
    for (Index e = 0; e < T * T; ++e) {
      const Index p = e / T, q = e % T;
      scale_rows(r2, rate_(p, q), value);
      profile_.evaluate<2>(value, {value, slope});
      for (Index i = 0; i < n; ++i) {
        for (Index j = 0; j < m; ++j) entry(i, j) = weights(i * T + p, j * T + q);
        slope.row(i) *= entry.row(i) * (amplitude_(p, q) / 2);
        by_r2.row(i) += rate_(p, q) * slope.row(i);
      }
      by_amplitude[e] += inner_product(entry, value);
      by_amplitude[T * T + e] += inner_product(slope, r2);
    }
    distance_->backward(x, z, by_r2, gradient);
  }

  // Each plane meets one output's coefficients, so the blocks are never interleaved.
  void apply(Span x, Span z, double scale, Flow flow, Flow mirror) const override {
    const Index T = outputs(), k = flow.in.cols;
    // Column p·k + c has output p of column c.
    const auto by_output = [&](ConstView in) {
      Matrix apart(in.rows / T, T * k);
      for (Index e = 0; e < apart.cols(); ++e) {
        for (Index i = 0; i < apart.rows(); ++i) apart(i, e) = in(i * T + e / k, e % k);
      }
      return apart;
    };
    const auto add_interleaved = [&](const Matrix& apart, View out) {
      for (Index e = 0; e < apart.cols(); ++e) {
        for (Index i = 0; i < apart.rows(); ++i) out(i * T + e / k, e % k) += apart(i, e);
      }
    };
    const Matrix in = by_output(flow.in), mirror_in = mirror ? by_output(mirror.in) : Matrix();
    Matrix out = Matrix::Zero(x.size(), T * k),
           mirror_out = Matrix::Zero(mirror ? z.size() : 0, T * k);
    const Partition strips{x.size(),
                           k <= kThinColumns && !z.points->prefers_large_tiles() ? 8 : 256};
    for (Index s = 0; s < strips.count(); ++s) {
      visit_planes(x.slice(strips[s]), z, [&](Index p, Index q, ConstView plane) {
        const double factor = scale * amplitude_(p, q);
        const Range of_p{p * k, k}, of_q{q * k, k};
        multiply_add<double>(factor, plane, ConstView(in).col_block(of_q),
                             View(out).block(strips[s], of_p));
        if (!mirror) return;
        multiply_add<double>(factor, plane.t(), ConstView(mirror_in).block(strips[s], of_p),
                             View(mirror_out).col_block(of_q));
      });
    }
    add_interleaved(out, flow.out);
    if (mirror) add_interleaved(mirror_out, mirror.out);
  }

 private:
  // Calls visit(p, q, φ(rate[p, q]·r²)) for every entry; each plane serves its mirror image too.
  template <class Visit>
  void visit_planes(Span x, Span z, Visit visit) const {
    const Scratch r2(x.size(), z.size()), plane(x.size(), z.size());
    distance_->block(x.plain(), z.plain(), r2);
    for (Index p = 0; p < outputs(); ++p) {
      for (Index q = 0; q <= p; ++q) {
        if (x.derivative || z.derivative) {
          differentiate(profile_, *distance_, rate_(p, q), x, z, plane);
        } else {
          scale_rows(r2, rate_(p, q), plane);
          profile_.evaluate<1>(plane, {plane});
        }
        visit(p, q, plane);
        if (q < p) visit(q, p, plane);
      }
    }
  }

  Profile profile_;
  KernelPtr distance_;
  Matrix amplitude_, rate_;
};

}  // namespace

KernelPtr radial(Profile profile, KernelPtr distance) {
  return std::make_shared<Radial>(profile, std::move(distance));
}

KernelPtr entrywise(Profile profile, KernelPtr distance, Matrix amplitude, Matrix rate) {
  return std::make_shared<Entrywise>(profile, std::move(distance), std::move(amplitude),
                                     std::move(rate));
}

}  // namespace opkern::kernels
