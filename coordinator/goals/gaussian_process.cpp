#include "coordinator/goals/gaussian_process.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

namespace nightbench {
namespace {

using Matrix = Eigen::MatrixXd;
using Vector = Eigen::VectorXd;

// KernelShape::logs has three variances: of the smooth part, of what is particular to each place, and of a
// trial's noise. Then each axis has the log-odds of its factor's fall, and its length scale.
constexpr size_t kSignal = 0, kRoughness = 1, kNoise = 2;
size_t fall_of(size_t axis) { return 3 + 2 * axis; }
size_t length_of(size_t axis) { return 4 + 2 * axis; }

Eigen::Index index(size_t position) { return static_cast<Eigen::Index>(position); }

// One axis's factor at one distance, and the slopes of its logarithm by the axis's two hyperparameters.
struct Factor {
  double value = 1, by_fall = 0, by_length = 0;
};

class Kernel {
 public:
  explicit Kernel(const KernelShape& shape)
      : signal(std::exp(shape.logs[kSignal])),
        roughness(std::exp(shape.logs[kRoughness])),
        noise(std::exp(shape.logs[kNoise])) {
    for (size_t axis = 0; axis < shape.is_ordered.size(); ++axis) {
      const double fall = 1 / (1 + std::exp(-shape.logs[fall_of(axis)]));
      const double step = std::sqrt(5.0) / (kPositions - 1) / std::exp(shape.logs[length_of(axis)]);
      std::vector<Factor>& table = tables_.emplace_back(1);
      for (uint32_t distance = 1; distance < (shape.is_ordered[axis] ? kPositions : 2); ++distance) {
        // Matern's, of order 5/2. Unordered values are infinitely far apart.
        const double r = step * distance;
        const double decay = shape.is_ordered[axis] ? std::exp(-r) : 0;
        const double apart = 1 - (1 + r + r * r / 3) * decay;
        const double value = 1 - fall * apart;
        table.push_back(
            {value, -fall * (1 - fall) * apart / value, fall * r * r * (1 + r) / 3 * decay / value});
      }
    }
  }

  const Factor& factor(size_t axis, const Coordinates& a, const Coordinates& b) const {
    const size_t distance = a[axis] > b[axis] ? a[axis] - b[axis] : b[axis] - a[axis];
    return tables_[axis][std::min(distance, tables_[axis].size() - 1)];
  }
  double smooth(const Coordinates& a, const Coordinates& b) const {
    double product = signal;
    for (size_t axis = 0; axis < tables_.size(); ++axis) product *= factor(axis, a, b).value;
    return product;
  }
  double operator()(const Coordinates& a, const Coordinates& b) const {
    return smooth(a, b) + (a == b ? roughness : 0);
  }

  // Only its lower triangle is filled.
  Matrix covariance(const std::vector<Observation>& observations) const {
    Matrix matrix = Matrix::Zero(index(observations.size()), index(observations.size()));
    for (size_t j = 0; j < observations.size(); ++j) {
      for (size_t i = j; i < observations.size(); ++i)
        matrix(index(i), index(j)) = (*this)(observations[i].at, observations[j].at);
      matrix(index(j), index(j)) += noise / observations[j].count + 1e-10 * signal;
    }
    return matrix;
  }

  double signal, roughness, noise;

 private:
  std::vector<std::vector<Factor>> tables_;  // [axis, distance]
};

Vector means_of(const std::vector<Observation>& observations) {
  Vector means(index(observations.size()));
  for (size_t i = 0; i < observations.size(); ++i) means(index(i)) = observations[i].mean;
  return means;
}

// Of the log marginal likelihood, by KernelShape::logs.
std::vector<double> likelihood_slopes(const KernelShape& shape, const std::vector<Observation>& observations,
                                      const Vector& centred) {
  const Kernel kernel(shape);
  const Matrix covariance = kernel.covariance(observations);
  const Matrix inverse = covariance.llt().solve(Matrix::Identity(covariance.rows(), covariance.cols()));
  const Vector weights = inverse * centred;
  std::vector<double> slopes(shape.logs.size());
  for (size_t j = 0; j < observations.size(); ++j) {
    const auto pull = [&](size_t i) {
      return weights(index(i)) * weights(index(j)) - inverse(index(i), index(j));
    };
    const Observation& own = observations[j];
    slopes[kSignal] += pull(j) * kernel.signal / 2;
    slopes[kRoughness] += pull(j) * kernel.roughness / 2;
    slopes[kNoise] += (pull(j) * kernel.noise / own.count + own.squares / kernel.noise - (own.count - 1)) / 2;
    for (size_t i = j + 1; i < observations.size(); ++i) {
      const double share = pull(i) * covariance(index(i), index(j));
      slopes[kSignal] += share;
      for (size_t axis = 0; axis < shape.is_ordered.size(); ++axis) {
        const Factor& factor = kernel.factor(axis, observations[i].at, own.at);
        slopes[fall_of(axis)] += share * factor.by_fall;
        slopes[length_of(axis)] += share * factor.by_length;
      }
    }
  }
  return slopes;
}

}  // namespace

// By resilient propagation, which needs no step size, from the middle of each hyperparameter's normal prior.
KernelShape fit_shape(const std::vector<bool>& is_ordered, const std::vector<Observation>& observations,
                      double usual_noise) {
  constexpr int kSteps = 30;
  constexpr double kFurthest = 4;  // from that middle, in the prior's deviations
  struct Prior {
    double middle, deviation;
  };
  const Vector means = means_of(observations);
  const Vector centred = means.array() - means.mean();
  const double variance =
      centred.squaredNorm() / static_cast<double>(centred.size()) + usual_noise * usual_noise;
  std::vector<Prior> priors = {
      {std::log(12 * variance), 1.5}, {2 * std::log(usual_noise / 5), 1}, {2 * std::log(usual_noise), 0.8}};
  for (size_t axis = 0; axis < is_ordered.size(); ++axis)
    priors.insert(priors.end(), {{-2.5, 1.3}, {0, 0.9}});
  KernelShape shape{is_ordered, {}};
  for (const Prior& prior : priors) shape.logs.push_back(prior.middle);
  std::vector<double> strides(priors.size(), 0.3);
  std::vector<double> before(priors.size());
  for (int step = 0; step < kSteps; ++step) {
    const std::vector<double> slopes = likelihood_slopes(shape, observations, centred);
    for (size_t i = 0; i < priors.size(); ++i) {
      const auto [middle, deviation] = priors[i];
      const double slope = slopes[i] - (shape.logs[i] - middle) / (deviation * deviation);
      const double agreement = slope * before[i];
      strides[i] = std::min(strides[i] * (agreement > 0 ? 1.2 : agreement < 0 ? 0.5 : 1), 1.0);
      before[i] = agreement < 0 ? 0 : slope;
      const double move = before[i] > 0 ? strides[i] : before[i] < 0 ? -strides[i] : 0;
      shape.logs[i] =
          std::clamp(shape.logs[i] + move, middle - kFurthest * deviation, middle + kFurthest * deviation);
    }
  }
  return shape;
}

struct GaussianProcess::Solution {
  Kernel kernel;
  std::vector<Coordinates> places{};  // the observed ones, and then the claimed
  double level = 0;
  Vector weights{};  // of the observed ones
  Matrix lower{};    // the Cholesky factor of the covariance of all
};

GaussianProcess::GaussianProcess(const KernelShape& shape, const std::vector<Observation>& observations,
                                 const std::vector<Coordinates>& claimed) {
  Solution solution{Kernel(shape)};
  std::vector<Observation> all = observations;
  for (const Coordinates& place : claimed) all.push_back({place});
  for (const Observation& observation : all) solution.places.push_back(observation.at);
  solution.lower = solution.kernel.covariance(all).llt().matrixL();
  const Vector means = means_of(observations);
  solution.level = means.mean();
  solution.weights = means.array() - solution.level;
  const Matrix observed = solution.lower.topLeftCorner(means.size(), means.size());
  observed.triangularView<Eigen::Lower>().solveInPlace(solution.weights);
  observed.transpose().triangularView<Eigen::Upper>().solveInPlace(solution.weights);
  solution_ = std::make_shared<const Solution>(std::move(solution));
}

double GaussianProcess::noise() const { return solution_->kernel.noise; }

std::vector<Belief> GaussianProcess::predict(const std::vector<Coordinates>& places,
                                             const Coordinates* versus) const {
  if (places.empty()) return {};  // Eigen's solver would bind a reference to null
  const Solution& known = *solution_;
  const auto covariances_with = [&](const Coordinates& place) {
    Vector column(index(known.places.size()));
    for (size_t i = 0; i < known.places.size(); ++i) column(index(i)) = known.kernel(known.places[i], place);
    return column;
  };
  Matrix cross(index(known.places.size()), index(places.size()));
  std::vector<Belief> beliefs;
  for (size_t j = 0; j < places.size(); ++j) {
    cross.col(index(j)) = covariances_with(places[j]);
    beliefs.push_back({known.level + cross.col(index(j)).head(known.weights.size()).dot(known.weights)});
  }
  if (versus != nullptr) cross.colwise() -= covariances_with(*versus);
  known.lower.triangularView<Eigen::Lower>().solveInPlace(cross);
  const double alone = known.kernel.signal + known.kernel.roughness;
  for (size_t j = 0; j < places.size(); ++j) {
    const double prior = versus == nullptr ? alone : 2 * (alone - known.kernel(*versus, places[j]));
    beliefs[j].deviation = std::sqrt(std::max(prior - cross.col(index(j)).squaredNorm(), 1e-12 * alone));
  }
  return beliefs;
}

}  // namespace nightbench
