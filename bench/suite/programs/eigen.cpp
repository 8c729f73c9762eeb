// Everyday uses of Eigen: dense and sparse solvers, small fixed-size geometry, and array expressions.
#include "common.h"
#include <Eigen/Cholesky>
#include <Eigen/Geometry>
#include <Eigen/IterativeLinearSolvers>
#include <Eigen/LU>
#include <Eigen/SparseCholesky>
#include <vector>

using namespace Eigen;

static uint64_t state;

static double noise() {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return double(state >> 40) / (1 << 23) - 1;
}

static MatrixXd noisy(Index rows, Index columns) {
    return MatrixXd::NullaryExpr(rows, columns, [] { return noise(); });
}

static double solve_dense(Index size) {
    const MatrixXd matrix = noisy(size, size);
    const VectorXd right = noisy(size, 1), solution = matrix.partialPivLu().solve(right);
    require((matrix * solution - right).norm() < 1e-6, "LU residual");
    return solution.norm();
}

// Poisson's equation on a square grid, solved directly and by iteration.
static double solve_sparse(int side) {
    std::vector<Triplet<double>> entries;
    for (int at = 0; at < side * side; at++) {
        entries.emplace_back(at, at, 4.01);
        for (int other : {at % side ? at - 1 : -1, at - side})
            if (other >= 0) entries.insert(entries.end(), {{at, other, -1}, {other, at, -1}});
    }
    SparseMatrix<double> matrix(side * side, side * side);
    matrix.setFromTriplets(entries.begin(), entries.end());
    const VectorXd right = noisy(side * side, 1);
    const VectorXd direct = SimplicialLDLT<SparseMatrix<double>>(matrix).solve(right);
    const VectorXd iterated = ConjugateGradient<SparseMatrix<double>, Lower | Upper>(matrix).solve(right);
    require((direct - iterated).norm() < 1e-6, "the sparse solvers agree");
    return direct.norm();
}

// A Kalman filter follows a point that turns about a drifting axis.
static double track(int steps) {
    using Matrix6d = Matrix<double, 6, 6>;
    Matrix6d motion = Matrix6d::Identity(), doubt = Matrix6d::Identity();
    motion.topRightCorner<3, 3>().diagonal().setConstant(0.1);
    const Matrix<double, 3, 6> sensor = Matrix<double, 3, 6>::Identity();
    Matrix<double, 6, 1> estimate = Matrix<double, 6, 1>::Zero();
    Quaterniond pose = Quaterniond::Identity();
    double error = 0;
    for (int step = 0; step < steps; step++) {
        pose = (pose * AngleAxisd(0.01, Vector3d(1, noise(), 0.5).normalized())).normalized();
        const Vector3d seen = pose * Vector3d::UnitY();
        estimate = motion * estimate;
        doubt = motion * doubt * motion.transpose() + 0.01 * Matrix6d::Identity();
        const Matrix3d spread = sensor * doubt * sensor.transpose() + 0.1 * Matrix3d::Identity();
        const Matrix<double, 6, 3> gain = doubt * sensor.transpose() * spread.inverse();
        estimate += gain * (seen - sensor * estimate);
        doubt -= gain * sensor * doubt;
        error += (estimate.head<3>() - seen).norm();
    }
    return error;
}

// Lloyd's k-means.
static double cluster(Index count) {
    const MatrixXf points = noisy(8, count).cast<float>();
    MatrixXf centres = points.leftCols(24);
    for (int round = 0; round < 20; round++) {
        MatrixXf sums = MatrixXf::Zero(centres.rows(), centres.cols());
        ArrayXf members = ArrayXf::Zero(centres.cols());
        for (const auto &point : points.colwise()) {
            Index nearest;
            (centres.colwise() - point).colwise().squaredNorm().minCoeff(&nearest);
            sums.col(nearest) += point;
            members[nearest]++;
        }
        centres = sums.array().rowwise() / members.max(1).transpose();
    }
    return centres.norm();
}

// The argument scales the problems, and seeds them.
int main(int argc, char **argv) {
    const int scale = argc == 2 ? atoi(argv[1]) : 8;
    state = scale;
    double dense = 0;
    for (int size = 10; size <= 60 * scale; size += 10) dense += solve_dense(size);
    printf("dense %.6e\n", dense);
    printf("sparse %.6e\n", solve_sparse(30 * scale));
    printf("tracked %.6e\n", track(120000 * scale));
    printf("clustered %.4e\n", cluster(12000 * scale));
    return 0;
}
