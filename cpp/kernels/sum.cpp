// Linear combinations: multiples, sums, and means over a group.
#include "kernels/families.hpp"

namespace opkern::kernels {
namespace {

void scale(View tile, double factor) {
  for (Index i = 0; i < tile.rows; ++i) tile.row(i) *= factor;
}

// out = Σ_k term(k), where write(k, tile) writes term k.
template <class Write>
void add_up(Index count, View out, Write write) {
  write(0, out);
  if (count == 1) return;
  const Scratch term(out.rows, out.cols);
  for (Index k = 1; k < count; ++k) {
    write(k, term);
    for (Index i = 0; i < out.rows; ++i) out.row(i) += term.row(i);
  }
}

// The backward step of factor·base.
void scaled_backward(const Kernel& base, double factor, Span x, Span z, ConstView weights,
                     double* gradient) {
  Vector unscaled = Vector::Zero(base.parameters());
  base.backward(x, z, weights, unscaled.data());
  Eigen::Map<Vector>(gradient, unscaled.size()) += factor * unscaled;
}

void check_parts(const Points& points, Index count) {
  expect(
      count > 0 && std::ssize(points.parts) == count &&
          std::ranges::all_of(points.parts, [&](auto& part) { return part->size == points.size; }),
      "a sum needs nested points with one part per term.");
}

class Scaled final : public Kernel {
 public:
  Scaled(KernelPtr base, double factor)
      : Kernel(base->outputs(), 1, {base}), base_(std::move(base)), factor_(factor) {}

  void check(const Points& points) const override { base_->check(points); }

  void block(Span x, Span z, View out) const override {
    base_->block(x, z, out);
    scale(out, factor_);
  }

  void own_blocks(Span x, View out) const override {
    base_->own_blocks(x, out);
    scale(out, factor_);
  }

  void backward(Span x, Span z, ConstView weights, double* gradient) const override {
    {
      const Scratch tile(weights.rows, weights.cols);
      base_->block(x, z, tile);
      gradient[0] += inner_product(weights, tile);
    }
    scaled_backward(*base_, factor_, x, z, weights, gradient + 1);
  }

  void apply(Span x, Span z, double scale, Flow flow, Flow mirror) const override {
    base_->apply(x, z, scale * factor_, flow, mirror);
  }

  Index feature_count(const Points& points) const override { return base_->feature_count(points); }

  void features(Span x, View out) const override {
    base_->features(x, out);
    scale(out, std::sqrt(factor_));
  }

  void apply_features(Span x, double scale, bool transposed, Flow flow) const override {
    base_->apply_features(x, scale * std::sqrt(factor_), transposed, flow);
  }

  double feature_entries(const Points& points) const override {
    return base_->feature_entries(points);
  }

 private:
  std::vector<Term> matrix_terms(const PointsPtr& points) const override {
    std::vector<Term> found = base_->terms(points);
    for (Term& term : found) {
      term.coupling *= factor_;
      if (!term.separable()) term.kernel = scaled(term.kernel, factor_);
    }
    return found;
  }

  KernelPtr base_;
  double factor_;
};

class Sum final : public Kernel {
 public:
  explicit Sum(std::vector<KernelPtr> terms)
      : Kernel(terms[0]->outputs(), 0, terms), terms_(std::move(terms)) {
    for (const KernelPtr& term : terms_) {
      expect(term->outputs() == outputs(), "the terms of a sum must have the same outputs.");
    }
  }

  void check(const Points& points) const override {
    check_parts(points, count());
    for (Index k = 0; k < count(); ++k) terms_[k]->check(*points.parts[k]);
  }

  void block(Span x, Span z, View out) const override {
    add_up(count(), out, [&](Index k, View tile) { terms_[k]->block(x.part(k), z.part(k), tile); });
  }

  void own_blocks(Span x, View out) const override {
    add_up(count(), out, [&](Index k, View blocks) { terms_[k]->own_blocks(x.part(k), blocks); });
  }

  void backward(Span x, Span z, ConstView weights, double* gradient) const override {
    for (Index k = 0; k < count(); gradient += terms_[k++]->parameters()) {
      terms_[k]->backward(x.part(k), z.part(k), weights, gradient);
    }
  }

  void apply(Span x, Span z, double scale, Flow flow, Flow mirror) const override {
    // Scalar terms have no structure to keep, and share one pass over many columns.
    if (outputs() == 1) return Kernel::apply(x, z, scale, flow, mirror);
    for (Index k = 0; k < count(); ++k) terms_[k]->apply(x.part(k), z.part(k), scale, flow, mirror);
  }

  Index feature_count(const Points& points) const override {
    Index total = 0;
    for (Index k = 0; k < count(); ++k) {
      const Index own = terms_[k]->feature_count(*points.parts[k]);
      if (own == kNoFeatures) return kNoFeatures;
      total += own;
    }
    return total;
  }

  void features(Span x, View out) const override {
    Range cols;
    for (Index k = 0; k < count(); ++k) {
      cols = {cols.end(), terms_[k]->feature_count(*x.points->parts[k])};
      terms_[k]->features(x.part(k), out.col_block(cols));
    }
  }

  void apply_features(Span x, double scale, bool transposed, Flow flow) const override {
    Range cols;
    for (Index k = 0; k < count(); ++k) {
      cols = {cols.end(), terms_[k]->feature_count(*x.points->parts[k])};
      terms_[k]->apply_features(x.part(k), scale, transposed,
                                through_block(flow, transposed, {0, x.size() * outputs()}, cols));
    }
  }

  double feature_entries(const Points& points) const override {
    double total = 0;
    for (Index k = 0; k < count(); ++k) total += terms_[k]->feature_entries(*points.parts[k]);
    return total;
  }

 private:
  Index count() const { return std::ssize(terms_); }

  std::vector<Term> matrix_terms(const PointsPtr& points) const override {
    std::vector<Term> found;
    for (Index k = 0; k < count(); ++k) {
      for (Term& term : terms_[k]->terms(points->parts[k])) found.push_back(std::move(term));
    }
    return found;
  }

  std::vector<KernelPtr> terms_;
};

class Symmetrized final : public Kernel {
 public:
  Symmetrized(KernelPtr base, bool invariant)
      : Kernel(base->outputs(), 0, {base}), base_(std::move(base)), invariant_(invariant) {}

  void check(const Points& points) const override {
    check_parts(points, std::ssize(points.parts));
    for (const PointsPtr& part : points.parts) {
      expect(part->has_layout_of(*points.parts[0]), "the images under a group must be alike.");
      base_->check(*part);
    }
  }

  void block(Span x, Span z, View out) const override {
    add_up(pairs(z), out, [&](Index k, View tile) { base_->block(left(x, k), right(z, k), tile); });
    scale(out, 1 / double(pairs(z)));
  }

  void backward(Span x, Span z, ConstView weights, double* gradient) const override {
    for (Index k = 0; k < pairs(z); ++k) {
      scaled_backward(*base_, 1 / double(pairs(z)), left(x, k), right(z, k), weights, gradient);
    }
  }

  void apply(Span x, Span z, double scale, Flow flow, Flow mirror) const override {
    for (Index k = 0; k < pairs(z); ++k) {
      base_->apply(left(x, k), right(z, k), scale / double(pairs(z)), flow, mirror);
    }
  }

 private:
  static Index order(Span span) { return std::ssize(span.points->parts); }
  Index pairs(Span z) const { return invariant_ ? order(z) : order(z) * order(z); }
  static Span left(Span x, Index pair) { return x.part(pair / order(x)); }
  static Span right(Span z, Index pair) { return z.part(pair % order(z)); }

  std::vector<Term> matrix_terms(const PointsPtr& points) const override {
    std::vector<std::vector<Term>> of_part;
    for (const PointsPtr& part : points->parts) of_part.push_back(base_->terms(part));
    std::vector<Term> found = of_part[0];
    for (std::size_t t = 0; t < found.size(); ++t) {
      std::vector<PointsPtr> images;
      for (const auto& terms : of_part) images.push_back(terms[t].points);
      found[t].kernel = symmetrized(found[t].kernel, invariant_);
      found[t].points = Points::nested(points->size, std::move(images));
    }
    return found;
  }

  KernelPtr base_;
  bool invariant_;
};

}  // namespace

KernelPtr scaled(KernelPtr base, double factor) {
  return std::make_shared<Scaled>(std::move(base), factor);
}

KernelPtr sum(std::vector<KernelPtr> terms) {
  expect(!terms.empty() && std::ranges::count(terms, nullptr) == 0, "a sum needs kernels.");
  return std::make_shared<Sum>(std::move(terms));
}

KernelPtr symmetrized(KernelPtr base, bool invariant) {
  return std::make_shared<Symmetrized>(std::move(base), invariant);
}

}  // namespace opkern::kernels
