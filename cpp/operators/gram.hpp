// A kernel between two sets of points, as a whole: its matrix, diagonal, product and gradient.
#pragma once

#include "kernels/kernel.hpp"

namespace opkern {

// Throws std::invalid_argument unless the kernel can compare x with z.
void check_arguments(const Kernel& kernel, const Points& x, const Points& z);

// out = K(x, z), with contiguous rows. Where x and z are the same, each pair is evaluated once.
void gram(const Run& run, const Kernel& kernel, Span x, Span z, View out);

// The diagonal of K(x, x).
Vector diagonal(const Run& run, const Kernel& kernel, const PointsPtr& x);

// out(i·T + p, q) = K(x_i, z_i)[p, q].
void diagonal_blocks(const Run& run, const Kernel& kernel, Span x, Span z, View out);

// One of `count` even parts of a symmetric product's work. Their results add up to the product.
struct Share {
  Index index = 0, count = 1;
};

// K(x, z)·in, without storing K, and with the structure of its terms kept. `in` has contiguous
// columns. Where x and z are the same, each pair is evaluated once.
Matrix product(const Run& run, const Kernel& kernel, const PointsPtr& x, const PointsPtr& z,
               ConstView in, bool derivative = false, Share share = {});

// Whether the kernel has features whose weights, for this many columns, are no larger than what the
// points store, or small anyway. Hashed words have far more features than entries.
bool has_small_weights(const Kernel& kernel, const Points& points, Index columns);

// For a kernel with features, the two halves of that product: Φ(z)ᵀ·in, and out += Φ(x)·weights.
Matrix feature_weights(const Run& run, const Kernel& kernel, Span z, ConstView in);
void add_features(const Run& run, const Kernel& kernel, Span x, ConstView weights, View out);

// out += K(x, z)·in, tile by tile, for a kernel taken as one piece. Both have contiguous columns;
// for a scalar kernel with over kThinColumns of them, any order will do.
void add_product(const Run& run, const Stage& stage, const Kernel& kernel, Span x, Span z,
                 ConstView in, View out, Share share = {});

// Estimates of a product's work: for each pair of points, and for all pairs of these points.
Flops pair_cost(const Kernel& kernel, const PointsPtr& points, Index columns);
Flops product_cost(const Kernel& kernel, const PointsPtr& points, Index columns);

// Σ W ∘ ∂K(x, z)/∂θ. weights(rows, cols, tile) writes the tile of W for two ranges of points. With
// `symmetric`, x is z and W is symmetric, and only tiles on or below the diagonal are asked for.
Vector gram_gradient(const Run& run, const Kernel& kernel, Span x, Span z, bool symmetric,
                     const std::function<void(Range, Range, View)>& weights);

}  // namespace opkern
