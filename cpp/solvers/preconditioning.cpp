#include "solvers/preconditioning.hpp"

#include "solvers/vecchia.hpp"

namespace opkern {
namespace {

// Long iterations lose orthogonality, and their forecasts are the least sure.
double with_risk(double iterations) { return iterations * std::min(1 + iterations / 300, 4.0); }

struct Choice {
  double level = kInfinity;
  Index rank = 0;
  Flops total = kInfinity;  // still to spend
  Preconditioning plan;
};

// Grows one recipe's factor, in the precision T, and builds the preconditioner when it is enough.
template <class T>
class Shopper {
 public:
  Shopper(const Shifted& family, const LowRank& recipe, const Budget& budget, double largest)
      : family_(family),
        recipe_(recipe),
        budget_(budget),
        largest_(largest),
        n_(double(recipe.observed().size())),
        most_(Index(std::clamp(budget.bytes / (n_ * sizeof(T)), 0.0, std::min(n_, 30000.0)))),
        factor_(recipe.observed(), recipe.diagonal(), recipe.whiten(), most_, budget.seed) {}

  double bytes() const { return n_ * double(factor_.rank()) * sizeof(T); }
  Flops spent() const { return growth(rank()); }
  Index rank() const { return factor_.rank(); }
  // What the rest of the solve is expected to cost, with the low-rank preconditioner alone.
  Flops forecast() const { return choice_.total; }

  // Grows the factor while that pays, or while the forecast is too early to act on: smooth kernels
  // decay ever faster, so early ones are too gloomy. True if it stopped only because of `limit`.
  bool pursue(const Run& run, Flops rival, Index limit) {
    const Stage stage(run, "preconditioning");
    const auto probing = [&] {
      return growth(rank() + block()) < probe_share() * std::min(choice_.total, rival) &&
             factor_.decay().rank_at(kLowestLevel / recipe_.top_gain()) > rank();
    };
    if (rank() == 0) grow(run);
    while (growing_ &&
           (probing() || (choice_.total <= rival && choice_.rank > rank() + rank() / 16))) {
      if (rank() >= limit) return true;
      grow(run);
      stage.advance(std::min(growth(rank()) / (growth(choice_.rank) + 1), 1.0));
    }
    return false;
  }

  Preconditioning low_rank(const Run& run) {
    choice_.plan.inverse = recipe_.build(run, &factor_, choice_.level, largest_);
    return choice_.plan;
  }

  // The rank at which the Vecchia preconditioner takes over: its factor should cost about two
  // products. Negative if there is no room or no use for one.
  Index vecchia_rank() const {
    if (!budget_.neighbours || neighbour_count(family_.observed) == 0 || family_.size() < 2000)
      return -1;
    const auto shifts = double(family_.shifts.size());
    auto rank =
        Index(std::min(std::sqrt(2 * budget_.product / (n_ * kPrice * (1 + shifts))), 2000.0));

    while (rank >= 0 && !vecchia_fits(rank + kLargestBlock)) rank -= 64;
    return rank;
  }

  // Grows the factor for the Vecchia preconditioner, and builds that if it beats `rival`. Nothing
  // is spent on it unless it would in the `fewest` iterations. Unless it needs only a few, it must
  // also cost under `patience`.
  Preconditioning with_vecchia(const Run& run, Flops rival, bool own_plan_competes, double fewest,
                               Flops patience) {
    const Index rank = vecchia_rank();
    const auto total = [&](Index at, double iterations) {
      const Expense expense = vecchia_expense(family_, at);
      return growth(at) - growth(factor_.rank()) + expense.setup +
             iterations * (budget_.product + expense.application);
    };
    const auto to_beat = [&] { return own_plan_competes ? std::min(rival, choice_.total) : rival; };
    if (rank < 0) return {};
    constexpr double kFew = 10, kHopeless = 100;
    // In few dimensions neighbours do nearly all the work, and a small factor is enough.
    const double digits = std::log(std::clamp(budget_.tolerance, kEpsilon, 0.1)) / std::log(1e-6);
    double iterations = kInfinity;
    for (const Index goal : {std::min<Index>(rank, 128), rank}) {
      if (iterations > kHopeless && iterations < kInfinity) break;
      if (iterations < digits * kFew) break;
      while (true) {
        if (total(std::max(goal, factor_.rank()), fewest) > to_beat()) return {};
        if (!growing_ || factor_.rank() >= goal) break;
        grow(run);
      }
      iterations = digits * vecchia_iterations(run, family_.observed, factor_, recipe_.top_gain());
    }
    const Flops cost = total(factor_.rank(), iterations);
    // Once doubled, the factor must still leave room for the copy that neighbours need.
    const bool can_wait = vecchia_fits(2 * factor_.rank() + kLargestBlock);
    const bool premature = iterations > digits * kFew && cost > patience && can_wait;
    if (!vecchia_fits(factor_.rank()) || cost > to_beat() || premature)
      return {nullptr, iterations};
    const Stage stage(run, "preconditioning");
    return {
        vecchia_inverse(run, family_, factor_, recipe_.gains(), budget_.neighbours, budget_.seed),
        iterations, vecchia_expense(family_, factor_.rank()).application, kPrice < 1};
  }

 private:
  static constexpr double kLowestLevel = 0.01;
  static constexpr Index kLargestBlock = 256;
  static constexpr double kPrice = sizeof(T) / 8.0;  // of an operation, or of a number read

  Index block() const {
    return std::clamp<Index>(round_up(factor_.rank() / 2, 16), 48, kLargestBlock);
  }
  // The share of the whole that may go into a forecast: more, while the spectrum falls steeply.
  double probe_share() const { return factor_.decay().exponent() > 3 ? 0.15 : 0.04; }
  bool vecchia_fits(Index rank) const {
    return (n_ * double(rank) + vecchia_expense(family_, rank).numbers) * sizeof(T) <=
           budget_.bytes;
  }

  void grow(const Run& run) {
    growing_ = factor_.grow(run, block());
    choice_ = best(factor_.decay(), growing_ ? most_ : factor_.rank());
  }

  Flops growth(Index rank) const {
    const auto r = double(rank);
    return n_ * r * (recipe_.observed().column_entry_cost() + 100 + 1.2 * kPrice * r);
  }

  // The level at which the rest of the solve is expected to be cheapest.
  Choice best(const Decay& decay, Index most) const {
    Choice choice;
    const double top = std::max(2 * recipe_.top_gain() * n_, 1.0);
    for (double level = top; level >= kLowestLevel; level /= level > 1e8 ? 10 : 1.4) {
      const std::vector<Index> ranks = recipe_.ranks(decay, level, Index(n_));
      const Index rank = std::ranges::max(ranks);
      const Expense expense = recipe_.expense(ranks);
      const double bytes =
          (n_ * double(std::max(rank, decay.rank())) + expense.numbers) * sizeof(T);
      if (level < top && (rank > most || bytes > budget_.bytes)) break;
      const double iterations = expected_iterations(level, budget_.tolerance);
      const Flops application = kPrice * expense.application;
      const Flops total = std::max(growth(rank) - growth(decay.rank()), 0.0) +
                          1.1 * kPrice * expense.setup +
                          with_risk(iterations) * (budget_.product + application);
      if (total < choice.total)
        choice = {level, rank, total, {nullptr, iterations, application, kPrice < 1}};
    }
    return choice;
  }

  const Shifted& family_;
  const LowRank& recipe_;
  const Budget& budget_;
  double largest_, n_;
  Index most_;
  PivotedCholesky<T> factor_;
  Choice choice_;
  bool growing_ = true;
};

// visit(shopper), in float32 where that is safe.
template <class Visit>
Preconditioning shop(const Run& run, const Shifted& family, const LowRank& recipe,
                     const Budget& budget, Visit visit) {
  const double largest = estimate_largest(run, recipe.observed(), recipe.whiten());
  if (budget.try_single && fits_single_precision(largest * recipe.top_gain()))
    return visit(Shopper<float>(family, recipe, budget, largest));
  return visit(Shopper<double>(family, recipe, budget, largest));
}

}  // namespace

double expected_iterations(double level, double tolerance) {
  const double root = std::sqrt(1 + level);
  return 2 + std::log(2 / std::clamp(tolerance, kEpsilon, 1.0)) / std::log1p(2 / (root - 1));
}

double estimate_largest(const Run& run, const Observed& observed, const Vector& whiten) {
  // Columns are sampled too, so that the estimate stays small in memory.
  const Index n = observed.size();
  const auto spread_over = [&](Index count) {
    std::vector<Index> picked;
    for (Index k = 0; k < count; ++k)
      picked.push_back((k * n + (k * 7919) % (n - count + 1)) / count);
    picked.erase(std::unique(picked.begin(), picked.end()), picked.end());
    return picked;
  };
  const std::vector<Index> rows = spread_over(std::min<Index>(n, 12)),
                           cols = spread_over(std::min<Index>(n, 2048));
  RowMatrix sample(rows.size(), cols.size());
  observed.take(rows).cross(run, observed.take(cols), sample);
  const Vector sums =
      sample.cwiseAbs().lazyProduct(Vector(whiten(cols))).cwiseProduct(Vector(whiten(rows)));
  return std::max(sums.maxCoeff() * double(n) / double(cols.size()), 1.0);
}

Preconditioning precondition(const Run& run, const Shifted& family, const Budget& budget) {
  // With gaps in a separable kernel the low-rank factor is the scalar kernel's, while the Vecchia
  // preconditioner needs one of the whole matrix.
  const bool gaps = family.observed.separable();
  const auto recipe = gaps ? kronecker_woodbury(run, family) : woodbury(family);
  return shop(run, family, *recipe, budget, [&](auto shopper) {
    // The forecast changes as the factor grows, so neighbours get another chance at each doubling.
    double fewest = 6;  // iterations that they can hope for
    for (bool more = true; more;) {
      more = shopper.pursue(run, budget.rival, std::max<Index>(2 * shopper.rank(), 128));
      // While the factor still grows, its forecast may yet improve a hundredfold.
      const Flops patience = more ? 4 * shopper.spent() : kInfinity;
      Budget rest = budget;
      rest.bytes -= shopper.bytes();
      const Preconditioning sparse =
          !gaps ? shopper.with_vecchia(run, budget.rival, true, fewest, patience)
                : shop(run, family, *woodbury(family), rest, [&](auto whole) {
                    return whole.with_vecchia(run, std::min(budget.rival, shopper.forecast()),
                                              false, fewest, patience);
                  });
      if (sparse.inverse) return sparse;
      fewest = std::max(fewest, sparse.iterations);
    }
    return shopper.forecast() <= budget.rival ? shopper.low_rank(run) : Preconditioning{};
  });
}

}  // namespace opkern
