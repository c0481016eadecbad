#include "inference/components.hpp"

#include <numeric>

#include "inference/shifted.hpp"
#include "kernels/families.hpp"
#include "linalg/eigensystem.hpp"
#include "solvers/spectral.hpp"

namespace opkern {
namespace {

Components spectral_components(const Spectral& spectral) {
  const Shifted& family = spectral.scalar();
  std::vector<Index> rows(family.size());
  std::iota(rows.begin(), rows.end(), 0);
  Components found{family.observed, spectral.basis(), {}, true};
  for (std::size_t s = 0; s < family.shifts.size(); ++s) {
    const Shift& shift = family.shifts[s];
    found.groups.push_back({shift.gain, rows, shift.noise * family.noise, family.columns_of[s]});
  }
  return found;
}

Components independent_components(const Observed& observed, const RowMatrix& noise) {
  const Index T = noise.cols();
  Components found{observed.scalar_factor(), Matrix::Identity(T, T), {}, false};
  for (Index p = 0; p < T; ++p) {
    std::vector<Index> rows;
    for (Index i = 0; i < noise.rows(); ++i) {
      if (noise(i, p) < kInfinity) rows.push_back(i);
    }
    if (rows.empty()) continue;
    found.groups.push_back({observed.terms()[0].coupling(p, p), rows, noise.col(p)(rows), {p}});
  }
  return found;
}

double factor_bytes(const Components& components) {
  double bytes = 0;
  for (const Group& group : components.groups)
    bytes += Triangle<double>::bytes(std::ssize(group.rows));
  return bytes;
}

// A Cholesky factor for each group.
class Factors final : public ComponentInverses {
 public:
  Factors(const Run& run, const Components& components, const Factors* earlier)
      : components_(components) {
    for (const Group& group : components.groups) {
      auto factor = Factor::of(run, components.observed_by(group), group.gain, group.noise,
                               earlier ? earlier->beginning_of(group) : nullptr);
      if (!factor) return;
      factors_.push_back(std::move(*factor));
    }
  }

  bool singular() const override { return factors_.size() < components_.groups.size(); }

  double log_determinant() const override {
    double total = 0;
    for (std::size_t g = 0; g < factors_.size(); ++g)
      total += double(group(g).members.size()) * factors_[g].log_determinant();
    return total;
  }

  Matrix solve(const Run& run, const Vector& values) const override {
    Matrix solved = Matrix::Zero(values.rows(), components_.basis.cols());
    for (std::size_t g = 0; g < factors_.size(); ++g) {
      Vector own = values(group(g).rows);
      factors_[g].solve(run, own);
      for (const Index j : group(g).members) solved.col(j)(group(g).rows) = own;
    }
    return solved;
  }

  Matrix solve_each(const Run& run, const Matrix& values) const override {
    Matrix solved = Matrix::Zero(values.rows(), values.cols());
    for (std::size_t g = 0; g < factors_.size(); ++g) {
      Matrix own = values(group(g).rows, group(g).members);
      factors_[g].solve(run, own);
      solved(group(g).rows, group(g).members) = own;
    }
    return solved;
  }

  Matrix explain(const Run& run, ConstView k, Index width) const override {
    Matrix found = Matrix::Zero(k.cols * width, components_.basis.cols());
    for (std::size_t g = 0; g < factors_.size(); ++g) {
      const std::vector<Index>& rows = group(g).rows;
      const Buffer<double> own(std::ssize(rows), k.cols);
      for (Index c = 0; c < k.cols; ++c) own.col(c) = k.col(c)(rows);
      factors_[g].whiten(run, own);
      group(g).set_products(run, own, own, width, found);
    }
    return found;
  }

  Slopes determinant_gradient(const Run& run) && override {
    const KernelPtr& kernel = components_.scalar.kernel();
    const Index J = components_.basis.cols();
    Slopes slopes{Vector::Zero(kernel->parameters()), Vector::Zero(J),
                  Matrix::Zero(components_.scalar.size(), J)};
    for (std::size_t g = 0; g < factors_.size(); ++g) {
      const Gradient own =
          std::move(factors_[g]).gradient(run, *kernels::scaled(kernel, group(g).gain), {});
      for (const Index j : group(g).members) {
        slopes.kernel += own.kernel.tail(kernel->parameters());
        slopes.gains[j] = own.kernel[0];
        slopes.noise.col(j)(group(g).rows) = own.noise;
      }
    }
    return slopes;
  }

 private:
  const Group& group(std::size_t g) const { return components_.groups[g]; }

  const Factor* beginning_of(const Group& later) const {
    for (std::size_t g = 0; g < factors_.size(); ++g) {
      if (factors_[g].begins(later.gain, later.noise) &&
          std::equal(group(g).rows.begin(), group(g).rows.end(), later.rows.begin())) {
        return &factors_[g];
      }
    }
    return nullptr;
  }

  Components components_;
  std::vector<Factor> factors_;
};

}  // namespace

void Group::set_products(const Run& run, ConstView left, ConstView right, Index width,
                         Matrix& found) const {
  add_products(run, 1, left, right, {&found(0, members[0]), left.cols, width, width, 1});
  for (const Index j : std::span(members).subspan(1)) found.col(j) = found.col(members[0]);
}

Vector Components::gains() const {
  Vector found = Vector::Zero(basis.cols());
  for (const Group& group : groups) found(group.members).setConstant(group.gain);
  return found;
}

std::optional<Components> Components::of(const Run& run, const Evidence& evidence) {
  const Observed& observed = evidence.system().observed;
  if (!observed.separable()) return {};
  const auto spectral = Spectral::of(run, evidence.system());
  if (spectral && !spectral->singular()) return spectral_components(*spectral);
  if (!observed.terms()[0].coupling.isDiagonal(0)) return {};
  return independent_components(observed, evidence.problem().noise);
}

bool Components::by_eigensystem(const Run& run) const {
  const double eigensystem_bytes = Eigensystem::bytes(scalar.size());
  return shifted && (std::ssize(groups) > kFactorsPerEigensystem ||
                     factor_bytes(*this) > std::max(run.max_memory() / 2, eigensystem_bytes));
}

Cost Components::cost(const Run& run) const {
  const auto n = double(scalar.size()), T = double(basis.cols());
  const double vectors = 8 * T * (16 * n + 8 * T);
  const Flops mixing = T * T * (4 * n + 30 * T);
  Flops work = mixing, query = 0;
  for (const Group& group : groups) {
    const auto size = double(group.rows.size());
    work += size * size * (size / 3 + scalar.entry_cost() / 2);
    query += size * size;
  }
  if (!by_eigensystem(run)) return {work, factor_bytes(*this) + vectors, query};
  return {double(kFactorsPerEigensystem) * n * n * n / 3 + mixing,
          Eigensystem::bytes(scalar.size()) + vectors, query};
}

std::unique_ptr<ComponentInverses> ComponentInverses::of(const Run& run,
                                                         const Components& components,
                                                         Purpose purpose,
                                                         const ComponentInverses* earlier) {
  constexpr Index kWorthABand = 300;
  std::unique_ptr<ComponentInverses> found;
  if (!components.by_eigensystem(run)) {
    found = std::make_unique<Factors>(run, components, dynamic_cast<const Factors*>(earlier));
  } else if (purpose == Purpose::kFit && components.scalar.size() >= kWorthABand) {
    found = shared_band(run, components);
  } else {
    found = shared_eigensystem(run, components);
  }
  return found->singular() ? nullptr : std::move(found);
}

}  // namespace opkern
