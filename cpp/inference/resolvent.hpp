// G = (gain·S^(−½)·J·S^(−½) + noise·I)⁻¹ for many shifts of one family: its products with a few
// vectors, and its blocks on the diagonal.
#pragma once

#include "solvers/system.hpp"

namespace opkern {

// Consecutive groups of observations. Their square blocks are stored one after another.
class Groups {
 public:
  // `starts` rises strictly, from 0 to the number of observations.
  explicit Groups(std::vector<Index> starts);

  Index count() const { return std::ssize(starts_) - 1; }
  Range operator[](Index g) const { return observations({g, 1}); }
  Range observations(Range groups) const {
    return {starts_[groups.begin], starts_[groups.end()] - starts_[groups.begin]};
  }
  bool singletons() const { return count() == starts_.back(); }

  Index block_numbers() const { return offsets_.back(); }
  View block(double* blocks, Index g) const {
    const Index size = (*this)[g].size;
    return {blocks + offsets_[g], size, size, 1, size};
  }
  // Runs of groups with at most `width` observations, or with one larger group.
  std::vector<Range> panels(Index width) const;
  // Adds the lower triangle of w_gᵀ·w_g to the block of each group g of a panel. w has contiguous
  // rows, and a column for each of the panel's observations.
  void add_grams(Range panel, ConstView w, double* blocks) const;

 private:
  std::vector<Index> starts_, offsets_;
};

class Resolvent {
 public:
  // A shift, the columns of the right-hand side that it serves, and where their solutions go.
  struct Request {
    Shift shift;
    std::vector<Index> columns;
    Range solved;
  };
  struct Answer {
    View solved;                 // G times the columns asked for
    Matrix blocks;               // a column of lower triangles for each request; starts as zeros
    std::vector<char> singular;  // to working precision; that request's numbers mean nothing
  };

  virtual ~Resolvent() = default;
  virtual void evaluate(const Run& run, std::span<const Request> requests,
                        Answer& answer) const = 0;
};

// A way to make a resolvent, which refers to its family, groups and right-hand side.
using MakeResolvent = std::unique_ptr<Resolvent>(const Run&, const Shifted&, const Groups&,
                                                 const Matrix& rhs);
struct ResolventPlan {
  MakeResolvent* make;
  Flops cost;
  double bytes;
  bool low_rank = false;  // it works in feature space
};

// The quickest plan for that many shifts within `memory`, or else the smallest.
ResolventPlan plan_resolvent(const Run& run, const Shifted& family, const Groups& groups,
                             Index shifts, double memory);

MakeResolvent band_resolvent, eigen_resolvent, feature_resolvent;

}  // namespace opkern
