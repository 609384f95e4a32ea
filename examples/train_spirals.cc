// Trains a small network to tell three spirals apart, with truepeak's step markers around each
// batch. A step's activations are gone when it ends, so a sample taken there would miss them.

#include <truepeak.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numbers>
#include <random>
#include <vector>

namespace {

constexpr size_t kClasses = 3;
constexpr size_t kHidden = 256;
constexpr size_t kTrainBatch = 2048;
constexpr size_t kValidationBatch = 16384;
constexpr int kEpochs = 5;
constexpr int kStepsPerEpoch = 60;
constexpr float kLearningRate = 0.3F;
constexpr float kMomentum = 0.9F;

class Matrix {
 public:
  Matrix(size_t rows, size_t columns) : rows_(rows), columns_(columns), values_(rows * columns) {}

  size_t rows() const { return rows_; }
  size_t columns() const { return columns_; }
  float* operator[](size_t row) { return &values_[row * columns_]; }
  const float* operator[](size_t row) const { return &values_[row * columns_]; }
  std::vector<float>& values() { return values_; }

 private:
  size_t rows_;
  size_t columns_;
  std::vector<float> values_;
};

Matrix Transposed(const Matrix& a) {
  Matrix result(a.columns(), a.rows());
  for (size_t i = 0; i < a.rows(); ++i) {
    for (size_t j = 0; j < a.columns(); ++j) result[j][i] = a[i][j];
  }
  return result;
}

Matrix Product(const Matrix& a, const Matrix& b) {
  Matrix result(a.rows(), b.columns());
  for (size_t i = 0; i < a.rows(); ++i) {
    for (size_t k = 0; k < a.columns(); ++k) {
      for (size_t j = 0; j < b.columns(); ++j) result[i][j] += a[i][k] * b[k][j];
    }
  }
  return result;
}

struct Batch {
  // x, y, and a constant 1 that gives the first layer its bias.
  Matrix points;
  std::vector<size_t> labels;
};

Batch DrawBatch(size_t size, std::mt19937& random) {
  std::uniform_real_distribution<float> radii(0.1F, 1.0F);
  std::normal_distribution<float> noise(0.0F, 0.2F);
  Batch batch{Matrix(size, 3), std::vector<size_t>(size)};
  for (size_t i = 0; i < size; ++i) {
    const size_t label = batch.labels[i] = i % kClasses;
    const float radius = radii(random);
    const float arm = 2 * std::numbers::pi_v<float> * static_cast<float>(label) / kClasses;
    const float angle = arm + 6 * radius + noise(random);
    batch.points[i][0] = radius * std::cos(angle);
    batch.points[i][1] = radius * std::sin(angle);
    batch.points[i][2] = 1;
  }
  return batch;
}

struct Layer {
  Layer(size_t inputs, size_t outputs, std::mt19937& random)
      : weights(inputs, outputs), velocity(inputs, outputs) {
    std::normal_distribution<float> initial(0.0F, 1 / std::sqrt(static_cast<float>(inputs)));
    for (float& weight : weights.values()) weight = initial(random);
  }

  void Update(Matrix gradient) {
    for (size_t i = 0; i < gradient.values().size(); ++i) {
      float& speed = velocity.values()[i];
      speed = kMomentum * speed - kLearningRate * gradient.values()[i];
      weights.values()[i] += speed;
    }
  }

  Matrix weights;
  Matrix velocity;
};

class Network {
 public:
  explicit Network(std::mt19937& random)
      : first_(3, kHidden, random), second_(kHidden, kClasses, random) {}

  // One step of gradient descent on the cross-entropy. Returns the loss before it.
  float Train(const Batch& batch) {
    Matrix hidden = Hidden(batch);
    Matrix error = Product(hidden, second_.weights);
    const auto size = static_cast<float>(error.rows());
    float loss = 0;
    for (size_t i = 0; i < error.rows(); ++i) {
      float* row = error[i];
      const float top = *std::max_element(row, row + kClasses);
      float sum = 0;
      for (size_t c = 0; c < kClasses; ++c) sum += row[c] = std::exp(row[c] - top);
      loss -= std::log(row[batch.labels[i]] / sum) / size;
      row[batch.labels[i]] -= sum;
      for (size_t c = 0; c < kClasses; ++c) row[c] /= sum * size;
    }
    Matrix hidden_error = Product(error, Transposed(second_.weights));
    for (size_t i = 0; i < hidden.values().size(); ++i) {
      if (hidden.values()[i] == 0) hidden_error.values()[i] = 0;
    }
    second_.Update(Product(Transposed(hidden), error));
    first_.Update(Product(Transposed(batch.points), hidden_error));
    return loss;
  }

  float Accuracy(const Batch& batch) const {
    const Matrix scores = Product(Hidden(batch), second_.weights);
    float right = 0;
    for (size_t i = 0; i < scores.rows(); ++i) {
      const float* best = std::max_element(scores[i], scores[i] + kClasses);
      if (best == scores[i] + batch.labels[i]) ++right;
    }
    return right / static_cast<float>(scores.rows());
  }

 private:
  Matrix Hidden(const Batch& batch) const {
    Matrix hidden = Product(batch.points, first_.weights);
    for (float& value : hidden.values()) value = std::max(value, 0.0F);
    return hidden;
  }

  Layer first_;
  Layer second_;
};

}  // namespace

int main() {
  std::mt19937 random(1);
  Network network(random);
  for (int epoch = 0; epoch < kEpochs; ++epoch) {
    float loss = 0;
    for (int step = 0; step < kStepsPerEpoch; ++step) {
      truepeak_step_begin("train");
      loss += network.Train(DrawBatch(kTrainBatch, random)) / kStepsPerEpoch;
      truepeak_step_end();
    }
    truepeak_step_begin("validation");
    const float accuracy = network.Accuracy(DrawBatch(kValidationBatch, random));
    truepeak_step_end();
    std::printf("epoch %d  loss %.3f  accuracy %.1f%%\n", epoch, loss, 100 * accuracy);
    std::fflush(stdout);
  }
}
