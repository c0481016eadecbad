#include "operators/observed.hpp"

#include "operators/gram.hpp"

namespace opkern {

Observed::Observed(KernelPtr kernel, PointsPtr points)
    : kernel_(std::move(kernel)),
      points_(std::move(points)),
      terms_(kernel_->terms(points_)),
      complete_(true) {}

Observed::Observed(KernelPtr kernel, PointsPtr points, std::vector<Index> entries)
    : Observed(std::move(kernel), std::move(points)) {
  complete_ = std::ssize(entries) == size();
  if (!complete_) entries_ = std::move(entries);
}

Observed Observed::take(std::span<const Index> observations) const {
  std::vector<Index> points, entries;
  for (const Index a : observations) {
    if (points.empty() || points.back() != point(a)) points.push_back(point(a));
    entries.push_back((std::ssize(points) - 1) * kernel_->outputs() + output(a));
  }
  return {kernel_, points_->take(points), std::move(entries)};
}

Matrix Observed::spread(ConstView values) const {
  Matrix all = Matrix::Zero(points_->size * kernel_->outputs(), values.cols);
  for (Index k = 0; k < values.cols; ++k) {
    for (Index a = 0; a < values.rows; ++a) all(entry(a), k) = values(a, k);
  }
  return all;
}

Matrix Observed::select(ConstView all_entries) const {
  Matrix values(size(), all_entries.cols);
  for (Index k = 0; k < values.cols(); ++k) {
    for (Index a = 0; a < values.rows(); ++a) values(a, k) = all_entries(entry(a), k);
  }
  return values;
}

Eigen::ArrayXd Observed::output_totals(const Vector& values) const {
  const Index T = kernel_->outputs();
  if (T == 1) return Eigen::ArrayXd::Constant(1, values.sum());
  if (complete_) return Eigen::Map<const Matrix>(values.data(), T, points_->size).rowwise().sum();
  Eigen::ArrayXd totals = Eigen::ArrayXd::Zero(T);
  for (Index a = 0; a < size(); ++a) totals[output(a)] += values[a];
  return totals;
}

Vector Observed::for_each_output(const Eigen::ArrayXd& numbers) const {
  if (numbers.size() == 1) return Vector::Constant(size(), numbers[0]);
  const Vector all = numbers.matrix().replicate(points_->size, 1);
  return complete_ ? all : Vector(select(all));
}

Range Observed::first_tile(Range range, Index side) const {
  const Index limit = (point(range.begin) + side) * kernel_->outputs();
  const Index end =
      complete_ ? limit : std::ranges::lower_bound(entries_, limit) - entries_.begin();
  return {range.begin, std::min(end, range.end()) - range.begin};
}

void Observed::tile(Range rows, const Observed& other, Range cols, View out) const {
  const Index T = kernel_->outputs();
  const auto covering = [](const Observed& side, Range range) {
    const Index first = side.point(range.begin);
    return Range{first, side.point(range.end() - 1) + 1 - first};
  };
  const Range x = covering(*this, rows), z = covering(other, cols);
  if (rows.size == x.size * T && cols.size == z.size * T) {
    return kernel_->block({*points_, x}, {*other.points_, z}, out);
  }
  std::vector<int> at(cols.size), point_at(cols.size);
  for (Index b = 0; b < cols.size; ++b) {
    at[b] = int(other.entry(cols.begin + b) - z.begin * T);
    point_at[b] = int(at[b] / T);
  }
  out.fill(0);
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    const Term& term = terms_[t];
    const Index own = term.kernel->outputs();
    const Scratch all(x.size * own, z.size * own);
    term.kernel->block({*term.points, x}, {*other.terms_[t].points, z}, all);
    for (Index a = 0; a < rows.size; ++a) {
      double* line = out.at(a, 0);
      const Index row = entry(rows.begin + a) - x.begin * T;
      if (term.separable()) {
        const double *values = all.at(row / T, 0), *coupling = &term.coupling(0, row % T);
        for (Index b = 0; b < cols.size; ++b)
          line[b] += values[point_at[b]] * coupling[at[b] - point_at[b] * T];
      } else {
        for (Index b = 0; b < cols.size; ++b) line[b] += all.at(row, 0)[at[b]];
      }
    }
  }
}

template <class T>
void Observed::block(Range rows, const Observed& other, Range cols, ViewOf<T> out) const {
  // Kernels write contiguous rows, and K(x, z) = K(z, x)ᵀ.
  if (out.col_step != 1) return other.block(cols, *this, rows, out.t());
  const bool all_separable = std::ranges::all_of(terms_, &Term::separable);
  const Index side = (all_separable ? terms_[0].kernel : kernel_)->tile_points(*points_);
  for (Index b = 0; b < cols.size;) {
    const Range c = other.first_tile({cols.begin + b, cols.size - b}, side);
    for (Index a = 0; a < rows.size;) {
      const Range r = first_tile({rows.begin + a, rows.size - a}, side);
      const ViewOf<T> part = out.block({a, r.size}, {b, c.size});
      if constexpr (std::is_same_v<T, double>) {
        tile(r, other, c, part);
      } else {
        const Scratch exact(r.size, c.size);
        tile(r, other, c, exact);
        copy(View(exact), part);
      }
      a += r.size;
    }
    b += c.size;
  }
}

template void Observed::block(Range, const Observed&, Range, ViewOf<float>) const;
template void Observed::block(Range, const Observed&, Range, ViewOf<double>) const;

void Observed::cross(const Run& run, const Observed& other, View out) const {
  const Index side = kernel_->serial() ? 1024 : 256;
  const Partition rows{size(), side}, cols{other.size(), 2 * side};
  const Flops work = assembly_work(double(size()) * double(other.size()));
  run.parallel_for(rows.count() * cols.count(), work, [&](Index t) {
    const Range r = rows[t % rows.count()], c = cols[t / rows.count()];
    block(r, other, c, out.block(r, c));
  });
}

Vector Observed::diagonal(const Run& run) const {
  const Vector all = opkern::diagonal(run, *kernel_, points_);
  return complete_ ? all : Vector(select(all));
}

Matrix Observed::apply(const Run& run, ConstView in) const {
  if (complete_) return product(run, *kernel_, points_, points_, in);
  return select(product(run, *kernel_, points_, points_, spread(in)));
}

Flops Observed::entry_cost() const {
  const double pairs_per_entry =
      std::pow(double(points_->size) / double(std::max<Index>(size(), 1)), 2);
  Flops cost = 0;
  for (const Term& term : terms_) cost += term.kernel->block_cost(*term.points) * pairs_per_entry;
  return cost + (kernel_->outputs() > 1 ? 20 * double(terms_.size()) : 0);
}

Flops Observed::column_entry_cost() const {
  Flops cost = 0;
  for (const Term& term : terms_) cost += term.kernel->block_cost(*term.points);
  return std::max(cost * double(points_->size) / double(std::max<Index>(size(), 1)), entry_cost());
}

Flops Observed::apply_cost(Index columns) const { return product_cost(*kernel_, points_, columns); }

}  // namespace opkern
