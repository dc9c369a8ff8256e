// Evaluates a polynomial, linear or harmonic fit from the `local` of its result: see docs/protocol.md.
#pragma once

#include <cmath>
#include <map>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <msgpack.hpp>

using Vector = std::vector<double>;

// msgpack passes over the keys that are not named here, and reads nil as an empty optional.
struct Local {
    int degree = 0;
    Vector center, coef, wave_center;
    std::vector<std::pair<double, double>> waves;
    std::optional<std::vector<Vector>> root;
    MSGPACK_DEFINE_MAP(degree, center, coef, wave_center, waves, root);
};

struct Prediction {
    double value;
    std::optional<double> standard_error;  // empty where the spread is unknown
};

inline double dot(const Vector& a, const Vector& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// The terms that `local.coef` multiplies.
inline Vector terms(const Local& local, const Vector& x) {
    if (x.size() != local.center.size())
        throw std::invalid_argument("the fit takes " + std::to_string(local.center.size()) + " inputs, not " +
                                    std::to_string(x.size()));
    Vector phi;
    for (int power = 0; power <= local.degree; ++power) phi.push_back(std::pow(x[0] - local.center[0], power));
    for (size_t i = 1; i < x.size(); ++i) phi.push_back(x[i] - local.center[i]);
    for (size_t i = 0; i < local.waves.size(); ++i) {
        const auto [period, harmonic] = local.waves[i];
        const double angle = 2 * M_PI * harmonic * std::fmod(x[0], period) / period;
        phi.push_back(std::cos(angle) - local.wave_center[2 * i]);
        phi.push_back(std::sin(angle) - local.wave_center[2 * i + 1]);
    }
    return phi;
}

// The value at x, which lists the inputs, and its standard error.
inline Prediction predict(const msgpack::object& packed_local, const Vector& x) {
    // Other kinds give the same keys other shapes, so the kind is read first.
    const auto kind = packed_local.as<std::map<std::string, msgpack::object>>().at("kind").as<std::string>();
    if (kind != "terms" && kind != "harmonic")
        throw std::invalid_argument("can't evaluate a fit of the kind \"" + kind + '"');
    const auto local = packed_local.as<Local>();
    const Vector phi = terms(local, x);
    Prediction prediction{dot(local.coef, phi), std::nullopt};
    if (local.root) {
        double length = 0;
        for (const Vector& row : *local.root) length = std::hypot(length, dot(row, phi));
        prediction.standard_error = length;
    }
    return prediction;
}
