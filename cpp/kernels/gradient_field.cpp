#include "kernels/gradient_field.hpp"

#include "kernels/jet.hpp"
#include "linalg/blas.hpp"

namespace opkern::kernels {

GradientField::GradientField(Field field, Profile profile, Vector length_scale, Index dimension)
    : Kernel(dimension + (field == Field::kWithGradient),
             length_scale.size() + profile.parameters()),
      field_(field),
      profile_(profile),
      length_scale_(std::move(length_scale)),
      dimension_(dimension),
      distance_(euclidean_distance(length_scale_)) {
  const auto scale = length_scale_.array();
  expect((scale == kInfinity || (scale > 1e-140 && scale < 1e140)).all(),
         "a derivative kernel's values, 1/length_scale², need length_scale between 1e-140 and "
         "1e140; rescale X.");
}

void GradientField::check(const Points& points) const {
  distance_->check(points);
  expect(points.values.width() > 0, "a derivative kernel needs dense coordinates.");
  expect(points.frames ? points.frames.width() == dimension_ * points.width()
                       : points.width() == dimension_,
         "a derivative kernel's points must have its dimension.");
  expect(!points.frames || field_ != Field::kDivergenceFree, "DivergenceFree needs flat space.");
}

Eigen::ArrayXd GradientField::metric(Index width) const {
  const Eigen::ArrayXd w = length_scale_.array().square().inverse();
  return w.size() == width ? w : Eigen::ArrayXd::Constant(width, w[0]);
}

ConstView GradientField::frames_of(Span span, const Table& table) const {
  if (!table) return {};
  const Index width = span.points->width();
  return {span.rows(table).data, span.size() * dimension_, width, width, 1};
}

void GradientField::complement_blocks(View tile) const {
  const Index d = dimension_;
  for (Index a = 0; a < tile.rows; a += d) {
    for (Index p = 0; p < d; ++p) tile.row(a + p) = -tile.row(a + p);
    for (Index b = 0; b < tile.cols; b += d) {
      double trace = 0;
      for (Index p = 0; p < d; ++p) trace -= tile(a + p, b + p);
      for (Index p = 0; p < d; ++p) tile(a + p, b + p) += trace;
    }
  }
}

void GradientField::block(Span x, Span z, View out) const {
  if (x.derivative || z.derivative) {
    framed_block<Jet<double>>(x, z, out);
    if (field_ == Field::kDivergenceFree) complement_blocks(out);
  } else if (x.points->frames) {
    framed_block<double>(x, z, out);
  } else if (outputs() == 2) {
    flat_block<2>(x, z, out);
  } else if (outputs() == 3) {
    flat_block<3>(x, z, out);
  } else if (outputs() == 4) {
    flat_block<4>(x, z, out);
  } else {
    flat_block<0>(x, z, out);
  }
}

// Each entry is computed along z, where it vectorises, and then interleaved. `Fixed` is T, or 0.
template <int Fixed>
void GradientField::flat_block(Span x, Span z, View out) const {
  const Index T = Fixed ? Fixed : outputs(), d = dimension_, m = z.size();
  const Eigen::ArrayXd w = metric(d);
  const ConstView left = x.rows(), right = z.columns();
  const Scratch phi(3, m), gamma(d, m), trace(1, m), line(T, m);
  const auto value = phi.row(0), first = phi.row(1), second = phi.row(2);
  const auto plane = [&](Index n) { return phi.row_block({n, 1}); };
  const auto write_row = [&](Index a) {
    double* __restrict to = out.at(a, 0);
    const double* __restrict from = line.data;
    for (Index j = 0, step = line.row_step; j < m; ++j) {
      for (Index q = 0; q < T; ++q) to[j * T + q] = from[q * step + j];
    }
  };
  const bool complemented = field_ == Field::kDivergenceFree;
  const double sign = complemented ? -1 : 1;
  for (Index i = 0; i < x.size(); ++i) {
    distance_->block(x.slice({i, 1}), z, plane(0));
    profile_.evaluate<3>(plane(0), {plane(0), plane(1), plane(2)});
    for (Index c = 0; c < d; ++c) {
      gamma.row(c) = ((left(i, c) - right.col(c)) * w[c]).min(kFar).max(-kFar);
    }
    if (complemented) {
      trace.row(0) = -w.sum() * first;
      for (Index c = 0; c < d; ++c) trace.row(0) -= second * gamma.row(c).square();
    }
    if (lead()) {
      line.row(0) = value;
      for (Index q = 0; q < d; ++q) line.row(1 + q) = -first * gamma.row(q);
      write_row(i * T);
    }
    for (Index p = 0; p < d; ++p) {
      if (lead()) line.row(0) = first * gamma.row(p);
      for (Index q = 0; q < d; ++q)
        line.row(lead() + q) = -sign * second * (gamma.row(p) * gamma.row(q));
      line.row(lead() + p) -= sign * w[p] * first;
      if (complemented) line.row(p) += trace.row(0);
      write_row(i * T + lead() + p);
    }
  }
}

// `Number` is double, or a Jet where x or z asks for a derivative.
template <class Number>
void GradientField::framed_block(Span x, Span z, View out) const {
  constexpr bool kJet = !std::is_same_v<Number, double>;
  const Index T = outputs(), d = dimension_, D = x.points->width(), n = x.size(), m = z.size();
  const Eigen::ArrayXd w = metric(D);

  // A side's frames, then their tangents. Flat space has the identity, and what is absent is zero.
  const auto spell_out = [&](Span span, View to) {
    const Range top{0, span.size() * d}, bottom{top.size, to.rows - top.size};
    if (kJet) to.fill(0);
    if (span.points->frames) {
      copy(frames_of(span, span.points->frames), to.row_block(top));
    } else {
      for (Index a = 0; a < top.size; ++a) to(a, a % d) = 1;
    }
    if (kJet && span.points->frames_tangent) {
      copy(frames_of(span, span.points->frames_tangent), to.row_block(bottom));
    }
  };
  const Index copies = kJet ? 2 : 1;
  const Scratch P(copies * n * d, D), Q(copies * m * d, D), weighted(P.rows, D),
      PWQ(P.rows, Q.rows);
  spell_out(x, P);
  spell_out(z, Q);
  for (Index a = 0; a < P.rows; ++a) weighted.row(a) = P.row(a) * w;
  blas::gemm<double>(1, weighted, Q.t(), 0, PWQ);

  const Scratch phi(5 * n, m);
  const auto plane = [&](Index order) { return phi.row_block({order * n, n}); };
  distance_->block(x.plain(), z.plain(), plane(0));
  profile_.evaluate<5>(plane(0), {plane(0), plane(1), plane(2), plane(3), plane(4)});

  const auto tangent = [](Span span, Index i, Index c) {
    return span.points->tangent ? span.rows(span.points->tangent)(i, c) : 0;
  };
  const auto wanted = [&](const Number& number) {
    if constexpr (kJet)
      return number.part(x.derivative, z.derivative);
    else
      return number;
  };
  Eigen::ArrayXd gamma(D);
  std::vector<Number> gamma_jet(D), along_P(d), along_Q(d);
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < m; ++j) {
      gamma = (x.rows().row(i) - z.rows().row(j)) * w;
      Number f[3];  // φ, φ′ and φ″
      if constexpr (kJet) {
        Number s;
        for (Index c = 0; c < D; ++c) {
          const Number delta{x.rows()(i, c) - z.rows()(j, c), tangent(x, i, c), -tangent(z, j, c),
                             0};
          gamma_jet[c] = delta * w[c];
          s += gamma_jet[c] * delta * 0.5;
        }
        for (Index k = 0; k < 3; ++k)
          f[k] = s.through(plane(k)(i, j), plane(k + 1)(i, j), plane(k + 2)(i, j));
        for (Index p = 0; p < d; ++p) {
          along_P[p] = along_Q[p] = {};
          for (Index c = 0; c < D; ++c) {
            along_P[p] += gamma_jet[c] * Number{P(i * d + p, c), P((n + i) * d + p, c), 0, 0};
            along_Q[p] += gamma_jet[c] * Number{Q(j * d + p, c), 0, Q((m + j) * d + p, c), 0};
          }
        }
      } else {
        for (Index k = 0; k < 3; ++k) f[k] = plane(k)(i, j);
        for (Index p = 0; p < d; ++p) {
          along_P[p] = (gamma * P.row(i * d + p)).sum();
          along_Q[p] = (gamma * Q.row(j * d + p)).sum();
        }
      }
      if (lead()) {
        out(i * T, j * T) = wanted(f[0]);
        for (Index p = 0; p < d; ++p) {
          out(i * T, j * T + 1 + p) = wanted(-(f[1] * along_Q[p]));
          out(i * T + 1 + p, j * T) = wanted(f[1] * along_P[p]);
        }
      }
      for (Index p = 0; p < d; ++p) {
        const Number curved = f[2] * along_P[p];
        const double* __restrict products = PWQ.at(i * d + p, j * d);
        double* __restrict line = out.at(i * T + lead() + p, j * T + lead());
        for (Index q = 0; q < d; ++q) {
          Number product{products[q]};
          if constexpr (kJet) {
            const double* moved = products + n * d * PWQ.row_step;
            product = {products[q], moved[q], products[m * d + q], moved[m * d + q]};
          }
          line[q] = wanted(-(f[1] * product + curved * along_Q[q]));
        }
      }
    }
  }
}

KernelPtr gradient_field(Field field, Profile profile, Vector length_scale, Index dimension) {
  expect(1 <= dimension && dimension < Index(1) << 30,
         "a derivative kernel needs from 1 to 2^30 coordinates.");
  return std::make_shared<GradientField>(field, profile, std::move(length_scale), dimension);
}

}  // namespace opkern::kernels
