// The interface of every kernel. Kernels compose at the level of a cache-sized tile, so a virtual
// call costs nothing. Output p of point i is row i·T + p of every matrix and vector.
#pragma once

#include "kernels/points.hpp"

namespace opkern {

class Kernel;
using KernelPtr = std::shared_ptr<const Kernel>;

// One term of a kernel's sum: a scalar kernel times `coupling`, or, where that is empty, a
// matrix-valued kernel with no such structure.
struct Term {
  KernelPtr kernel;
  PointsPtr points;
  Matrix coupling;

  bool separable() const { return coupling.size() > 0; }
};

// The operands of out += K·in, with contiguous columns. A default one is absent.
struct Flow {
  ConstView in;
  View out;

  explicit operator bool() const { return bool(out); }
  Flow slice(Range in_rows, Range out_rows) const {
    return *this ? Flow{in.row_block(in_rows), out.row_block(out_rows)} : Flow{};
  }
};

class Kernel : public std::enable_shared_from_this<Kernel> {
 public:
  virtual ~Kernel() = default;

  Index outputs() const { return outputs_; }
  // Its own parameters, then those of its parts.
  Index parameters() const { return parameters_; }
  // Whether it calls the host program, and so must stay on the calling thread.
  bool serial() const { return serial_; }

  // Throws std::invalid_argument unless it can read `points`.
  virtual void check(const Points& points) const = 0;

  // out = K(x, z), with contiguous rows.
  virtual void block(Span x, Span z, View out) const = 0;

  // out(i·T + p, q) = K(x_i, x_i)[p, q], without derivatives.
  virtual void own_blocks(Span x, View out) const;

  // gradient += Σ weights ∘ ∂K(x, z)/∂θ. `weights` has contiguous rows.
  virtual void backward(Span x, Span z, ConstView weights, double* gradient) const = 0;

  // flow.out += scale·K(x, z)·flow.in and, from the same values,
  // mirror.out += scale·K(z, x)·mirror.in.
  virtual void apply(Span x, Span z, double scale, Flow flow, Flow mirror) const;

  // The kernel as a sum, in as many separable terms as it has. A scalar kernel is one term.
  std::vector<Term> terms(const PointsPtr& points) const;

  // W, if K(x, z) = Φ(x)·Φ(z)ᵀ for W features that it can write; else kNoFeatures.
  static constexpr Index kNoFeatures = -1;
  virtual Index feature_count(const Points&) const { return kNoFeatures; }
  // out = Φ(x), with contiguous rows.
  virtual void features(Span, View) const {}
  // flow.out += scale·Φ(x)·flow.in, or with `transposed`, scale·Φ(x)ᵀ·flow.in. Any storage order.
  virtual void apply_features(Span x, double scale, bool transposed, Flow flow) const;
  // The numbers that this reads for each row of Φ: fewer than W if Φ is sparse or has structure.
  virtual double feature_entries(const Points& points) const {
    return double(feature_count(points));
  }

  // Points per side of a tile of blocks.
  Index tile_points(const Points& points) const;
  // An estimate of the work for one block, for plans.
  Flops block_cost(const Points& points) const;
  // The `work` to tell Run::parallel_for.
  Flops parallel_work(Flops work) const { return serial_ ? 0 : work; }

 protected:
  Kernel(Index outputs, Index own_parameters, const std::vector<KernelPtr>& parts = {});

  // The terms of a matrix-valued kernel; none if it has no structure to show.
  virtual std::vector<Term> matrix_terms(const PointsPtr&) const { return {}; }

  bool serial_ = false;
  bool large_tiles_ = false;  // a tile has a set-up cost, whatever the points

 private:
  Index outputs_, parameters_;
};

// The part of a flow through Φ, or through Φᵀ, that meets one block of Φ.
inline Flow through_block(Flow flow, bool transposed, Range rows, Range features) {
  return transposed ? flow.slice(rows, features) : flow.slice(features, rows);
}

// The rows of the points in `range`, at `outputs` rows each.
inline Range entries(Range range, Index outputs) {
  return {range.begin * outputs, range.size * outputs};
}

// out(i·T + p, q) = K(x_i, z_i)[p, q], for spans of equal size.
void paired_blocks(const Kernel& kernel, Span x, Span z, View out);

// Calls visit(x, z) for the ways of sharing the derivatives of x and z between two factors, with
// the first factor's spans; `complement` gives the second's. This is Leibniz's rule.
template <class Visit>
void share_derivatives(Span x, Span z, Visit visit) {
  for (int on_x = 0; on_x <= int(x.derivative); ++on_x) {
    for (int on_z = 0; on_z <= int(z.derivative); ++on_z) {
      visit(x.differentiated(on_x), z.differentiated(on_z));
    }
  }
}
inline Span complement(Span whole, Span first) {
  return whole.differentiated(whole.derivative && !first.derivative);
}

// out = the derivative of f(inner(x, z)) that x and z ask for. slopes(value, first, second) writes
// f′ and f″ at the values of inner.
void chain_rule(const Kernel& inner, Span x, Span z, View out,
                const std::function<void(ConstView, View, View)>& slopes);

// Σ a ∘ b, for contiguous rows.
double inner_product(ConstView a, ConstView b);

}  // namespace opkern
