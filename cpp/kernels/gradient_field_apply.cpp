// Products in O(D) a pair. A point's coefficients become one vector e = Qᵀ·c, and with t = γ·e and
// the value's coefficient c₀,
//
//   g(x) = Σ φ·c₀ − φ′·t,   ∇g(x) = P·W·Σ (φ′·c₀ − φ″·t)·Δ − φ′·e.
#include "kernels/gradient_field.hpp"
#include "kernels/jet.hpp"
#include "linalg/multiply.hpp"
#include "linalg/simd.hpp"

namespace opkern::kernels {
namespace {

using simd::kLanes;
using simd::Pack;

constexpr Index kGroup = 2;       // packs in flight in the inner loops
constexpr Index kMostPacks = 32;  // of z at a time

OPKERN_INLINE Pack& value_of(Pack& number) { return number; }
OPKERN_INLINE Pack& value_of(Jet<Pack>& number) { return number.value; }

// phi[k][p] = dᵏφ/dsᵏ at r2[p], for k < 3.
template <class Number>
void evaluate(const Profile& profile, const Number* r2, Index packs, Number (&phi)[3][kMostPacks]) {
  const auto line = [&](auto* numbers) {
    return View(reinterpret_cast<double*>(numbers), 1, packs * kLanes, packs * kLanes, 1);
  };
  if constexpr (std::is_same_v<Number, Pack>) {
    std::copy_n(r2, packs, phi[0]);
    profile.evaluate<3>(line(phi[0]), {line(phi[0]), line(phi[1]), line(phi[2])});
  } else {
    Pack f[5][kMostPacks];
    for (Index p = 0; p < packs; ++p) f[0][p] = r2[p].value;
    profile.evaluate<5>(line(f[0]), {line(f[0]), line(f[1]), line(f[2]), line(f[3]), line(f[4])});
    for (Index p = 0; p < packs; ++p) {
      for (int k = 0; k < 3; ++k)
        phi[k][p] = (r2[p] * 0.5).through(f[k][p], f[k + 1][p], f[k + 2][p]);
    }
  }
}

}  // namespace

// `Number` is a pack, or a Jet of packs where x asks for a derivative.
template <class Number, bool WithTrace>
void GradientField::apply_column(Span x, Span z, double scale, const double* in,
                                 double* out) const {
  constexpr bool kJet = !std::is_same_v<Number, Pack>;
  const Index T = outputs(), d = dimension_, D = x.points->width(), n = x.size();
  const Eigen::ArrayXd w = metric(D);
  const double total_w = w.sum();
  const ConstView left = x.rows(), Q = frames_of(z, z.points->frames);
  const ConstView tangent = kJet && x.points->tangent ? x.rows(x.points->tangent) : ConstView{};

  // Row i has the sums for x_i, the gradient's and then the value's; row n + i, their derivative.
  const Scratch sums(kJet ? 2 * n : n, D + 1);
  sums.fill(0);
  const auto collect = [&](Index i, Index c, Number total) {
    sums(i, c) += simd::sum(value_of(total));
    if constexpr (kJet) sums(n + i, c) += simd::sum(total.x);
  };

  // A strip of z, with its coefficients, stays in the first-level cache.
  const Index strip_packs = std::clamp<Index>(round_up(1280 / (D * kLanes), kGroup), 4, kMostPacks);
  const Partition strips{z.size(), strip_packs * kLanes};
  const Scratch points(D, strips.step), lifted(D + 1, strips.step), one(1, D);
  for (Index s = 0; s < strips.count(); ++s) {
    const Range strip = strips[s];
    const Index packs = round_up(ceil_div(strip.size, kLanes), kGroup);
    for (Index j = 0; j < packs * kLanes; ++j) {
      // Lanes past the end repeat the last point, with coefficients of zero.
      const Index at = strip.begin + std::min(j, strip.size - 1);
      const double* coefficients = in + at * T + lead();
      const double present = j < strip.size;
      if (Q) {
        one.fill(0);
        multiply_add<double>(1, Q.row_block({at * d, d}).t(), {coefficients, d, 1, 1, d}, one.t());
      }
      for (Index c = 0; c < D; ++c) {
        points(c, j) = z.rows()(at, c);
        lifted(c, j) = present * (Q ? one.data[c] : coefficients[c]);
      }
      lifted(D, j) = lead() ? present * coefficients[-1] : 0;
    }
    const auto e = [&](Index c, Index p) { return simd::load(lifted.at(c, 0) + p * kLanes); };

    for (Index i = 0; i < n; ++i) {
      const auto delta = [&](Index c, Index p) -> Number {
        const Pack difference = left.at(i, 0)[c] - simd::load(points.at(c, 0) + p * kLanes);
        if constexpr (kJet)
          return {difference, simd::broadcast(tangent ? tangent(i, c) : 0.0)};
        else
          return difference;
      };
      Number r2[kMostPacks], t[kMostPacks], trace[kMostPacks], phi[3][kMostPacks];
      for (Index first = 0; first < packs; first += kGroup) {
        Number squares[kGroup] = {}, along[kGroup] = {}, bent[kGroup] = {};
        for (Index c = 0; c < D; ++c) {
          for (Index k = 0; k < kGroup; ++k) {
            const Number difference = delta(c, first + k), gamma = difference * w[c];
            squares[k] += gamma * difference;
            along[k] += gamma * e(c, first + k);
            if constexpr (WithTrace) bent[k] += gamma * gamma;
          }
        }
        for (Index k = 0; k < kGroup; ++k) {
          r2[first + k] = squares[k], t[first + k] = along[k];
          if constexpr (WithTrace) {
            value_of(bent[k]) = simd::min(value_of(bent[k]), kFar * kFar);
            trace[first + k] = bent[k];
          }
        }
      }
      evaluate(profile_, r2, packs, phi);

      Number value{}, *const pull = t;
      for (Index p = 0; p < packs; ++p) {
        value += phi[0][p] * e(D, p) - phi[1][p] * t[p];
        pull[p] = phi[1][p] * e(D, p) - phi[2][p] * t[p];
        if constexpr (WithTrace) trace[p] = -(phi[1][p] * total_w + phi[2][p] * trace[p]);
      }
      if (lead()) collect(i, D, value);
      for (Index c = 0; c < D; ++c) {
        Number pulled[kGroup] = {}, pushed[kGroup] = {}, traced[kGroup] = {};
        for (Index first = 0; first < packs; first += kGroup) {
          for (Index k = 0; k < kGroup; ++k) {
            pulled[k] += pull[first + k] * delta(c, first + k);
            pushed[k] += phi[1][first + k] * e(c, first + k);
            if constexpr (WithTrace) traced[k] += trace[first + k] * e(c, first + k);
          }
        }
        const Number curl_free = (pulled[0] + pulled[1] - (pushed[0] + pushed[1])) * w[c];
        collect(i, c, WithTrace ? traced[0] + traced[1] - curl_free : curl_free);
      }
    }
  }

  const ConstView P = frames_of(x, x.points->frames);
  const ConstView moved_P = kJet ? frames_of(x, x.points->frames_tangent) : ConstView{};
  for (Index i = 0; i < n; ++i) {
    const ConstView gradient = sums.block({kJet ? n + i : i, 1}, {0, D});
    const View result(out + i * T + lead(), d, 1, 1, d);
    if (lead()) out[i * T] += scale * gradient.data[D];
    if (P) {
      multiply_add<double>(scale, P.row_block({i * d, d}), gradient.t(), result);
    } else {
      result.col(0) += scale * gradient.row(0);
    }
    if (moved_P) {
      multiply_add<double>(scale, moved_P.row_block({i * d, d}), sums.block({i, 1}, {0, D}).t(),
                           result);
    }
  }
}

void GradientField::apply(Span x, Span z, double scale, Flow flow, Flow mirror) const {
  // With many columns, forming the blocks once is cheaper than a pass for each.
  const Index most_columns = x.points->frames ? dimension_ * dimension_ / 4 : dimension_ / 2;
  if (z.derivative || !flow.in.by_columns() || !flow.out.by_columns() ||
      (flow.in.cols > std::max<Index>(most_columns, 1) && !x.derivative)) {
    return Kernel::apply(x, z, scale, flow, mirror);
  }
  const bool with_trace = field_ == Field::kDivergenceFree;
  const auto column = x.derivative ? (with_trace ? &GradientField::apply_column<Jet<Pack>, true>
                                                 : &GradientField::apply_column<Jet<Pack>, false>)
                                   : (with_trace ? &GradientField::apply_column<Pack, true>
                                                 : &GradientField::apply_column<Pack, false>);
  for (Index k = 0; k < flow.in.cols; ++k) {
    (this->*column)(x, z, scale, flow.in.at(0, k), flow.out.at(0, k));
    if (mirror) (this->*column)(z, x, scale, mirror.in.at(0, k), mirror.out.at(0, k));
  }
}

}  // namespace opkern::kernels
