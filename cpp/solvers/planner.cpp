#include "solvers/planner.hpp"

#include "linalg/eigensystem.hpp"
#include "solvers/conjugate_gradients.hpp"
#include "solvers/direct.hpp"
#include "solvers/features.hpp"
#include "solvers/preconditioning.hpp"
#include "solvers/spectral.hpp"

namespace opkern {
namespace {

constexpr Index kDefaultIterations = 5000;
constexpr Flops kWorthPlanning = 2e8;  // a direct solve under this is over before a plan pays
constexpr Flops kFirstTouch = 5;       // of a byte
constexpr double kUnsolved = 1e-2;  // a direct solve's residual that rounding alone cannot excuse

// Refinement goes on until the residual is at float64's rounding.
constexpr Stopping kRefinement{2e-15, 30, false};
constexpr double kRefinementSteps = 6;

struct DirectPlan {
  enum class Kind { kSingle, kDouble, kBand } kind;
  Flops cost;
  double bytes;
};

// Conjugate gradients on factorisations that close shifts share.
struct SharedPlan {
  Flops cost = kInfinity;
  double spread = 1, iterations = 0;
  bool single = false;
};

// In operations of this process, so that a larger cluster gets a cheaper preconditioner.
Flops product_cost(const Run& run, const System& system, const Options& options) {
  constexpr Flops kRoundTrip = 1e9;  // on one thread, about 25 ms
  const Flops work = system.observed.apply_cost(system.y.cols());
  return options.remote ? run.threads() * (work / double(options.remote_threads) + kRoundTrip)
                        : work;
}

class Planner {
 public:
  Planner(const Run& run, const System& system, const Options& options)
      : run_(run),
        system_(system),
        options_(options),
        spectral_(options.method == Method::kCholesky ? nullptr : Spectral::of(run, system)),
        family_(spectral_ ? spectral_->scalar() : system),
        product_(options.remote ? options.remote : matrix_free(run, system.observed)),
        product_cost_(product_cost(run, system, options)),
        n_(double(family_.size())) {
    // The vectors of an iteration and of a product's partial sums, and U with its solve.
    const double entries =
        double(system.observed.points()->size * system.observed.kernel()->outputs());
    vector_bytes_ =
        options.bytes_in_use + 8 * (entries * double(system.y.cols()) * (12 + run.threads()) +
                                    2 * n_ * double(family_.intercept.size()));
  }

  Fit solve() const {
    expect(options_.method != Method::kSpectral || spectral_ ||
               (system_.observed.kernel()->outputs() == 1),
           "solver=\"spectral\" needs a scalar kernel, or one Separable term with every output "
           "observed and weights that are a row's times an output's; use solver=\"auto\".");
    if (options_.method == Method::kConjugateGradients ||
        (options_.remote && options_.method == Method::kAuto)) {
      // Without noise the system may have no solution, which only a direct solver can see.
      const Fit fit = *iterate(kInfinity);
      const bool noiseless =
          (family_.strongest() * family_.diagonal.array() * kEpsilon > family_.noise.array()).any();
      return !fit.converged && noiseless && fits(Eigensystem::bytes(family_.size()))
                 ? direct(double_precision_plan())
                 : fit;
    }
    const DirectPlan plan = cheapest_direct();
    if (options_.method != Method::kAuto) return direct(plan);
    const Flops factorized = fits(plan.bytes) ? plan.cost : kInfinity, featured = feature_cost();
    // Sparse features make products far cheaper than their normal matrix.
    constexpr double kManyProducts = 300;
    const bool features_first = featured < factorized && featured < kManyProducts * product_cost_;
    if (features_first) {
      if (std::optional<Fit> fit = in_feature_space()) return std::move(*fit);
    }
    const SharedPlan shared = cheapest_shared();
    const Flops rival = std::min({factorized, shared.cost, features_first ? kInfinity : featured});
    if (rival > kWorthPlanning) {
      if (std::optional<Fit> fit = iterate(rival)) return std::move(*fit);
    }
    if (rival < factorized) {
      if (std::optional<Fit> fit = rival == shared.cost ? iterate(shared) : in_feature_space())
        return std::move(*fit);
      // That rival came to nothing, so iteration gets its full allowance.
      if (factorized == kInfinity) return *iterate(kInfinity);
    }
    return direct(plan);
  }

 private:
  bool fits(double bytes) const { return bytes + vector_bytes_ <= run_.max_memory(); }
  std::string unknowns() const { return std::to_string(family_.size()) + " unknowns"; }
  InversePtr whole(InversePtr inverse) const {
    return spectral_ ? spectral_->inverse(run_, std::move(inverse)) : inverse;
  }
  Fit labelled(Fit fit, Method method, bool singular = false) const {
    fit.method = method;
    fit.singular = singular || (spectral_ && spectral_->singular());
    return fit;
  }

  DirectPlan double_precision_plan() const {
    const auto shifts = double(family_.shifts.size());
    const double bytes = Triangle<double>::bytes(family_.size());
    const DirectPlan each{DirectPlan::Kind::kDouble,
                          shifts * (assembly_cost() + n_ * n_ * n_ / 3 + kFirstTouch * bytes),
                          shifts * bytes};
    const DirectPlan once{DirectPlan::Kind::kBand,
                          assembly_cost() + BandReduction::cost(family_.size()), 8.2 * n_ * n_};
    const bool reduce = shifts > 1 && options_.method != Method::kCholesky;
    // A reduction's rounding is relative to the most precise observation; Cholesky's is not.
    const auto even = [&] { return median(family_.noise) < 1e3 * family_.noise.minCoeff(); };
    return reduce && ((once.cost < each.cost && even()) || !fits(each.bytes)) ? once : each;
  }

  Flops assembly_cost() const { return n_ * n_ / 2 * family_.observed.entry_cost(); }

  DirectPlan cheapest_direct() const {
    const DirectPlan exact = double_precision_plan();
    const auto shifts = double(family_.shifts.size());
    const double bytes = Triangle<float>::bytes(family_.size());
    const Flops step = product_cost_ + n_ * n_ * (15 * shifts + double(family_.columns()));
    const DirectPlan refined{DirectPlan::Kind::kSingle,
                             shifts * (assembly_cost() + n_ * n_ * n_ / 6 + kFirstTouch * bytes) +
                                 kRefinementSteps * step,
                             shifts * bytes};
    const bool better = fits(exact.bytes) ? refined.cost < exact.cost && fits(refined.bytes)
                                          : refined.bytes < exact.bytes;
    return better && single_is_safe() ? refined : exact;
  }

  bool single_is_safe() const {
    const Vector sizes = family_.strongest() * family_.diagonal.cwiseAbs() + family_.noise;
    const double largest =
        estimate_largest(run_, family_.observed, (family_.strongest() / sizes.array()).sqrt());
    return fits_single_precision(largest / family_.noise.cwiseQuotient(sizes).minCoeff());
  }

  SharedPlan cheapest_shared() const {
    SharedPlan best;
    if (family_.shifts.size() == 1 || n_ * n_ * n_ < 10 * kWorthPlanning) return best;
    const bool single = single_is_safe();
    const double price = single ? 0.5 : 1, bytes = price * Triangle<double>::bytes(family_.size());
    for (const double spread : {4.0, 16.0, 100.0, 1000.0}) {
      const auto factors = double(close_shifts(family_, spread).size());
      const double iterations = expected_iterations(std::sqrt(spread) - 1, options_.tolerance);
      const Flops cost =
          factors * (assembly_cost() + price * n_ * n_ * n_ / 3 + kFirstTouch * bytes) +
          iterations *
              (product_cost_ + price * n_ * n_ * (30 * factors + 2 * double(family_.columns())));
      if (cost < best.cost && factors < double(family_.shifts.size()) && fits(factors * bytes))
        best = {cost, spread, iterations, single};
    }
    return best;
  }

  std::optional<Fit> iterate(const SharedPlan& plan) const {
    const auto factorize =
        plan.single ? shared_cholesky_inverse<float> : shared_cholesky_inverse<double>;
    const InversePtr inverse = whole(factorize(run_, family_, plan.spread));
    if (!inverse) return {};
    const Index allowed =
        std::min(Index(3 * plan.iterations), options_.max_iterations.value_or(kDefaultIterations));
    Fit fit =
        conjugate_gradients(run_, system_, product_, *inverse, {options_.tolerance, allowed, true});
    if (!fit.converged) return {};
    return labelled(std::move(fit), Method::kConjugateGradients);
  }

  Fit direct(const DirectPlan& plan) const {
    run_.require(plan.bytes + vector_bytes_, "A direct solve of " + unknowns(),
                 "use solver=\"cg\" or \"auto\", or raise max_memory");
    const bool spectral =
        spectral_ || plan.kind == DirectPlan::Kind::kBand || options_.method == Method::kSpectral;
    const Method method = spectral ? Method::kSpectral : Method::kCholesky;
    if (plan.kind == DirectPlan::Kind::kSingle) {
      if (const InversePtr inverse = whole(cholesky_inverse<float>(run_, family_))) {
        const Fit fit = conjugate_gradients(run_, system_, product_, *inverse, kRefinement);
        if (fit.converged) return labelled(fit, method);
      }
      return direct(double_precision_plan());
    }
    const auto factorize =
        plan.kind == DirectPlan::Kind::kBand ? band_inverse : cholesky_inverse<double>;
    if (const InversePtr inverse = whole(factorize(run_, family_))) {
      Fit fit = solve_once(run_, system_, product_, *inverse);
      if (fit.residual < kUnsolved || (spectral_ && spectral_->singular() && fit.residual < 2))
        return labelled(std::move(fit), method);
    }
    run_.require(
        Eigensystem::bytes(family_.size()) + vector_bytes_,
        "The system is singular to working precision, and dropping the null space of " + unknowns(),
        "raise alpha, or raise max_memory");
    return labelled(solve_once(run_, system_, product_, *whole(pseudo_inverse(run_, family_))),
                    method, true);
  }

  Flops feature_cost() const {
    const Index count = family_.observed.kernel()->feature_count(*family_.observed.points());
    if (count == Kernel::kNoFeatures || !few_features(double(count), family_.size()))
      return kInfinity;
    const auto W = double(count), shifts = double(family_.shifts.size());
    // Normal equations cannot weigh exact observations against noisy ones.
    const bool even = family_.noise.maxCoeff() < 1e30 * family_.noise.minCoeff();
    return even && fits(8 * W * W * (4 + shifts + run_.threads())) ? W * W * (n_ + shifts * W)
                                                                   : kInfinity;
  }

  std::optional<Fit> in_feature_space(bool truncated = false) const {
    const auto space = feature_inverse(run_, family_, truncated);
    // A shared intercept needs the system's own inverse.
    if (space->least_norm && spectral_ && system_.intercept.size() > 0 &&
        family_.intercept.size() == 0)
      return {};
    Fit fit = solve_once(run_, system_, product_, *whole(space));
    // The coefficients that solve the system add a null vector, which absorbs the rest.
    if (space->least_norm) fit.residual = space->rounding_error;
    if (!truncated && !(fit.residual < kUnsolved)) return in_feature_space(true);
    constexpr double kNoticeable = 1e-4;
    const bool inexact = fit.residual > kNoticeable;
    return labelled(std::move(fit), Method::kFeatures, space->singular || inexact);
  }

  // Conjugate gradients; nothing if a direct solve that costs `rival` is, or turns out, better.
  std::optional<Fit> iterate(Flops rival, bool try_single = true) const {
    run_.require(vector_bytes_, "Conjugate gradients on " + unknowns(),
                 "use centers, or raise max_memory");
    const double spare = run_.max_memory() - vector_bytes_;
    const StoragePlan storage = storage_plan(system_.observed, system_.y.cols());
    constexpr double kTypicalIterations = 15;
    const Flops stored_cost = storage.product + storage.assembly / kTypicalIterations;
    const bool may_store =
        !options_.remote && storage.bytes < 0.75 * spare && storage.product < 0.8 * product_cost_;
    Preconditioning plan =
        precondition(run_, family_,
                     {may_store ? std::min(product_cost_, stored_cost) : product_cost_, rival,
                      spare - (may_store ? storage.bytes : 0), options_.tolerance, options_.seed,
                      options_.neighbours, try_single});
    if (!plan.inverse) return {};

    const bool store =
        may_store && plan.iterations * (product_cost_ - storage.product) > storage.assembly;
    const Flops step = (store ? storage.product : product_cost_) + plan.application;
    const Index allowed = options_.max_iterations.value_or(kDefaultIterations);
    const auto affordable =
        Index(std::min(2 * plan.iterations + rival / step / 2, double(allowed)));
    const Fit fit =
        conjugate_gradients(run_, system_, store ? stored(run_, system_.observed) : product_,
                            *whole(plan.inverse), {options_.tolerance, affordable, true});
    if (!fit.converged && rival < kInfinity) return {};
    if (plan.single && fit.broke_down) {
      plan = {};
      return iterate(rival, false);
    }
    return labelled(fit, Method::kConjugateGradients);
  }

  const Run& run_;
  const System& system_;
  const Options& options_;
  std::unique_ptr<Spectral> spectral_;
  const Shifted& family_;  // what is factorised: the system, or its scalar family
  Multiplier product_;
  Flops product_cost_;
  double n_, vector_bytes_;
};

}  // namespace

Fit plan_and_solve(const Run& run, const System& system, const Options& options) {
  return Planner(run, system, options).solve();
}

}  // namespace opkern
